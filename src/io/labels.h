#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace cutaway {

// The names of a classifier's `count` classes, in order. The file has one name a line, in UTF-8, UTF-16 or
// Windows-1252, or is JSON: a list, an object keyed by number, or a Hugging Face config with `id2label`.
// Another number of names is an error, as every label would be wrong after a missing or extra one.
std::vector<std::string> parse_labels(const Bytes& content, const std::string& name, int64_t count);

}  // namespace cutaway
