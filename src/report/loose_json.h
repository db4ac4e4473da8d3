#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace cutaway::report {

bool looks_like_json(std::string_view head);  // A log opens with a bracket too.

struct LooseJson {
  Json json;
  bool is_cut_short = false;  // Then it holds the records that are whole.
};

// Also takes what profilers really write: quotes, backslashes and control characters left bare in strings, and `nan`.
// And what pasting adds: a Markdown fence, comments before it, a trailing comma. Throws damaged-file.
LooseJson parse_loosely(std::string_view text, const std::string& name);

// These also take a number in quotes, as a file has that went through a spreadsheet or a converter.
std::optional<double> loose_number(const Json& json);
std::optional<int64_t> loose_integer(const Json& json);

}  // namespace cutaway::report
