#include <array>
#include <numbers>

#include "evaluate/operators.h"
#include "evaluate/scalar.h"
#include "evaluate/wide.h"

namespace cutaway::evaluation {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double gelu_tanh(double x) {
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

template <class T>
T with_sign_of_divisor(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

double real_function(Fn fn, double x, double y) {
  // clang-format off
  switch (fn) {
    case Fn::abs: return std::abs(x);
    case Fn::neg: return -x;
    case Fn::floor: return std::floor(x);
    case Fn::ceil: return std::ceil(x);
    case Fn::round: return std::nearbyint(x);
    case Fn::sqrt: return std::sqrt(x);
    case Fn::rsqrt: return 1 / std::sqrt(x);
    case Fn::exp: return std::exp(x);
    case Fn::log: return std::log(x);
    case Fn::erf: return std::erf(x);
    case Fn::tanh: return std::tanh(x);
    case Fn::sigmoid: return sigmoid(x);
    case Fn::softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case Fn::sin: return std::sin(x);
    case Fn::cos: return std::cos(x);
    case Fn::tan: return std::tan(x);
    case Fn::asin: return std::asin(x);
    case Fn::acos: return std::acos(x);
    case Fn::atan: return std::atan(x);
    case Fn::sinh: return std::sinh(x);
    case Fn::cosh: return std::cosh(x);
    case Fn::asinh: return std::asinh(x);
    case Fn::acosh: return std::acosh(x);
    case Fn::atanh: return std::atanh(x);
    case Fn::gelu: return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case Fn::gelu_tanh: return gelu_tanh(x);
    case Fn::silu: return x * sigmoid(x);
    case Fn::hard_swish: return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case Fn::pow: return std::pow(x, y);
    case Fn::div: return x / y;
    case Fn::mod: return with_sign_of_divisor(std::fmod(x, y), y);
    case Fn::rem: return std::fmod(x, y);
    default: throw_internal_error(formatted("{} is not defined on floats", fn));
  }
  // clang-format on
}

template <class T>
T integer_power(T base, T exponent) {
  if (exponent < 0) return base == 1 || base == T(-1) ? (exponent % 2 == 0 ? 1 : base) : 0;
  uint64_t result = 1;
  for (uint64_t factor = base; exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 == 1) result *= factor;
  }
  return result;
}

template <class T>
T integer_function(Fn fn, T x, T y, DType dtype) {
  const T negated = -static_cast<uint64_t>(x);
  const bool by_minus_one = std::is_signed_v<T> && y == T(-1);  // The processor traps on the lowest value / -1.
  const auto remainder = [&] { return y == 0 || by_minus_one ? 0 : x % y; };
  const bool shifts_out = static_cast<uint64_t>(y) >= static_cast<uint64_t>(bit_width(dtype));
  // clang-format off
  switch (fn) {
    case Fn::abs: return x < 0 ? negated : x;
    case Fn::neg: return negated;
    case Fn::floor: case Fn::ceil: case Fn::round: return x;
    case Fn::pow: return integer_power(x, y);
    case Fn::div: return y == 0 ? 0 : by_minus_one ? negated : x / y;
    case Fn::mod: return with_sign_of_divisor<T>(remainder(), y);
    case Fn::rem: return remainder();
    case Fn::bit_not: return dtype == DType::boolean ? x == 0 : ~x;
    case Fn::bit_and: return x & y;
    case Fn::bit_or: return x | y;
    case Fn::bit_xor: return x ^ y;
    case Fn::shift_left: return shifts_out ? 0 : static_cast<uint64_t>(x) << y;
    case Fn::shift_right: return shifts_out ? (x < 0 ? -1 : 0) : x >> y;
    default: return Scalar(real_function(fn, static_cast<double>(x), static_cast<double>(y))).integer();
  }
  // clang-format on
}

template <class T>
T apply(Fn fn, T x, T y, T z, DType dtype) {
  // clang-format off
  switch (fn) {
    case Fn::add: return combined(Reduction::sum, x, y);
    case Fn::sub: return Wrapping<T>(x) - Wrapping<T>(y);
    case Fn::mul: return combined(Reduction::product, x, y);
    case Fn::min: return combined(Reduction::min, x, y);
    case Fn::max: return combined(Reduction::max, x, y);
    case Fn::relu: return combined(Reduction::max, x, T{});
    case Fn::sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case Fn::select: return x != 0 ? y : z;
    case Fn::is_nan: return std::isnan(x);
    case Fn::equal: return x == y;
    case Fn::less: return x < y;
    case Fn::less_equal: return x <= y;
    default: break;
  }
  // clang-format on
  if constexpr (std::is_integral_v<T>) {
    return integer_function(fn, x, y, dtype);
  } else {
    return real_function(fn, x, y);
  }
}

template <class T>
void map_range(Fn fn, const Tensors& in, Tensor& result, int64_t begin, int64_t end) {
  constexpr int64_t kBlock = 256;
  const DType dtype = in.back().dtype();
  std::array<std::array<T, kBlock>, 3> blocks{};
  auto& [x, y, z] = blocks;
  for (int64_t first = begin; first < end; first += kBlock) {
    const int64_t count = std::min(kBlock, end - first);
    for (size_t i = 0; i < in.size(); ++i) {
      read(in[i], in[i].count() == 1 ? Run{0, count, 0} : Run{first, count}, blocks[i].data());
    }
    for (int64_t i = 0; i < count; ++i) x[i] = apply(fn, x[i], y[i], z[i], dtype);
    write(result, {first, count}, x.data());
  }
}

}  // namespace

Tensor compute(const Map& op, const Tensors& in, const Ints& shape) {
  Tensors spread;
  for (const Tensor& operand : in) spread.push_back(operand.count() == 1 ? operand : broadcast_to(operand, shape));
  Tensor result(gives_boolean(op.fn) ? DType::boolean : in.back().dtype(), shape);
  with_wide_type(in.back().dtype(), [&]<class T>(T /*zero*/) {
    for_ranges(result.count(), 1, [&](int64_t begin, int64_t end) { map_range<T>(op.fn, spread, result, begin, end); });
  });
  return result;
}

Tensor compute(const Cast& op, const Tensors& in, const Ints& /*shape*/) { return in[0].converted(op.to, op.saturate); }

}  // namespace cutaway::evaluation

cutaway::Scalar cutaway::evaluate(Fn fn, DType dtype, Scalar x, Scalar y) {
  if (is_float(dtype)) return evaluation::apply<double>(fn, x.real(), y.real(), 0, dtype);
  if (dtype != DType::u64) return evaluation::apply<int64_t>(fn, x.integer(), y.integer(), 0, dtype);
  return Scalar::from_unsigned(evaluation::apply<uint64_t>(fn, x.integer(), y.integer(), 0, dtype));
}
