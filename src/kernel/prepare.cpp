#include "kernel/prepare.h"

#include <algorithm>
#include <array>
#include <limits>

#include "ir/rewriter.h"
#include "kernel/coordinates.h"
#include "kernel/long_reductions.h"
#include "kernel/pooled_products.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

constexpr int64_t kMostParts = 64;  // Of a concatenation. Each is a kernel parameter, and those are limited.

bool has_empty_operand(Value value) {
  return std::ranges::any_of(value.node().operands(), [](Value operand) { return count_of(operand) == 0; });
}

Value filled_like(Value value, Scalar fill) {
  return broadcast(scalar(value.graph(), value.dtype(), fill), value.shape());
}

Outcome resolve_empty_operand(Rewriter& rewriter, Value root) {
  if (count_of(root) == 0 || !has_empty_operand(root)) return Outcome::no_match;
  if (root.as<MatMul>() || root.as<Conv>() || root.as<ConvTranspose>()) {
    return rewriter.replace(root, filled_like(root, 0));
  }
  if (root.as<Scatter>()) return rewriter.replace(root, root.operand(0));
  if (root.as<Pad>()) return rewriter.replace(root, broadcast(root.operand(1), root.shape()));
  if (const auto* concatenation = root.as<Concat>()) {
    Values parts = root.node().operands();
    std::erase_if(parts, [](Value part) { return count_of(part) == 0; });
    return rewriter.replace(root, concat(parts, concatenation->axis));
  }
  if (!root.as<Reduce>() && !root.as<Pool>()) return Outcome::no_match;
  const Reduction reduction = root.as<Pool>() ? root.as<Pool>()->reduction : root.as<Reduce>()->reduction;
  const Scalar fill = reduction == Reduction::mean ? std::numeric_limits<double>::quiet_NaN()
                                                   : neutral_element(reduction, root.dtype());
  return rewriter.replace(root, filled_like(root, fill));
}

Outcome drop_reduction_of_one(Rewriter& rewriter, Value root) {
  if (!root.as<Reduce>() || root.shape() != root.operand(0).shape()) return Outcome::no_match;
  return rewriter.replace(root, root.operand(0));
}

Outcome fold_sizes(Rewriter& rewriter, Value root) {
  const auto* sizes = root.as<Sizes>();
  if (!sizes) return Outcome::no_match;
  return rewriter.replace(
      root, constant(root.graph(), Tensor::from_ints(sizes->dtype, sizes->shape, to_ints(sizes->values))));
}

Outcome split_long_concat(Rewriter& rewriter, Value root) {
  const Values& parts = root.node().operands();
  if (!root.as<Concat>() || std::ssize(parts) <= kMostParts) return Outcome::no_match;
  const int axis = root.as<Concat>()->axis;
  Values runs;
  for (int64_t first = 0; first < std::ssize(parts); first += kMostParts) {
    const int64_t end = std::min(first + kMostParts, std::ssize(parts));
    runs.push_back(concat({parts.begin() + first, parts.begin() + end}, axis));
  }
  return rewriter.replace(root, concat(runs, axis));
}

// concat(x[s:], x[:s])  =>  roll(x, s)
Outcome recognise_roll(Rewriter& rewriter, Value root) {
  if (!root.as<Concat>() || root.node().operands().size() != 2) return Outcome::no_match;
  const auto* tail = root.operand(0).as<Slice>();
  const auto* head = root.operand(1).as<Slice>();
  if (!tail || !head) return Outcome::no_match;
  const Value x = root.operand(0).operand(0);
  const int axis = root.as<Concat>()->axis;
  const Ints forwards(x.rank(), 1);
  if (root.operand(1).operand(0) != x || x.shape() != root.shape() || tail->steps != forwards ||
      head->steps != forwards || head->starts[axis] != 0 || tail->starts[axis] != head->sizes[axis]) {
    return Outcome::no_match;
  }
  return rewriter.replace(root, root.graph().emit(Roll{axis, tail->starts[axis].value()}, {x}));
}

bool expand_composites(Rewriter& rewriter, const FusionPolicy& policy) {
  bool changed = false;
  for (Node* node : rewriter.graph().nodes()) {
    if (node->is_erased() || !node->op().is_composite() || count_of(node->result()) == 0) continue;
    if (!has_empty_operand(node->result()) && !node->op().is<Roll>() && policy.keeps_whole(*node)) continue;
    rewriter.begin("expand", *node);
    rewriter.replace(node->result(), node->op().expand(node->operands()));
    changed = true;
  }
  return changed;
}

constexpr Rule kRules[] = {
    {"resolve_empty_operand", resolve_empty_operand},
    {"drop_reduction_of_one", drop_reduction_of_one},
    {"fold_sizes", fold_sizes},
    {"split_long_concat", split_long_concat},
    {"recognise_roll", recognise_roll},
};

}  // namespace

Value Roll::expand(const Values& in) const {
  return concat({slice(in[0], axis, start, in[0].dim(axis) - start), slice(in[0], axis, 0, start)}, axis);
}

void prepare_for_fusion(Graph& graph, const FusionPolicy& policy) {
  Rewriter rewriter(graph);
  while (expand_composites(rewriter, policy)) {
  }
  rewriter.run(kRules);
  if (policy.processors() == 1) return;
  rewriter.run(std::array{Rule{"merge_pool_into_product", merge_pool_into_product}});
  split_long_reductions(rewriter, policy.processors());
}

}  // namespace cutaway
