#pragma once

#include <fmt/base.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace cutaway {

// Sizes, strides, axes and permutations.
using Ints = std::vector<int64_t>;

std::string to_string(const Ints& values);  // "[1,3,224,224]"

namespace detail {

std::string format_arguments(std::string_view pattern, fmt::format_args arguments);

template <class T>
decltype(auto) printable(const T& value) {
  // Numbers convert to Size and to Index, whose `to_string` GCC would find in some files and not in others.
  if constexpr (!std::is_arithmetic_v<T> && requires { to_string(value); }) {
    return to_string(value);
  } else {
    return value;
  }
}

template <class... Args>
std::string format_printable(std::string_view pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

}  // namespace detail

// fmt::format without its heavy header. Also prints whatever has a `to_string`.
template <class... Args>
std::string formatted(std::string_view pattern, const Args&... arguments) {
  return detail::format_printable(pattern, detail::printable(arguments)...);
}

template <class Range>
std::string joined(const Range& items, std::string_view separator) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += formatted("{}", item);
    first = false;
  }
  return text;
}

}  // namespace cutaway
