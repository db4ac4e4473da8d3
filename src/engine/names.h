#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/origins.h"

namespace cutaway {

// The positions, in rising order, of the names that match any of the patterns. A pattern is a name, or else a glob with
// `*` and `?`. One that matches nothing throws unknown-name, with suggestions. `kind` is for that message.
std::vector<size_t> select_names(const std::vector<std::string>& names, const std::vector<std::string>& patterns,
                                 std::string_view kind);

Origins select_nodes(const Provenance& provenance, const std::vector<std::string>& patterns);

}  // namespace cutaway
