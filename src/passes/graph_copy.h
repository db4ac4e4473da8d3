#pragma once

#include "ir/graph.h"

namespace cutaway::passes {

// A new graph, made node by node from an old one with which it shares its provenance. For the passes that change
// what the rewriter cannot: the types of values, or dynamic nodes, whose order must stay as it is.
class GraphCopy {
 public:
  explicit GraphCopy(const Graph& old) : old_(old), fresh_(old.shared_provenance()), copies_(old.id_limit()) {}

  Graph& graph() { return fresh_; }
  Value operator[](Value old) const { return copies_[old.node().id()][old.index()]; }
  Values operands_of(const Node& old) const;

  // Makes `results` stand for those of `old`, under the same ONNX names.
  void set(const Node& old, Values results);
  // Adds `op` in place of `old`, with its origins.
  Values emit(const Node& old, const Op& op, Values operands);

  Graph finish() &&;  // Adds the outputs that graph() does not have yet.

 private:
  const Graph& old_;
  Graph fresh_;
  std::vector<Values> copies_;
};

}  // namespace cutaway::passes
