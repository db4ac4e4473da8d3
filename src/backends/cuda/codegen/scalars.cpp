#include "backends/cuda/codegen/scalars.h"

#include <bit>
#include <cmath>

namespace cutaway::cuda {
namespace {

using Kind = Instruction::Kind;

std::string wrapped(DType dtype, const std::string& text) {
  const std::string typed = formatted("({})({})", held_type(dtype), text);
  return bit_width(dtype) < 8 ? formatted("fused::integer::wrapped<{}>({})", bit_width(dtype), typed) : typed;
}

// These patterns take the operands as {0}, {1} and {2}, and the function's name as {3}.
std::string_view pattern_for_any_type(Fn fn) {
  // clang-format off
  switch (fn) {
    case Fn::min: return "smaller({0}, {1})";
    case Fn::max: return "larger({0}, {1})";
    case Fn::sign: return "fused::sign({0})";
    case Fn::select: return "{0} ? {1} : {2}";
    case Fn::is_nan: return "{0} != {0}";
    case Fn::equal: return "{0} == {1}";
    case Fn::less: return "{0} < {1}";
    case Fn::less_equal: return "{0} <= {1}";
    default: return "";
  }
  // clang-format on
}

std::string_view pattern_for_floats(Fn fn, bool coarse) {
  // clang-format off
  switch (fn) {
    case Fn::add: return "{0} + {1}";
    case Fn::sub: return "{0} - {1}";
    case Fn::mul: return "{0} * {1}";
    case Fn::neg: return "-{0}";
    case Fn::abs: return "fabs({0})";
    case Fn::round: return "rint({0})";
    case Fn::pow: return "pow({0}, {1})";
    case Fn::rem: return "fmod({0}, {1})";
    case Fn::mod: return "fused::with_sign_of_divisor(fmod({0}, {1}), {1})";
    case Fn::div: return coarse ? "fused::quick::div({0}, {1})" : "{0} / {1}";
    case Fn::exp: case Fn::tanh: return coarse ? "fused::quick::{3}({0})" : "{3}({0})";
    case Fn::sigmoid: case Fn::silu: case Fn::gelu: case Fn::gelu_tanh:
      return coarse ? "fused::quick::{3}({0})" : "fused::{3}({0})";
    case Fn::softplus: case Fn::hard_swish: return "fused::{3}({0})";
    default: return "{3}({0})";
  }
  // clang-format on
}

// {4} is the width in bits. Empty for the functions that go through doubles.
std::string_view pattern_for_integers(Fn fn, DType dtype) {
  // clang-format off
  switch (fn) {
    case Fn::add: return "fused::integer::Bits({0}) + {1}";
    case Fn::sub: return "fused::integer::Bits({0}) - {1}";
    case Fn::mul: return "fused::integer::Bits({0}) * {1}";
    case Fn::neg: return "-fused::integer::Bits({0})";
    case Fn::floor: case Fn::ceil: case Fn::round: return "{0}";
    case Fn::abs: return "fused::integer::abs({0})";
    case Fn::div: case Fn::rem: case Fn::pow: return "fused::integer::{3}({0}, {1})";
    case Fn::mod: return "fused::with_sign_of_divisor(fused::integer::rem({0}, {1}), {1})";
    case Fn::shift_left: case Fn::shift_right: return "fused::integer::{3}<{4}>({0}, {1})";
    case Fn::bit_not: return dtype == DType::boolean ? "!{0}" : "~{0}";
    case Fn::bit_and: return "{0} & {1}";
    case Fn::bit_or: return "{0} | {1}";
    case Fn::bit_xor: return "{0} ^ {1}";
    default: return "";
  }
  // clang-format on
}

bool is_continuous(const Instruction& in) {
  const bool jumps =
      in.kind == Kind::map && ((in.fn >= Fn::sign && in.fn <= Fn::round) || in.fn == Fn::mod || in.fn == Fn::rem);
  return is_float(in.dtype) && !jumps;
}

}  // namespace

bool is_small_float(DType dtype) { return is_float(dtype) && byte_size(dtype) == 1; }

std::string_view stored_type(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  if (is_half(dtype)) return to_string(dtype);
  if (dtype == DType::f32) return "float";
  if (dtype == DType::f64) return "double";
  const bool has_sign = is_integer(dtype) && is_signed(dtype);
  if (byte_size(dtype) == 1) return has_sign ? "signed char" : "unsigned char";
  if (byte_size(dtype) == 2) return has_sign ? "short" : "unsigned short";
  if (byte_size(dtype) == 4) return has_sign ? "int" : "unsigned";
  return has_sign ? "long long" : "unsigned long long";
}

std::string_view held_type(DType dtype) {
  return is_float(dtype) && dtype != DType::f64 ? "float" : stored_type(dtype);
}

std::string literal_text(DType dtype, Scalar value) {
  if (!is_float(dtype)) return formatted("({}){}ull", held_type(dtype), static_cast<uint64_t>(value.integer()));
  const double real = value.real();
  if (!std::isfinite(real)) {
    return formatted("({})__uint_as_float({:#x})", held_type(dtype), std::bit_cast<uint32_t>(static_cast<float>(real)));
  }
  const std::string text = dtype == DType::f64 ? formatted("{:#}", real) : formatted("{:#}f", static_cast<float>(real));
  return std::signbit(real) ? "(" + text + ")" : text;
}

std::string map_text(Fn fn, DType dtype, const std::vector<std::string>& operands, bool coarse) {
  if (fn == Fn::relu) return map_text(Fn::max, dtype, {operands[0], literal_text(dtype, 0)}, coarse);
  const auto filled = [&](std::string_view pattern) {
    return formatted(pattern, operands[0], operands[operands.size() / 2], operands.back(), fn, bit_width(dtype));
  };
  if (const std::string_view pattern = pattern_for_any_type(fn); !pattern.empty()) return filled(pattern);
  if (is_float(dtype)) return filled(pattern_for_floats(fn, coarse && dtype != DType::f64));
  if (const auto pattern = pattern_for_integers(fn, dtype); !pattern.empty()) return wrapped(dtype, filled(pattern));
  return cast_text({dtype}, DType::f64, map_text(fn, DType::f64, {"(double)" + operands[0]}, false));
}

std::string cast_text(const Cast& cast, DType from, const std::string& operand) {
  const DType to = cast.to;
  if (to == DType::boolean) return operand + " != 0";
  if (is_integer(to))
    return wrapped(to, is_float(from) ? formatted("fused::integer::truncated({})", operand) : operand);
  if (is_small_float(to))
    return formatted("fused::{0}::decode(fused::{0}::encode({1}, {2}))", to, operand, cast.saturate);
  if (is_half(to) && !cast.soft) return formatted("widen(narrow<{}>((float){}))", to, operand);
  return held_type(to) == held_type(from) ? operand : formatted("({}){}", held_type(to), operand);
}

std::vector<bool> may_be_coarse(const Kernel& kernel) {
  std::vector<bool> coarse(kernel.body.size(), true);
  for (size_t id = kernel.body.size(); id-- > 0;) {
    const Instruction& in = kernel.body[id];
    const bool rounds = is_half(in.dtype) && in.kind == Kind::store;
    if (rounds || (in.kind != Kind::store && coarse[id] && is_continuous(in))) continue;
    for (const int argument : in.arguments) coarse[argument] = false;
  }
  return coarse;
}

}  // namespace cutaway::cuda
