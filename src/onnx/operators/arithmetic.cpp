// Element-wise arithmetic, comparisons and conversions.
#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

template <Fn fn>
Value unary(Call& n) {
  return map(fn, n[0]);
}

template <Fn fn>
Value binary(Call& n) {
  return map(fn, n[0], n[1]);
}

template <Fn fn>
Value variadic(Call& n) {
  Value result = n[0];
  for (int position = 1; position < n.count(); ++position) result = map(fn, result, n[position]);
  return result;
}

Value power(Call& n) {
  const DType base = n[0].dtype();
  if (is_float(base) || !is_float(n[1].dtype())) {
    const std::optional<Scalar> exponent = single_constant(n[1]);
    // A constant is converted here, so that the passes find it beside the node.
    return map(Fn::pow, n[0], exponent ? constant(n.graph(), constant_of(n[1])->converted(base)) : cast(n[1], base));
  }
  return cast(map(Fn::pow, cast(n[0], DType::f64), cast(n[1], DType::f64)), base);
}

Value remainder_of(Call& n) {
  if (n.flag("fmod") || !is_float(n[0].dtype())) return map(n.flag("fmod") ? Fn::rem : Fn::mod, n[0], n[1]);
  throw Error(codes::invalid_attribute, "Mod on {} needs `fmod` to be 1", long_name(n[0].dtype()))
      .label(n.label(0))
      .help("set `fmod` to 1, for the sign of the dividend; for that of the divisor, write x - Floor(x / y) * y");
}

Value is_infinite(Call& n) {
  const Value x = at_least_f32(n[0]);
  if (n.flag("detect_positive") && n.flag("detect_negative")) return equal(map(Fn::abs, x), kInfinity);
  if (n.flag("detect_positive") || n.flag("detect_negative")) {
    return equal(x, n.flag("detect_positive") ? kInfinity : -kInfinity);
  }
  return filled(n.graph(), {DType::boolean, x.shape()}, 0);
}

Value clip(Call& n) {
  const auto limit = [&](Value x, Fn fn, std::string_view name, int position) {
    if (n.has(name)) return map(fn, x, n.real(name));
    return n.has(position) ? map(fn, x, n.single(position)) : x;
  };
  return limit(limit(n[0], Fn::max, "min", 1), Fn::min, "max", 2);
}

Value convert(Call& n, DType to) {
  if (n[0].dtype() == to) return n[0];
  const Cast conversion{.to = to, .saturate = n.integer("saturate", 1) != 0};
  const std::string rounding = n.choice("round_mode", {"up", "down", "nearest"});
  if (to != DType::f8e8m0 || rounding == "up") return n.graph().emit(conversion, {n[0]});
  // That type is a bare power of two, and the core Cast rounds it upwards.
  const Value x = map(Fn::abs, cast(n[0], DType::f64));
  const Value above = cast(cast(x, to), DType::f64);
  return n.graph().emit(conversion, {select(less(x, above * (rounding == "down" ? 1 : 0.75)), above / 2, x)});
}

constexpr Operator kOperators[] = {
    {"Abs", unary<Fn::abs>},
    {"Acos", unary<Fn::acos>},
    {"Acosh", unary<Fn::acosh>},
    {"Add", binary<Fn::add>},
    {"And", binary<Fn::bit_and>},
    {"Asin", unary<Fn::asin>},
    {"Asinh", unary<Fn::asinh>},
    {"Atan", unary<Fn::atan>},
    {"Atanh", unary<Fn::atanh>},
    {"BitShift",
     [](Call& n) {
       return map(n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? Fn::shift_left : Fn::shift_right, n[0], n[1]);
     }},
    {"BitwiseAnd", binary<Fn::bit_and>},
    {"BitwiseNot", unary<Fn::bit_not>},
    {"BitwiseOr", binary<Fn::bit_or>},
    {"BitwiseXor", binary<Fn::bit_xor>},
    {"Cast", [](Call& n) { return convert(n, n.dtype("to")); }},
    {"CastLike", [](Call& n) { return convert(n, n[1].dtype()); }},
    {"Ceil", unary<Fn::ceil>},
    {"Clip", clip},
    {"Cos", unary<Fn::cos>},
    {"Cosh", unary<Fn::cosh>},
    {"Div", binary<Fn::div>},
    {"Equal", binary<Fn::equal>},
    {"Erf", unary<Fn::erf>},
    {"Exp", unary<Fn::exp>},
    {"Floor", unary<Fn::floor>},
    {"Greater", [](Call& n) { return less(n[1], n[0]); }},
    {"GreaterOrEqual", [](Call& n) { return less_equal(n[1], n[0]); }},
    {"IsInf", is_infinite},
    {"IsNaN", unary<Fn::is_nan>},
    {"Less", binary<Fn::less>},
    {"LessOrEqual", binary<Fn::less_equal>},
    {"Log", unary<Fn::log>},
    {"Max", variadic<Fn::max>},
    {"Mean", [](Call& n) { return variadic<Fn::add>(n) / n.count(); }},
    {"Min", variadic<Fn::min>},
    {"Mod", remainder_of},
    {"Mul", binary<Fn::mul>},
    {"Neg", unary<Fn::neg>},
    {"Not", unary<Fn::bit_not>},
    {"Or", binary<Fn::bit_or>},
    {"Pow", power},
    {"Reciprocal", [](Call& n) { return 1.0 / n[0]; }},
    {"Round", unary<Fn::round>},
    {"Sign", unary<Fn::sign>},
    {"Sin", unary<Fn::sin>},
    {"Sinh", unary<Fn::sinh>},
    {"Sqrt", unary<Fn::sqrt>},
    {"Sub", binary<Fn::sub>},
    {"Sum", variadic<Fn::add>},
    {"Tan", unary<Fn::tan>},
    {"Where", [](Call& n) { return select(n[0], n[1], n[2]); }},
    {"Xor", binary<Fn::bit_xor>},
};

}  // namespace

Family arithmetic_operators() { return kOperators; }

}  // namespace cutaway::importer
