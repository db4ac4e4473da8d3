#pragma once

#include <atomic>
#include <memory>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"

namespace cutaway {

// What evaluating a node takes, in multiply-adds, of which the evaluator does about 2^29 in a second.
double work_of(const Node& node);

// Bounds the time and the memory that go into computing constants before a run: a fixed amount, and more for each byte
// of weights. A small file thus cannot ask for much, however its nodes feed each other.
class FoldingBudget {
 public:
  void add_weights(const Tensor& weights);  // The same memory counts once.

  // Whether the node, whose sizes must all be known, may be evaluated. If so, its work is spent.
  bool spend(const Node& node);

  // The same tensor, which counts against the memory for as long as it lives, unless it only views an operand.
  Tensor held(Tensor result, const std::vector<Tensor>& operands) const;

 private:
  double weight_bytes_ = 0;
  double work_ = 0;
  std::unordered_set<const void*> weights_;
  std::shared_ptr<std::atomic<size_t>> held_bytes_ = std::make_shared<std::atomic<size_t>>(0);
};

}  // namespace cutaway
