#include "report/scan.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace cutaway::report {
namespace {

template <class T>
std::optional<T> finite_number_in(Text text, bool must_fill) {
  text = trimmed(text);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || (must_fill && end != text.data() + text.size()) || !std::isfinite(value))
    return std::nullopt;
  return value;
}

}  // namespace

bool skip(Text& text, Text prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

Text before(Text text, Text mark) { return text.substr(0, text.find(mark)); }

Text after(Text text, Text mark) {
  const size_t at = text.find(mark);
  return at == Text::npos ? Text() : text.substr(at + mark.size());
}

Text between(Text text, Text open, Text close) { return before(after(text, open), close); }

std::vector<Text> split_outside_brackets(Text text, Text separator) {
  std::vector<Text> pieces;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') depth = std::max(depth - 1, 0);
    if (depth > 0 || at < start || !text.substr(at).starts_with(separator)) continue;
    pieces.push_back(trimmed(text.substr(start, at - start)));
    start = at + separator.size();
  }
  pieces.push_back(trimmed(text.substr(start)));
  std::erase(pieces, Text());
  return pieces;
}

std::optional<double> leading_number(Text text) { return finite_number_in<double>(text, false); }
std::optional<double> whole_number(Text text) { return finite_number_in<double>(text, true); }
std::optional<int64_t> whole_integer(Text text) { return finite_number_in<int64_t>(text, true); }

}  // namespace cutaway::report
