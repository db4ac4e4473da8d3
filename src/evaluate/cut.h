#pragma once

#include <functional>

#include "ir/graph.h"

namespace cutaway {

// A part of a graph, as a graph of its own. It shares the original's provenance and constants.
struct Cut {
  Graph graph;
  Values inputs;  // What its inputs stand for, in the original.
};

// The nodes that compute `outputs`, back to the values for which `is_given` holds, or else to the graph's inputs.
// Nodes keep their origins, and values their aliases. A constant keeps only the one that names it.
Cut cut_out(const Graph& graph, const Values& outputs, const std::function<bool(Value)>& is_given);

}  // namespace cutaway
