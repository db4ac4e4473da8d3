#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace cutaway {

// Two sizes that a node needs to be equal, and which its type rule could neither prove so nor tell apart.
struct SizeConstraint {
  Size left;
  Size right;
  bool broadcasts = false;  // It also holds where either is 1.
  const Node* node = nullptr;
  std::vector<std::string> symbols;

  bool holds(const Bindings& bindings) const;  // They must bind all of its symbols.
};

// Those that depend on the sizes of the graph's inputs alone, each once, in the order of the nodes.
std::vector<SizeConstraint> size_constraints(const Graph& graph);

}  // namespace cutaway
