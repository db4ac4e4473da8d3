#include "onnx/operators/formulas.h"

#include <algorithm>

#include "base/codes.h"

namespace cutaway::importer {

Value less(const Term& a, const Term& b) { return map(Fn::less, a, b); }
Value less_equal(const Term& a, const Term& b) { return map(Fn::less_equal, a, b); }
Value equal(const Term& a, const Term& b) { return map(Fn::equal, a, b); }
Value both(Value a, Value b) { return map(Fn::bit_and, a, b); }

Value number(Value like, const Size& size) { return size_scalar(like.graph(), like.dtype(), size); }

Value filled(Graph& graph, const Type& type, Scalar value) {
  return broadcast(scalar(graph, type.dtype, value), type.shape);
}

Value channels_last(Value x) { return move_axis(x, 1, x.rank() - 1); }
Value channels_first(Value x) { return move_axis(x, x.rank() - 1, 1); }

Shape sizes_between(Value x, int first, int end) {
  Operands(Values{x}).require_rank(0, std::max(first, end), kAnyNumber);
  if (first < 0 || end < first) throw Error(codes::shape_mismatch, "{} has too few axes for this operator", x.type());
  return {x.shape().begin() + first, x.shape().begin() + end};
}
Size count_between(Value x, int first, int end) { return product(sizes_between(x, first, end)); }

Value flattened(Value x, int axis) { return reshape(x, {count_between(x, 0, axis), count_between(x, axis, x.rank())}); }

Value without_axes(Value x, const Ints& axes) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.dim(axis));
  }
  return reshape(x, shape);
}

Value along(Value vector, int axis, int rank) {
  if (vector.rank() == 0) return vector;
  if (axis < 0 || axis >= rank) {
    throw Error(codes::shape_mismatch, "{} is to lie along axis {} of an operand of rank {}", vector.type(), axis,
                rank);
  }
  Shape shape(rank - axis, 1);
  shape[0] = vector.type().count();
  return reshape(vector, shape);
}

Value positions_along(Value x, int axis) {
  Operands(Values{x}).require_axis(0, axis);
  return along(iota(x.graph(), x.dim(axis)), axis, x.rank());
}

Value padded(Value x, int axis, const Size& before, const Size& after, const Term& fill) {
  if (before == 0 && after == 0) return x;
  Operands(Values{x}).require_axis(0, axis);
  Pad pad{Shape(x.rank()), Shape(x.rank())};
  pad.before[axis] = before;
  pad.after[axis] = after;
  return x.graph().emit(pad, {x, fill.value ? fill.value : scalar(x.graph(), x.dtype(), fill.number)});
}

Value wrapped_index(Value index, const Size& length) {
  const Value wide = cast(index, DType::i64);
  return select(less(wide, 0), wide + number(wide, length), wide);
}

Value cubic_weight(Value distance, double a) {
  const Value near = (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  const Value far = (((distance - 5) * distance + 8) * distance - 4) * a;
  return select(less(distance, 1), near, select(less(distance, 2), far, 0));
}

}  // namespace cutaway::importer
