#include <algorithm>

#include "passes/match.h"
#include "passes/rules.h"

// Each norm is recognised with a scale of 1 and a bias of 0. fold_scales() then moves the real ones in.
namespace cutaway::passes {
namespace {

const Reduce* as_reduction(Value y, Reduction reduction, Value of) {
  const auto* op = y.as<Reduce>();
  return op && op->reduction == reduction && y.operand(0) == of ? op : nullptr;
}

// The x in x - reduction(x), if y is that over these axes.
Value before_subtracting(Reduction reduction, Value y, const Ints& axes) {
  const Reduce* op = is_map(y, Fn::sub) ? as_reduction(y.operand(1), reduction, y.operand(0)) : nullptr;
  return op && op->axes == axes ? y.operand(0) : Value{};
}

// The x in x * x.
Value squared(Value y) { return is_map(y, Fn::mul) && y.operand(0) == y.operand(1) ? y.operand(0) : Value{}; }

// x / sqrt(under_root), in either spelling.
struct OverRoot {
  Value x;
  Value under_root;
};

OverRoot as_division_by_root(Value y) {
  if (is_map(y, Fn::div) && is_map(y.operand(1), Fn::sqrt)) return {y.operand(0), y.operand(1).operand(0)};
  for (const size_t side : {0, 1}) {
    if (is_map(y, Fn::mul) && is_map(y.operand(side), Fn::rsqrt))
      return {y.operand(1 - side), y.operand(side).operand(0)};
  }
  return {};
}

// c / sqrt(mean(c * c) + epsilon) is an RMS norm of c, and a layer norm of x where c = x - mean(x).
Outcome recognise_layer_or_rms_norm(Rewriter& rewriter, Value root) {
  const auto [c, under_root] = as_division_by_root(root);
  if (!c || !is_ordinary_float(root.dtype()) || root.shape() != c.shape()) return Outcome::no_match;
  const auto [power, offset] = with_constant(under_root, Fn::add);
  const Reduce* mean = power ? power.as<Reduce>() : nullptr;
  if (!mean || mean->reduction != Reduction::mean || squared(power.operand(0)) != c || !real_constant(offset)) {
    return Outcome::no_match;
  }
  const int axis = c.rank() - static_cast<int>(mean->axes.size());
  if (mean->axes != axes_between(axis, c.rank())) return Outcome::no_match;

  Graph& graph = root.graph();
  const double epsilon = *real_constant(offset);
  const Value one = scalar(graph, c.dtype(), 1);
  const Value x = before_subtracting(Reduction::mean, c, mean->axes);
  return rewriter.replace(root, x ? graph.emit(LayerNorm{axis, epsilon}, {x, one, scalar(graph, c.dtype(), 0)})
                                  : graph.emit(RmsNorm{axis, epsilon}, {c, one}));
}

// e / sum(e), where e = exp(x) or exp(x - max(x))
Outcome recognise_softmax(Rewriter& rewriter, Value root) {
  if (!is_map(root, Fn::div) || !is_map(root.operand(0), Fn::exp)) return Outcome::no_match;
  const Reduce* sum = as_reduction(root.operand(1), Reduction::sum, root.operand(0));
  if (!sum || !is_ordinary_float(root.dtype())) return Outcome::no_match;
  if (sum->axes.size() != 1) return rewriter.missed("the sum is over {} axes", sum->axes.size());
  const Value exponent = root.operand(0).operand(0);
  const Value x = before_subtracting(Reduction::max, exponent, sum->axes);
  return rewriter.replace(root, root.graph().emit(Softmax{static_cast<int>(sum->axes[0])}, {x ? x : exponent}));
}

// A norm of each row of a [batch, groups, rest] tensor, with a scale and a bias for each group.
struct RowNorm {
  Value rows;
  Value scale;
  Value bias;
  double epsilon;
};

std::optional<RowNorm> as_row_norm(Value y) {
  const auto swaps_last_axes = [](Value v) {
    return v.as<Transpose>() && v.as<Transpose>()->permutation == Ints{0, 2, 1};
  };
  if (const auto* op = y.as<LayerNorm>(); op && y.rank() == 3 && op->axis == 2) {
    if (y.operand(1).type().count() != 1 || y.operand(2).type().count() != 1) return {};
    return RowNorm{y.operand(0), y.operand(1), y.operand(2), op->epsilon};
  }
  if (!swaps_last_axes(y)) return {};
  const Value norm = y.operand(0);
  const auto* op = norm.as<GroupNorm>();
  if (!op || op->groups != norm.dim(-1) || !swaps_last_axes(norm.operand(0))) return {};
  return RowNorm{norm.operand(0).operand(0), norm.operand(1), norm.operand(2), op->epsilon};
}

// PyTorch writes a group norm as reshape(instance_norm(reshape(x, [batch, groups, -1])), shape of x).
Outcome recognise_group_norm(Rewriter& rewriter, Value root) {
  const std::optional<RowNorm> norm = root.as<Reshape>() ? as_row_norm(root.operand(0)) : std::nullopt;
  if (!norm || root.rank() < 2 || root.dim(0) != norm->rows.dim(0)) return Outcome::no_match;
  const Size& groups = norm->rows.dim(1);
  const Size& channels = root.dim(1);
  if (!groups.is_constant() || groups == 0 || floor_modulo(channels, groups) != 0) {
    return rewriter.missed("{} channels are not known to split into {} groups", channels, groups);
  }
  const auto per_channel = [&](Value parameter) {
    const Value column = unsqueeze(as_vector(parameter, groups), 1);
    return reshape(broadcast(column, {groups, floor_divide(channels, groups)}), {channels});
  };
  const int last = root.rank() - 1;
  const Value x = move_axis(reshape(norm->rows, root.shape()), 1, last);
  const Value result =
      root.graph().emit(GroupNorm{groups, norm->epsilon}, {x, per_channel(norm->scale), per_channel(norm->bias)});
  return rewriter.replace(root, move_axis(result, last, 1));
}

constexpr Rule kRules[] = {
    {"recognise_norm", recognise_layer_or_rms_norm},
    {"recognise_softmax", recognise_softmax},
    {"recognise_group_norm", recognise_group_norm},
};

}  // namespace

Rules recognise_norms() { return kRules; }

}  // namespace cutaway::passes
