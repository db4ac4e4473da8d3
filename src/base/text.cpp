#include "base/text.h"

#include <fmt/format.h>

namespace cutaway {

std::string to_string(const Ints& values) { return "[" + joined(values, ",") + "]"; }

std::string detail::format_arguments(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace cutaway
