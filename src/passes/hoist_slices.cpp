#include <algorithm>

#include "passes/match.h"
#include "passes/rules.h"

// slice(op(x))  =>  op(slice(x)), where each row of op's result depends on that row of x alone. A classifier reads
// one token of its last block, so most of that block need not be computed.
namespace cutaway::passes {
namespace {

constexpr int kWhole = -1;

// For each operand of x, the axis that becomes `axis` of x position by position, or kWhole if every position needs
// the same part of it. Empty if x does not work that way.
using RowAxes = std::optional<std::vector<int>>;

RowAxes aligned_axes(Value x, int axis) {
  std::vector<int> axes;
  for (const Value operand : x.node().operands()) {
    const int own = axis - x.rank() + operand.rank();
    const bool repeats = own < 0 || operand.dim(own) == 1;
    if (!repeats && operand.dim(own) != x.dim(axis)) return {};  // It may or may not be 1.
    axes.push_back(repeats ? kWhole : own);
  }
  return axes;
}

RowAxes axis_before_reshape(Value x, int axis) {
  const Shape& from = x.operand(0).shape();
  const Size outer = product(std::span(x.shape()).first(axis));
  for (int own = 0; own < std::ssize(from); ++own) {
    if (from[own] == x.dim(axis) && product(std::span(from).first(own)) == outer) return std::vector{own};
  }
  return {};
}

RowAxes query_axes(Value x) {
  std::vector axes{1, kWhole, kWhole};
  if (x.node().operands().size() == 3) return axes;
  const Value mask = x.operand(3);
  const bool repeats = mask.rank() < 2 || mask.dim(-2) == 1;
  if (!repeats && mask.dim(-2) != x.dim(1)) return {};
  axes.push_back(repeats ? kWhole : mask.rank() - 2);
  return axes;
}

RowAxes row_axes(Value x, int axis) {
  const auto when = [&](bool is_row_wise) { return is_row_wise ? aligned_axes(x, axis) : std::nullopt; };
  if (x.as<Map>() || x.as<Cast>()) return aligned_axes(x, axis);
  if (const auto* op = x.as<LayerNorm>()) return when(axis < op->axis);
  if (const auto* op = x.as<RmsNorm>()) return when(axis < op->axis);
  if (const auto* op = x.as<Softmax>()) return when(axis != op->axis);
  if (const auto* op = x.as<Reduce>()) return when(std::ranges::count(op->axes, axis) == 0);
  if (const auto* op = x.as<Transpose>()) return std::vector{static_cast<int>(op->permutation[axis])};
  if (x.as<Reshape>()) return axis_before_reshape(x, axis);
  if (const auto* op = x.as<Attention>(); op && axis == 1 && !op->causal) return query_axes(x);
  if (x.as<MatMul>() && x.operand(1).rank() == 2 && axis < x.rank() - 1) return std::vector{axis, kWhole};
  return {};
}

// Elsewhere a slice saves little, and could come between a convolution and its epilogue.
bool reaches_product(Value x, int axis, int depth = 6) {
  const RowAxes axes = depth > 0 ? row_axes(x, axis) : std::nullopt;
  if (!axes) return false;
  if (x.as<MatMul>() || x.as<Attention>()) return true;
  for (size_t i = 0; i < axes->size(); ++i) {
    if ((*axes)[i] != kWhole && reaches_product(x.operand(i), (*axes)[i], depth - 1)) return true;
  }
  return false;
}

std::optional<int> only_sliced_axis(Value root) {
  const Slice& op = *root.as<Slice>();
  std::optional<int> sliced;
  for (int axis = 0; axis < root.rank(); ++axis) {
    if (op.sizes[axis] == root.operand(0).dim(axis) && op.steps[axis] == 1) continue;
    if (sliced) return {};
    sliced = axis;
  }
  return sliced;
}

Outcome hoist_slice(Rewriter& rewriter, Value root) {
  if (!root.as<Slice>() || root.operand(0).use_count() > 1) return Outcome::no_match;
  const Value x = root.operand(0);
  const std::optional<int> axis = only_sliced_axis(root);
  if (!axis || !reaches_product(x, *axis)) return Outcome::no_match;

  const Slice& op = *root.as<Slice>();
  const std::vector<int> axes = *row_axes(x, *axis);
  // Each new node stands for x alone. Otherwise the slice would collect the origins of all that it passes.
  root.graph().set_current_origins(x.node().origins());
  Values operands = x.node().operands();
  for (size_t i = 0; i < operands.size(); ++i) {
    if (axes[i] != kWhole)
      operands[i] = slice(operands[i], axes[i], op.starts[*axis], op.sizes[*axis], op.steps[*axis]);
  }
  return rewriter.replace(root, x.as<Reshape>() ? reshape(operands[0], root.shape()) : reapplied(x, operands));
}

constexpr Rule kRules[] = {{"hoist_slice", hoist_slice}};

}  // namespace

Rules hoist_slices() { return kRules; }

}  // namespace cutaway::passes
