#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

Outcome replace_broadcasting(Rewriter& rewriter, Value root, Value fresh) {
  return rewriter.replace(root, broadcast(fresh, root.shape()));
}

// x + 0, x * 1, x and true, ...  =>  x
Outcome drop_neutral_operand(Rewriter& rewriter, Value root) {
  if (!root.as<Map>()) return Outcome::no_match;
  const Fn fn = root.as<Map>()->fn;
  const bool by_zero = fn == Fn::add || fn == Fn::sub || fn == Fn::bit_or;
  const bool by_one =
      fn == Fn::mul || fn == Fn::div || fn == Fn::pow || (fn == Fn::bit_and && root.dtype() == DType::boolean);
  if (!by_zero && !by_one) return Outcome::no_match;
  const WithConstant match = with_constant(root, fn);
  if (!match || !is_number(match.constant, by_one ? 1 : 0)) return Outcome::no_match;
  return replace_broadcasting(rewriter, root, match.operand);
}

// -(-x), not not x  =>  x
Outcome drop_double_negation(Rewriter& rewriter, Value root) {
  for (const Fn fn : {Fn::neg, Fn::bit_not}) {
    if (is_map(root, fn) && is_map(root.operand(0), fn)) return rewriter.replace(root, root.operand(0).operand(0));
  }
  return Outcome::no_match;
}

Outcome simplify_select(Rewriter& rewriter, Value root) {
  if (!is_map(root, Fn::select)) return Outcome::no_match;
  const Value condition = root.operand(0);
  if (const std::optional<Scalar> known = single_constant(condition)) {
    return replace_broadcasting(rewriter, root, root.operand(known->integer() != 0 ? 1 : 2));
  }
  if (!is_map(condition, Fn::bit_not)) return Outcome::no_match;
  return rewriter.replace(root, select(condition.operand(0), root.operand(2), root.operand(1)));
}

// x^2 => x * x     x^3 => x * x * x     1 / sqrt(x) => rsqrt(x)     max(x, 0) => relu(x)
Outcome use_cheaper_function(Rewriter& rewriter, Value root) {
  if (!root.as<Map>() || !is_ordinary_float(root.dtype())) return Outcome::no_match;
  if (const auto [x, exponent] = with_constant(root, Fn::pow); x) {
    if (is_number(exponent, 2)) return replace_broadcasting(rewriter, root, x * x);
    if (is_number(exponent, 3)) return replace_broadcasting(rewriter, root, x * x * x);
  }
  if (is_map(root, Fn::div) && is_number(root.operand(0), 1) && is_map(root.operand(1), Fn::sqrt)) {
    return replace_broadcasting(rewriter, root, map(Fn::rsqrt, root.operand(1).operand(0)));
  }
  if (const auto [x, low] = with_constant(root, Fn::max); x && is_number(low, 0)) {
    const Value reader = sole_reader(root);
    const bool is_clamp = is_map(x, Fn::min) || (reader && is_map(reader, Fn::min));
    if (!is_clamp) return replace_broadcasting(rewriter, root, map(Fn::relu, x));
  }
  return Outcome::no_match;
}

bool holds_every_value(DType wide, DType narrow) {
  if (narrow == DType::boolean) return wide != DType::f8e8m0;
  if (is_float(narrow)) return wide >= DType::f32 && wide >= narrow;
  if (is_float(wide)) return wide >= DType::f32 && bit_width(narrow) <= bit_width(wide) / 2;
  return is_integer(wide) && bit_width(wide) > bit_width(narrow) && (is_signed(wide) || !is_signed(narrow));
}

// A cast to the same type does nothing, and neither does a trip through a wider type and back.
Outcome drop_idle_cast(Rewriter& rewriter, Value root) {
  if (!root.as<Cast>()) return Outcome::no_match;
  const Value x = root.operand(0);
  if (x.dtype() == root.dtype()) return rewriter.replace(root, x);
  const bool may_saturate = is_float(root.dtype()) && !is_ordinary_float(root.dtype());
  if (!x.as<Cast>() || x.operand(0).dtype() != root.dtype() || may_saturate) return Outcome::no_match;
  return holds_every_value(x.dtype(), root.dtype()) ? rewriter.replace(root, x.operand(0)) : Outcome::no_match;
}

// A product over one column is an outer product, which fuses with its neighbours.
Outcome multiply_single_column(Rewriter& rewriter, Value root) {
  if (!root.as<MatMul>() || root.operand(0).dim(-1) != 1 || root.operand(1).dim(-2) != 1) return Outcome::no_match;
  return rewriter.replace(root, root.operand(0) * root.operand(1));
}

Outcome drop_unit_reduction(Rewriter& rewriter, Value root) {
  if (!root.as<Reduce>() || root.shape() != root.operand(0).shape()) return Outcome::no_match;
  return rewriter.replace(root, root.operand(0));
}

// A window that covers the whole image is a reduction, which has more to do in parallel.
Outcome reduce_whole_window(Rewriter& rewriter, Value root) {
  const Pool* pool = root.as<Pool>();
  if (!pool) return Outcome::no_match;
  const Value x = root.operand(0);
  const Window& window = pool->window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const bool padded = window.pad_before[axis] != 0 || window.pad_after[axis] != 0;
    if (padded || x.dim(axis + 1) != pool->taps[axis]) return Outcome::no_match;
  }
  return rewriter.replace(root, reduce(pool->reduction, x, axes_between(1, x.rank() - 1)));
}

constexpr Rule kRules[] = {
    {"drop_neutral_operand", drop_neutral_operand},
    {"drop_double_negation", drop_double_negation},
    {"simplify_select", simplify_select},
    {"use_cheaper_function", use_cheaper_function},
    {"drop_idle_cast", drop_idle_cast},
    {"multiply_single_column", multiply_single_column},
    {"drop_unit_reduction", drop_unit_reduction},
    {"reduce_whole_window", reduce_whole_window},
};

}  // namespace

Rules simplify_arithmetic() { return kRules; }

}  // namespace cutaway::passes
