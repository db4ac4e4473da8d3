#include "analysis/parse.h"

#include <algorithm>
#include <cmath>

#include "base/codes.h"
#include "base/strings.h"

namespace cutaway {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::optional<int64_t> parse_integer(std::string_view text) { return number_in<int64_t>(text); }

std::optional<double> parse_real(std::string_view text) {
  const std::optional<double> value = number_in<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<Ints> parse_sizes(std::string_view text) {
  Ints sizes;
  if (trimmed(text) == "scalar") return sizes;
  std::string lower_case(text);
  std::ranges::replace(lower_case, 'X', 'x');
  constexpr std::string_view kTimesSign = "\xc3\x97";  // As pasted from a model's card.
  for (size_t at = 0; (at = lower_case.find(kTimesSign, at)) != std::string::npos;)
    lower_case.replace(at, kTimesSign.size(), "x");
  for (const std::string_view part : split(lower_case, 'x')) {
    sizes.push_back(parse_integer(part).value_or(-1));
    if (sizes.back() < 0) return std::nullopt;
  }
  return sizes;
}

NamedShapes parse_shapes(std::string_view text) {
  NamedShapes shapes;
  for (const std::string_view entry : split(text, ',')) {
    if (trimmed(entry).empty()) continue;
    const size_t colon = entry.rfind(':');
    const std::string name(trimmed(entry.substr(0, colon), " \t\r\n'\""));
    const std::optional<Ints> sizes = parse_sizes(entry.substr(colon + 1));
    if (colon == std::string_view::npos || name.empty() || !sizes) {
      throw Error(codes::usage, "`{}` is not an input's name and its sizes", trimmed(entry))
          .help("write shapes as in input:32x3x32x32,mask:32x128, with an x between the sizes");
    }
    if (std::ranges::count(shapes, name, &NamedShapes::value_type::first) > 0) {
      throw Error(codes::usage, "`{}` is given two shapes", name).help("give each input one shape");
    }
    shapes.emplace_back(name, *sizes);
  }
  return shapes;
}

Precision parse_precision(std::string_view text) {
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16}) {
    if (trimmed(text) == to_string(precision)) return precision;
  }
  throw Error(codes::usage, "`{}` is not a precision", text).help("choose fp32, tf32, fp16 or bf16");
}

}  // namespace cutaway
