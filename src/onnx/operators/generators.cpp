// Operators that make a tensor from attributes and sizes.
#include <bit>
#include <cmath>

#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

Tensor constant_tensor(Call& n) {
  if (n.has("value")) return n.tensor("value");
  if (n.has("sparse_value")) return n.tensor("sparse_value");
  if (n.has("value_float")) return Tensor::filled(DType::f32, {}, n.real("value_float"));
  if (n.has("value_int")) return Tensor::filled(DType::i64, {}, n.integer("value_int"));
  if (const auto reals = n.reals("value_floats"); n.has("value_floats")) {
    return Tensor::from_reals(DType::f32, {std::ssize(reals)}, reals);
  }
  if (const Ints ints = n.ints("value_ints"); n.has("value_ints")) {
    return Tensor::from_ints(DType::i64, {std::ssize(ints)}, ints);
  }
  if (n.has("value_string") || n.has("value_strings")) throw n.unsupported("strings");
  throw Error(codes::invalid_attribute, "the Constant has no value").help("give it the attribute `value`");
}

Value constant_of_shape(Call& n) {
  const Tensor value = n.has("value") ? n.tensor("value") : Tensor::filled(DType::f32, {}, 0);
  if (value.count() != 1) {
    throw Error(codes::invalid_attribute, "`value` must hold one element, but holds {}", value.count());
  }
  const Shape shape = n.sizes(0, Sign::not_negative);
  for (const Size& size : shape) {
    if (!provably_less(size, 0)) continue;
    throw Error(codes::shape_mismatch, "the shape {} has a negative size", shape)
        .label(n.label(0, formatted("holds {}", size)))
        .help("give the size itself: only Reshape takes -1");
  }
  return broadcast(constant(n.graph(), value.reshaped({})), shape);
}

Size range_length(Call& n, Value start, Value limit, Value delta) {
  const auto whole = [&](int position) { return n.known().sizes(n[position]); };
  const auto first = whole(0);
  const auto last = whole(1);
  const auto step = whole(2);
  if (step && step->at(0) == 0) {
    throw Error(codes::shape_mismatch, "a range with the step 0 never ends").label(n.label(2, "is 0"));
  }
  if (first && last && step && step->at(0).is_constant()) {
    const Size length = -floor_divide(first->at(0) - last->at(0), step->at(0));
    return n.known().is_not_negative(length) ? length : max(length, 0);
  }
  if (const auto* stored = constant_of(n[2]);
      stored && is_integer(stored->dtype()) && stored->get(0).integer() == 1 && first && first->at(0) == 0) {
    return max(n.size(1, Sign::any), 0);  // Other readers of the limit then see the same symbol.
  }
  const Value steps = map(Fn::ceil, (cast(limit, DType::f64) - cast(start, DType::f64)) / cast(delta, DType::f64));
  return n.known().read_sizes(map(Fn::max, cast(steps, DType::i64), 0), Sign::not_negative)[0];
}

Value range(Call& n) {
  const DType dtype = n[0].dtype();
  const auto operand = [&](int position) { return cast(n.single(position), is_half(dtype) ? DType::f32 : dtype); };
  const Value start = operand(0);
  const Value limit = operand(1);
  const Value delta = operand(2);
  Value result = iota(n.graph(), range_length(n, start, limit, delta), start.dtype());
  if (n.known().sizes(delta) != Shape{1}) result = result * delta;
  if (n.known().sizes(start) != Shape{0}) result = result + start;
  return cast(result, dtype);
}

Value eye_like(Call& n) {
  const Value x = n.ranked(0, 2, 2);
  return cast(equal(positions_along(x, 0) + n.integer("k"), positions_along(x, 1)), n.dtype("dtype", x.dtype()));
}

Value noise(Call& n, const Shape& shape, DType dtype, bool normal) {
  Random random{{dtype == DType::f64 ? dtype : DType::f32, shape}, normal};
  if (n.has("seed")) random.seed = std::bit_cast<uint64_t>(n.real("seed"));
  return n.graph().emit(random);
}

Value uniform(Call& n, const Shape& shape, DType dtype) {
  return cast(noise(n, shape, dtype, false) * (n.real("high") - n.real("low")) + n.real("low"), dtype);
}

Value normal(Call& n, const Shape& shape, DType dtype) {
  return cast(noise(n, shape, dtype, true) * n.real("scale") + n.real("mean"), dtype);
}

Value bernoulli(Call& n) {
  const Value chance = at_least_f32(n[0]);
  return cast(less(noise(n, chance.shape(), chance.dtype(), false), chance), n.dtype("dtype", n[0].dtype()));
}

// Counts the classes whose running probability lies below a uniform draw.
Value multinomial(Call& n) {
  const Value logits = at_least_f32(n.ranked(0, 2, 2));
  const Value running = n.graph().emit(Scan{Reduction::sum, 1}, {n.graph().emit(Softmax{1}, {logits})});
  const Value draws = noise(n, {logits.dim(0), n.integer("sample_size"), 1}, logits.dtype(), false);
  const Value below = reduce(Reduction::sum, cast(less_equal(unsqueeze(running, 1), draws), DType::i64), {2});
  return cast(map(Fn::min, squeeze(below, 2), number(below, logits.dim(1) - 1)), n.dtype("dtype"));
}

constexpr Operator kOperators[] = {
    {"Bernoulli", bernoulli},
    {"Constant", [](Call& n) { return constant(n.graph(), constant_tensor(n)); }},
    {"ConstantOfShape", constant_of_shape},
    {"EyeLike", eye_like},
    {"Multinomial", multinomial},
    {"RandomNormal", [](Call& n) { return normal(n, to_shape(n.ints("shape")), n.dtype("dtype")); }},
    {"RandomNormalLike", [](Call& n) { return normal(n, n[0].shape(), n.dtype("dtype", n[0].dtype())); }},
    {"RandomUniform", [](Call& n) { return uniform(n, to_shape(n.ints("shape")), n.dtype("dtype")); }},
    {"RandomUniformLike", [](Call& n) { return uniform(n, n[0].shape(), n.dtype("dtype", n[0].dtype())); }},
    {"Range", range},
};

}  // namespace

Family generator_operators() { return kOperators; }

}  // namespace cutaway::importer
