#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analysis/debug/calculator.h"
#include "ir/graph.h"

namespace cutaway::debug {

// One value, computed in up to three ways.
struct Lanes {
  const Ints& shape() const { return right.shape(); }

  Tensor right;      // In at least f32.
  Tensor simulated;  // As a plain conversion gives it.
  Tensor isolated;   // The same, but from the right inputs of its own ONNX node.
};

// A plain conversion rounds each input, weight and node result.
struct Conversion {
  std::optional<DType> half;  // With none, only the model's own types round.
  std::vector<bool> is_kept;  // By origin: the nodes that stay in f32. It may be empty.
  bool isolates = true;       // Whether `isolated` is wanted.

  bool keeps(const Node& node) const;
};

// Computes an imported graph node by node, branches and loop trips included, and holds each value only until its last
// reader is done. Control flow follows the right values.
class Walk {
 public:
  struct Rules {
    Calculator& calculator;
    const Conversion* conversion = nullptr;  // With none, there are only the right values.
    // Called for each result of an ONNX node. It may change what later nodes get.
    std::function<void(Value, Lanes&)> visit;
  };

  Walk(const Graph& graph, const std::vector<Tensor>& inputs, const Rules& rules);

  void advance_to(const Node& node);  // Computes only what that needs.
  std::vector<Lanes> finish();        // Computes the rest, in the model's order, and returns the outputs.

 private:
  struct Machine;
  Walk(const Graph& graph, const std::vector<Lanes>& inputs, const Rules& rules, Bindings bindings);

  void compute_with_operands(const Node& node);
  void compute(const Node& node);
  Lanes take(Value value, const Node* reader);
  std::vector<Lanes> results_of(const Node& node, const std::vector<Lanes>& operands);

  const Graph& graph_;
  const Rules& rules_;
  Bindings bindings_;
  std::vector<Node*> nodes_;  // By age, which is the model's order.
  size_t next_dynamic_ = 0;
  std::vector<std::vector<Lanes>> results_;
  std::vector<bool> is_done_;
  std::vector<int> reads_left_;
};

// Whether it is a tensor of the model, and not a step within one node's formula.
bool has_name(Value value);

}  // namespace cutaway::debug
