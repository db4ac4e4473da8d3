#pragma once

#include <optional>

#include "ir/type.h"

namespace cutaway::passes {

// A reshape, seen as splitting axes into factors and then joining neighbours: [6,4] to [2,12] goes by way of [2,3,4].
struct Factors {
  Shape sizes;
  std::vector<Ints> of_source;  // For each axis, the positions of its factors. An axis of size 1 has none.
  std::vector<Ints> of_result;
};

// Empty where there is no such view, as from [2,3] to [3,2], or where the symbols hide it.
std::optional<Factors> factors_of(const Shape& source, const Shape& result);

Ints flattened(const std::vector<Ints>& lists);

}  // namespace cutaway::passes
