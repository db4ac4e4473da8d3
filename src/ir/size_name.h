#pragma once

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>

#include "ir/size.h"

namespace cutaway {

// For files and programs: a lone symbol as the model spells it, where to_string() would put it in quotes.
// One that could be read as a number keeps them.
inline std::string size_name(const Size& size) {
  const std::optional<std::string> symbol = size.as_symbol();
  const bool is_clear = symbol && !std::ranges::all_of(*symbol, [](unsigned char c) { return std::isdigit(c) != 0; });
  return is_clear ? *symbol : to_string(size);
}

}  // namespace cutaway
