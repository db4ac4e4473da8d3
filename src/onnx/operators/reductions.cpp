// Operators that combine or rank the elements along axes.
#include <algorithm>

#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

using Formula = Value (*)(Value x, const Ints& axes);

template <Formula formula>
Value over_axes(Call& n) {
  Ints axes = n.ints("axes", 1).value_or(Ints());
  for (int64_t& axis : axes) axis = n.axis(axis);
  if (axes.empty() && !n.flag("noop_with_empty_axes")) axes = identity_permutation(n[0].rank());
  const Value result = cast(formula(n[0], axes), n[0].dtype());
  return n.flag("keepdims") ? result : without_axes(result, axes);
}

template <Reduction reduction>
Value plain(Value x, const Ints& axes) {
  return reduce(reduction, x, axes);
}

Value real(Value x) { return is_float(x.dtype()) ? at_least_f32(x) : cast(x, DType::f64); }

Value sum_of_magnitudes(Value x, const Ints& axes) { return reduce(Reduction::sum, map(Fn::abs, x), axes); }

Value sum_of_squares(Value x, const Ints& axes) {
  const Value wide = is_float(x.dtype()) ? at_least_f32(x) : x;
  return reduce(Reduction::sum, wide * wide, axes);
}

Value norm(Value x, const Ints& axes) { return map(Fn::sqrt, sum_of_squares(real(x), axes)); }

Value log_of_sum(Value x, const Ints& axes) { return map(Fn::log, reduce(Reduction::sum, real(x), axes)); }

Value log_sum_exp(Value x, const Ints& axes) {
  const Value wide = real(x);
  const Value top = reduce(Reduction::max, wide, axes);
  const Value shift = select(less(map(Fn::abs, top), kInfinity), top, 0);
  return log_of_sum(map(Fn::exp, wide - shift), axes) + shift;
}

// The first or last position that holds the extreme, with the axis kept. As in NumPy, NaN counts as the extreme.
Value extreme_position(Value x, int axis, Reduction extreme, bool last) {
  Value is_extreme = equal(x, reduce(extreme, x, {axis}));
  if (is_float(x.dtype())) is_extreme = map(Fn::bit_or, is_extreme, map(Fn::is_nan, x));
  const Value positions = positions_along(x, axis);
  if (last) return reduce(Reduction::max, select(is_extreme, positions, 0), {axis});
  return reduce(Reduction::min, select(is_extreme, positions, number(positions, x.dim(axis))), {axis});
}

template <Reduction extreme>
Value arg_extreme(Call& n) {
  const int axis = n.axis(n.integer("axis"));
  const Value position = extreme_position(n[0], axis, extreme, n.flag("select_last_index"));
  return n.flag("keepdims") ? position : squeeze(position, axis);
}

Value hardmax(Call& n) {
  const int axis = n.axis(n.integer("axis"));
  const Value x = n.opset() < 13 ? flattened(n[0], axis) : n[0];
  const int along = n.opset() < 13 ? 1 : axis;
  const Value is_first = equal(positions_along(x, along), extreme_position(x, along, Reduction::max, false));
  return reshape(cast(is_first, x.dtype()), n[0].shape());
}

template <Reduction reduction>
Value running(Call& n) {
  return n.graph().emit(Scan{reduction, n.axis(n.integer(1)), n.flag("exclusive"), n.flag("reverse")}, {n[0]});
}

Values top_k(Call& n) {
  const int axis = n.axis(n.integer("axis"));
  const Size count = n.opset() < 10 ? n.integer("k") : n.size(1, Sign::not_negative);
  const Value positions = n.graph().emit(Sort{axis, n.integer("largest", 1) != 0, count}, {n[0]});
  return {n.graph().emit(GatherElements{axis}, {n[0], positions}), positions};
}

constexpr Operator kOperators[] = {
    {"ArgMax", arg_extreme<Reduction::max>},
    {"ArgMin", arg_extreme<Reduction::min>},
    {"CumProd", running<Reduction::product>},
    {"CumSum", running<Reduction::sum>},
    {"Hardmax", hardmax},
    {"ReduceL1", over_axes<sum_of_magnitudes>},
    {"ReduceL2", over_axes<norm>},
    {"ReduceLogSum", over_axes<log_of_sum>},
    {"ReduceLogSumExp", over_axes<log_sum_exp>},
    {"ReduceMax", over_axes<plain<Reduction::max>>},
    {"ReduceMean", over_axes<plain<Reduction::mean>>},
    {"ReduceMin", over_axes<plain<Reduction::min>>},
    {"ReduceProd", over_axes<plain<Reduction::product>>},
    {"ReduceSum", over_axes<plain<Reduction::sum>>},
    {"ReduceSumSquare", over_axes<sum_of_squares>},
    {"TopK", top_k},
};

}  // namespace

Family reduction_operators() { return kOperators; }

}  // namespace cutaway::importer
