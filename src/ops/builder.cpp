#include "ops/builder.h"

#include <algorithm>

namespace cutaway {
namespace {

Value beside(const Term& term, const Term& other) {
  if (term.value) return term.value;
  ensure(static_cast<bool>(other.value), "two numbers make no node");
  return scalar(other.value.graph(), other.value.dtype(), term.number);
}

}  // namespace

Value constant(Graph& graph, Tensor tensor) { return graph.emit(Constant{std::move(tensor)}); }

Value scalar(Graph& graph, DType dtype, Scalar value) { return constant(graph, Tensor::filled(dtype, {}, value)); }

Value size_scalar(Graph& graph, DType dtype, const Size& size) {
  if (size.is_constant()) return scalar(graph, dtype, size.value());
  return cast(graph.emit(Sizes{DType::i64, {}, {size}}), dtype);
}

Value iota(Graph& graph, const Size& length, DType dtype) { return graph.emit(Iota{dtype, length}); }

Value map(Fn fn, Value x) { return x.graph().emit(Map{fn}, {x}); }

Value map(Fn fn, const Term& a, const Term& b) {
  const Value first = beside(a, b);
  return first.graph().emit(Map{fn}, {first, beside(b, a)});
}

Value select(Value condition, const Term& a, const Term& b) {
  return condition.graph().emit(Map{Fn::select}, {condition, beside(a, b), beside(b, a)});
}

Value clamp(Value x, const Term& low, const Term& high) { return map(Fn::min, map(Fn::max, x, low), high); }
Value operator+(const Term& a, const Term& b) { return map(Fn::add, a, b); }
Value operator-(const Term& a, const Term& b) { return map(Fn::sub, a, b); }
Value operator*(const Term& a, const Term& b) { return map(Fn::mul, a, b); }
Value operator/(const Term& a, const Term& b) { return map(Fn::div, a, b); }
Value operator-(Value x) { return map(Fn::neg, x); }

Value cast(Value x, DType to) { return x.dtype() == to ? x : x.graph().emit(Cast{to}, {x}); }

Value soft_cast(Value x, DType to) {
  return x.dtype() == to ? x : x.graph().emit(Cast{.to = to, .soft = is_half(to)}, {x});
}

Value at_least_f32(Value x) { return x.dtype() == DType::f64 ? x : cast(x, DType::f32); }

Value reshape(Value x, const Shape& shape) { return x.shape() == shape ? x : x.graph().emit(Reshape{shape}, {x}); }

Value unsqueeze(Value x, int axis) {
  ensure(axis >= 0 && axis <= x.rank(), "cannot insert axis {} into {}", axis, x.type());
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value squeeze(Value x, int axis) {
  Operands(Values{x}).require_axis(0, axis);
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return reshape(x, shape);
}

Value transpose(Value x, const Ints& permutation) {
  return permutation == identity_permutation(x.rank()) ? x : x.graph().emit(Transpose{permutation}, {x});
}

Value move_axis(Value x, int from, int to) {
  for (const int axis : {from, to}) Operands(Values{x}).require_axis(0, axis);
  Ints permutation = identity_permutation(x.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(x, permutation);
}

Value broadcast(Value x, const Shape& shape) { return x.shape() == shape ? x : x.graph().emit(Broadcast{shape}, {x}); }

Value slice(Value x, int axis, const Size& start, const Size& size, int64_t step) {
  Operands(Values{x}).require_axis(0, axis);
  if (start == 0 && size == x.dim(axis) && step == 1) return x;
  Slice part{Shape(x.rank()), Ints(x.rank(), 1), x.shape()};
  part.starts[axis] = start;
  part.steps[axis] = step;
  part.sizes[axis] = size;
  return x.graph().emit(part, {x});
}

Value concat(const Values& parts, int axis) {
  return parts.size() == 1 ? parts[0] : parts.at(0).graph().emit(Concat{axis}, parts);
}

Value gather(Value x, Value indices, int axis) { return x.graph().emit(Gather{axis}, {x, indices}); }

Value reduce(Reduction reduction, Value x, Ints axes) {
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return axes.empty() ? x : x.graph().emit(Reduce{reduction, std::move(axes)}, {x});
}

Value matmul(Value a, Value b) { return a.graph().emit(MatMul{}, {a, b}); }

Ints axes_between(int first, int end) {
  Ints axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

const Tensor* constant_of(Value x) {
  const auto* op = x.as<Constant>();
  return op ? &op->tensor : nullptr;
}

std::optional<Scalar> single_constant(Value x) {
  const Tensor* tensor = constant_of(x);
  if (!tensor || tensor->count() != 1) return {};
  return tensor->get(0);
}

bool is_map(Value x, Fn fn) {
  const auto* op = x.as<Map>();
  return op && op->fn == fn;
}

}  // namespace cutaway
