#pragma once

#include "base/precision.h"
#include "ir/graph.h"

namespace cutaway {

// Everything that holds for all input sizes and all devices, subgraphs included. The verifier runs after each pass.
// It ends with the precision policy: for fp16 and bf16, products, convolutions and attention get half-precision
// operands through soft casts, and so do the activations between them, except where half precision would lose the
// meaning (masks, epsilons, indices, squares, large sums). The graph's inputs and outputs keep their types.
void optimise(Graph& graph, Precision precision);

// After specialise(): folds what the sizes made constant, and tidies up. It is quick, and copies no weights.
void simplify(Graph& graph);

}  // namespace cutaway
