#pragma once

#include <vector>

#include "ir/graph.h"

// The reference evaluator. It gives each operator its meaning, for constant folding and for tests.
namespace cutaway {

// One operator, with its sizes already substituted. Each result is computed in double precision (integers: exactly),
// then rounded to its type. Composites go through their expansion.
std::vector<Tensor> evaluate(const Op& op, const std::vector<Tensor>& operands);

// A whole graph, symbolic or not, with its subgraphs.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs, Bindings bindings = {});

}  // namespace cutaway
