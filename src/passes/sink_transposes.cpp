#include <algorithm>

#include "passes/factors.h"
#include "passes/match.h"
#include "passes/rules.h"

// Layout propagation: op(transpose(x))  =>  transpose(op'(x)). Transposes travel down until they meet and cancel.
namespace cutaway::passes {
namespace {

// The y for which transpose(y, permutation) broadcasts as x does.
Value untransposed(Value x, const Ints& permutation) {
  if (x.rank() == 0) return x;
  const Ints inverse = inverse_permutation(permutation);
  x = with_rank(x, static_cast<int>(permutation.size()));
  if (const auto* op = x.as<Transpose>()) return transpose(x.operand(0), permuted(op->permutation, inverse));
  return moves_only_unit_axes(x.shape(), inverse) ? reshape(x, permuted(x.shape(), inverse)) : transpose(x, inverse);
}

bool untransposes_freely(Value x, const Ints& permutation) {
  if (constant_of(x) || (x.as<Transpose>() && x.rank() == std::ssize(permutation))) return true;
  Shape shape(permutation.size() - x.rank(), 1);
  shape.insert(shape.end(), x.shape().begin(), x.shape().end());
  return moves_only_unit_axes(shape, inverse_permutation(permutation));
}

// Whether x lies as an operator on images left it.
bool is_channels_last(Value x, int depth = 5) {
  if (x.as<Conv>() || x.as<ConvTranspose>() || x.as<Pool>() || x.as<GroupNorm>()) return true;
  if (depth == 0 || (!x.as<Map>() && !x.as<Cast>() && !x.as<Concat>())) return false;
  return std::ranges::any_of(x.node().operands(), [&](Value operand) { return is_channels_last(operand, depth - 1); });
}

// The permutation to take out of all of root's operands, if that adds no transposes or keeps images channels-last.
const Ints* shared_permutation(Value root) {
  const Values& operands = root.node().operands();
  Value leader;
  for (const Value operand : operands) {
    const auto* op = operand.as<Transpose>();
    if (!op || operand.rank() != root.rank()) continue;
    const bool is_real = !moves_only_unit_axes(operand.operand(0).shape(), op->permutation);
    if (!leader || is_real) leader = operand;
    if (is_real) break;
  }
  if (!leader) return nullptr;
  const Ints& permutation = leader.as<Transpose>()->permutation;
  const bool worthwhile = std::ranges::all_of(operands, [&](Value operand) {
    return untransposes_freely(operand, permutation) ||
           (is_channels_last(leader.operand(0)) && !is_channels_last(operand));
  });
  return worthwhile ? &permutation : nullptr;
}

Outcome sink_through_many_operands(Rewriter& rewriter, Value root) {
  if (!root.as<Map>() && !root.as<Concat>()) return Outcome::no_match;
  const Ints* permutation = shared_permutation(root);
  if (!permutation) return Outcome::no_match;
  Values operands;
  for (const Value operand : root.node().operands()) operands.push_back(untransposed(operand, *permutation));
  const Concat* joint = root.as<Concat>();
  const Value moved =
      joint ? concat(operands, static_cast<int>((*permutation)[joint->axis])) : reapplied(root, operands);
  return rewriter.replace(root, transpose(moved, *permutation));
}

bool keeps_axes_from(const Ints& permutation, int first) {
  for (int axis = first; axis < std::ssize(permutation); ++axis) {
    if (permutation[axis] != axis) return false;
  }
  return true;
}

// The operator that does to x what root's does to transpose(x, permutation), if there is one.
std::optional<Op> on_original_axes(Value root, const Ints& permutation) {
  const Ints inverse = inverse_permutation(permutation);
  const auto with_moved_axis = [&](auto op) {
    op.axis = static_cast<int>(permutation[op.axis]);
    return Op(op);
  };
  const auto by_row = [&](int axis) -> std::optional<Op> {
    const auto parameters = std::span(root.node().operands()).subspan(1);
    const auto is_shared = [&](Value parameter) { return varies_only_from(parameter, root, axis); };
    if (!keeps_axes_from(permutation, axis) || !std::ranges::all_of(parameters, is_shared)) return {};
    return root.node().op();
  };
  if (root.as<Cast>()) return root.node().op();
  if (const auto* op = root.as<Softmax>()) return with_moved_axis(*op);
  if (const auto* op = root.as<Scan>()) return with_moved_axis(*op);
  if (const auto* op = root.as<LayerNorm>()) return by_row(op->axis);
  if (const auto* op = root.as<RmsNorm>()) return by_row(op->axis);
  if (const auto* op = root.as<Pad>()) return Pad{permuted(op->before, inverse), permuted(op->after, inverse)};
  if (const auto* op = root.as<Slice>()) {
    return Slice{permuted(op->starts, inverse), permuted(op->steps, inverse), permuted(op->sizes, inverse)};
  }
  if (const auto* op = root.as<Broadcast>(); op && op->shape.size() == permutation.size()) {
    return Broadcast{permuted(op->shape, inverse)};
  }
  if (const auto* op = root.as<Reduce>()) {
    Ints axes = permuted(permutation, op->axes);
    std::ranges::sort(axes);
    return Reduce{op->reduction, axes};
  }
  if (root.as<MatMul>() && root.operand(1).rank() == 2 && keeps_axes_from(permutation, root.rank() - 1)) {
    return root.node().op();
  }
  return {};
}

const Ints* permutation_before(Value root) {
  const Transpose* op = root.node().operands().empty() ? nullptr : root.operand(0).as<Transpose>();
  return op ? &op->permutation : nullptr;
}

Outcome sink_through_one_operand(Rewriter& rewriter, Value root) {
  const Ints* permutation = permutation_before(root);
  const std::optional<Op> op = permutation ? on_original_axes(root, *permutation) : std::nullopt;
  if (!op) return Outcome::no_match;
  Values operands = root.node().operands();
  operands[0] = operands[0].operand(0);
  return rewriter.replace(root, transpose(root.graph().emit(*op, operands), *permutation));
}

// The axes of the indices take the place of the gathered axis, on both sides.
Outcome sink_through_gather(Rewriter& rewriter, Value root) {
  const auto* op = root.as<Gather>();
  const Ints* permutation = op ? permutation_before(root) : nullptr;
  if (!permutation) return Outcome::no_match;
  const Value indices = root.operand(1);
  const auto axis = static_cast<int>((*permutation)[op->axis]);
  Ints widened;
  for (const int64_t from : *permutation) {
    const Ints axes = axes_between(axis, axis + indices.rank());
    if (from == axis) widened.insert(widened.end(), axes.begin(), axes.end());
    if (from != axis) widened.push_back(from < axis ? from : from + indices.rank() - 1);
  }
  return rewriter.replace(root, transpose(gather(root.operand(0).operand(0), indices, axis), widened));
}

// Drops a transpose that moves no element. It may have come from far upstream, so its origins are not passed on.
Outcome dissolve(Rewriter& rewriter, Value root) {
  const Value moved = root.operand(0);
  rewriter.begin("sink_transpose", moved.node());
  root.graph().set_current_origins(root.node().origins());
  return rewriter.replace(root, reshape(moved.operand(0), root.shape()));
}

// The reshape's axes are put in the order in which they lie in memory, and a transpose after it restores theirs.
// Only where it joins axes that lie apart, as a channel shuffle does, does a transpose remain before it.
Outcome sink_through_reshape(Rewriter& rewriter, Value root) {
  const Ints* permutation = root.as<Reshape>() ? permutation_before(root) : nullptr;
  if (!permutation) return Outcome::no_match;
  const Value x = root.operand(0).operand(0);
  const std::optional<Factors> factors = factors_of(root.operand(0).shape(), root.shape());
  if (!factors) return moves_only_unit_axes(x.shape(), *permutation) ? dissolve(rewriter, root) : Outcome::no_match;
  const Ints in_memory = flattened(permuted(factors->of_source, inverse_permutation(*permutation)));
  const Ints places = inverse_permutation(in_memory);

  Ints innermost(root.rank(), -1);  // An axis of size 1 stays behind its neighbour.
  for (int axis = 0; axis < root.rank(); ++axis) {
    const Ints own = permuted(places, factors->of_result[axis]);
    if (!own.empty() || axis > 0) innermost[axis] = own.empty() ? innermost[axis - 1] : std::ranges::max(own);
  }
  Ints order = identity_permutation(root.rank());
  std::ranges::stable_sort(order, {}, [&](int64_t axis) { return innermost[axis]; });

  const Ints shuffle = permuted(places, flattened(permuted(factors->of_result, order)));
  const bool shuffles = !std::ranges::is_sorted(shuffle);
  if (shuffles && std::ranges::is_sorted(order)) return Outcome::no_match;
  if (std::ranges::is_sorted(order)) return dissolve(rewriter, root);
  const Value shuffled = shuffles ? transpose(reshape(x, permuted(factors->sizes, in_memory)), shuffle) : x;
  return rewriter.replace(root,
                          transpose(reshape(shuffled, permuted(root.shape(), order)), inverse_permutation(order)));
}

// reshape(reshape(x) w + b)  =>  reshape(x) w + b. Exporters flatten rows for Gemm, which would stop a transpose.
Outcome keep_rows_apart(Rewriter& rewriter, Value root) {
  if (!root.as<Reshape>() || root.rank() < 2 || root.operand(0).use_count() > 1) return Outcome::no_match;
  const WithConstant biased = with_constant(root.operand(0), Fn::add);
  const Value flat = biased ? biased.operand : root.operand(0);
  if (!flat.as<MatMul>() || flat.rank() != 2 || flat.dim(-1) != root.dim(-1) || flat.use_count() > 1 ||
      (biased && !is_per_channel(biased.constant, flat))) {
    return Outcome::no_match;
  }
  Shape rows = root.shape();
  rows.back() = flat.operand(0).dim(-1);
  const Value product = matmul(reshape(flat.operand(0), rows), flat.operand(1));
  return rewriter.replace(root, biased ? product + biased.constant : product);
}

constexpr Rule kRules[] = {
    {"sink_transpose", sink_through_many_operands}, {"sink_transpose", sink_through_one_operand},
    {"sink_transpose", sink_through_gather},        {"sink_transpose", sink_through_reshape},
    {"keep_rows_apart", keep_rows_apart},
};

}  // namespace

Rules sink_transposes() { return kRules; }

}  // namespace cutaway::passes
