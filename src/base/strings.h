#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

// Reading text, whatever the locale.
namespace cutaway {

inline std::string_view trimmed(std::string_view text, std::string_view edges = " \t\r\n") {
  text.remove_prefix(std::min(text.find_first_not_of(edges), text.size()));
  return text.substr(0, text.find_last_not_of(edges) + 1);
}

// Empty unless the text is one number, with nothing but spaces around it.
template <class Number>
std::optional<Number> number_in(std::string_view text) {
  text = trimmed(text);
  Number value{};
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  return fault == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace cutaway
