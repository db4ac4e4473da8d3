#pragma once

#include <optional>
#include <vector>

#include "ir/op.h"

namespace cutaway::passes {

// What the evaluator would give, at the speed of memory, for the two operations that folding applies to whole weight
// matrices: scaling along one axis, and the product with one row. Empty for anything else.
std::optional<Tensor> evaluate_on_weights(const Op& op, const std::vector<Tensor>& operands);

}  // namespace cutaway::passes
