#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/strings.h"

// Picking apart other programs' text. Nothing here throws.
namespace cutaway::report {

using Text = std::string_view;

inline bool contains(Text text, Text part) { return text.find(part) != Text::npos; }

bool skip(Text& text, Text prefix);  // Removes the prefix, if it is there.

// By the first place where the mark is. `after` and `between` are empty if it is nowhere, and `before` is the whole.
Text before(Text text, Text mark);
Text after(Text text, Text mark);
Text between(Text text, Text open, Text close);

// Trimmed pieces, parted by the separators that lie outside all brackets.
std::vector<Text> split_outside_brackets(Text text, Text separator);

std::optional<double> leading_number(Text text);  // Finite. Spaces may come first, and anything after.
std::optional<double> whole_number(Text text);
std::optional<int64_t> whole_integer(Text text);

}  // namespace cutaway::report
