#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "engine/options.h"

// Values of options, as people type them. Spaces around a value are ignored.
namespace cutaway {

std::vector<std::string_view> split(std::string_view text, char separator);  // Never empty.

std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);  // Finite.
std::optional<Ints> parse_sizes(std::string_view text);   // "32x3x32x32", or "scalar".

// These throw a usage error.
NamedShapes parse_shapes(std::string_view text);  // "input:32x3x32x32,mask:32x128". A name may hold colons.
Precision parse_precision(std::string_view text);

}  // namespace cutaway
