#include "ops/composite.h"

#include <limits>

#include "base/codes.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

// Subtracts the mean before squaring: E[x^2] - E[x]^2 cancels badly where the mean is large.
Value standardised(Value x, const Ints& axes, double epsilon) {
  const Value centred = x - reduce(Reduction::mean, x, axes);
  return centred * map(Fn::rsqrt, reduce(Reduction::mean, centred * centred, axes) + epsilon);
}

// Leaves out a scale of 1 or a bias of 0, which is what a norm has once its own are folded into the next product.
Value with_parameter(Fn fn, Value x, Value parameter) {
  const std::optional<Scalar> number = single_constant(parameter);
  return number && number->real() == (fn == Fn::mul ? 1 : 0) ? x : map(fn, x, soft_cast(parameter, x.dtype()));
}

// [batch, length, key heads, depth] => [batch, heads, length, depth]
Value spread_over_heads(Value x, const Size& heads) {
  const Size repeats = floor_divide(heads, x.dim(2));
  const Value grouped = unsqueeze(transpose(x, {0, 2, 1, 3}), 2);
  return reshape(broadcast(grouped, {x.dim(0), x.dim(2), repeats, x.dim(1), x.dim(3)}),
                 {x.dim(0), heads, x.dim(1), x.dim(3)});
}

}  // namespace

Type Softmax::infer(const Operands& in) const {
  in.require_axis(0, axis);
  return in[0];
}

Value Softmax::expand(const Values& in) const {
  const Value x = at_least_f32(in[0]);
  const Value shifted = x - reduce(Reduction::max, x, {axis});
  const Value weights = map(Fn::exp, shifted);
  const Value total = reduce(Reduction::sum, weights, {axis});
  return soft_cast(log ? shifted - map(Fn::log, total) : weights * (1.0 / total), in[0].dtype());
}

Type LayerNorm::infer(const Operands& in) const {
  in.require_axis(0, axis);
  in.require_broadcast(1, in[0].shape);
  in.require_broadcast(2, in[0].shape);
  return in[0];
}

Value LayerNorm::expand(const Values& in) const {
  const Value x = standardised(at_least_f32(in[0]), axes_between(axis, in[0].rank()), epsilon);
  return soft_cast(with_parameter(Fn::add, with_parameter(Fn::mul, x, in[1]), in[2]), in[0].dtype());
}

Type RmsNorm::infer(const Operands& in) const {
  in.require_axis(0, axis);
  in.require_broadcast(1, in[0].shape);
  return in[0];
}

Value RmsNorm::expand(const Values& in) const {
  const Value x = at_least_f32(in[0]);  // In f16, squares overflow from 256 upwards.
  const Value power = reduce(Reduction::mean, x * x, axes_between(axis, x.rank()));
  return soft_cast(with_parameter(Fn::mul, x * map(Fn::rsqrt, power + epsilon), in[1]), in[0].dtype());
}

Type GroupNorm::infer(const Operands& in) const {
  in.require_rank(0, 2, kAnyNumber);
  const Size& channels = in[0].dim(-1);
  if (provably_less(groups, 1) || provably_differ(floor_modulo(channels, groups), 0)) {
    throw Error(codes::shape_mismatch, "{} channels cannot be split into {} groups", channels, groups)
        .label(in.label(0, formatted("has {} channels", channels)));
  }
  in.require_broadcast(1, {channels});
  in.require_broadcast(2, {channels});
  return in[0];
}

Value GroupNorm::expand(const Values& in) const {
  const Shape& shape = in[0].shape();
  const Size pixels = product(std::span(shape).subspan(1, shape.size() - 2));
  const Shape channels{groups, floor_divide(shape.back(), groups)};
  const Value x = at_least_f32(reshape(in[0], {shape[0], pixels, channels[0], channels[1]}));
  const auto by_group = [&](Value v) { return soft_cast(reshape(broadcast(v, {shape.back()}), channels), x.dtype()); };
  return reshape(soft_cast(standardised(x, {1, 3}, epsilon) * by_group(in[1]) + by_group(in[2]), in[0].dtype()), shape);
}

Type Attention::infer(const Operands& in) {
  in.require_count(3, 4);
  for (int position = 0; position < 3; ++position) {
    in.require_rank(position, 4, 4);
    in.require_same_dtype(0, position);
  }
  const Type& q = in[0];
  const Type& k = in[1];
  const Type& v = in[2];
  if (provably_differ(q.dim(0), k.dim(0)) || provably_differ(q.dim(3), k.dim(3)) ||
      provably_differ(k.dim(0), v.dim(0)) || provably_differ(k.dim(1), v.dim(1)) ||
      provably_differ(k.dim(2), v.dim(2)) || provably_differ(floor_modulo(q.dim(2), k.dim(2)), 0)) {
    throw Error(codes::shape_mismatch, "the queries {}, keys {} and values {} do not belong together", q, k, v)
        .note(
            "as [batch, length, heads, depth]: all share a batch; queries and keys a depth; keys and values a length "
            "and a number of heads, which divides that of the queries");
  }
  if (in.count() == 4) in.require_broadcast(3, {q.dim(0), q.dim(2), q.dim(1), k.dim(1)});
  return {q.dtype, {q.dim(0), q.dim(1), q.dim(2), v.dim(3)}};
}

Value Attention::expand(const Values& in) const {
  const Value q = at_least_f32(transpose(in[0], {0, 2, 1, 3}));  // Unscaled scores can overflow f16.
  const Value k = at_least_f32(spread_over_heads(in[1], q.dim(1)));
  Value scores = matmul(q, transpose(k, {0, 1, 3, 2})) * scale;
  if (in.size() == 4) scores = scores + soft_cast(in[3], scores.dtype());
  if (causal) {
    const Value query = unsqueeze(iota(q.graph(), q.dim(2)), 1);
    scores = select(map(Fn::less_equal, iota(q.graph(), k.dim(2)), query), scores, kMinusInfinity);
  }
  Value weights = Softmax{3}.expand({scores});
  if (zero_masked_rows) {
    weights = select(map(Fn::equal, reduce(Reduction::max, scores, {3}), kMinusInfinity), 0.0, weights);
  }
  return transpose(matmul(soft_cast(weights, in[2].dtype()), spread_over_heads(in[2], q.dim(1))), {0, 2, 1, 3});
}

}  // namespace cutaway
