#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "passes/match.h"
#include "passes/rules.h"

// GELU, SiLU and hard-swish are all x * gate(x). Exporters group the factors and the constants in every possible way,
// so the match is on the algebra: a product is flattened, and the gate's argument is read as a polynomial in x.
namespace cutaway::passes {
namespace {

constexpr int kDeepest = 8;
using Cubic = std::array<double, 4>;  // The coefficients of 1, x, x^2 and x^3.

std::optional<Cubic> multiplied(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] * b[j] == 0) continue;
      if (i + j >= result.size()) return {};
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

std::optional<Cubic> polynomial_in(Value x, Value y, int depth = kDeepest) {
  if (y == x) return Cubic{0, 1};
  if (const std::optional<double> number = real_constant(y)) return Cubic{*number};
  const bool is_sum = is_map(y, Fn::add) || is_map(y, Fn::sub);
  const bool is_quotient = is_map(y, Fn::div) && real_constant(y.operand(1));
  if (depth == 0 || !(is_sum || is_quotient || is_map(y, Fn::mul))) return {};
  std::optional<Cubic> a = polynomial_in(x, y.operand(0), depth - 1);
  const std::optional<Cubic> b = a ? polynomial_in(x, y.operand(1), depth - 1) : std::nullopt;
  if (!b) return {};
  if (!is_sum) return multiplied(*a, is_quotient ? Cubic{1 / b->front()} : *b);
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += is_map(y, Fn::add) ? (*b)[i] : -(*b)[i];
  return a;
}

// Equal up to the rounding of constants, in the model's type or in its author's source.
bool is_close(double actual, double expected, DType dtype) {
  const double tolerance = dtype == DType::bf16  ? 1e-2
                           : dtype == DType::f16 ? 2e-3
                           : dtype == DType::f32 ? 2e-6
                                                 : 1e-14;
  return std::abs(actual - expected) <= tolerance * std::abs(expected);
}

bool is_polynomial(Value x, Value y, const Cubic& expected) {
  const std::optional<Cubic> actual = polynomial_in(x, y);
  return actual && std::ranges::equal(*actual, expected, [&](double a, double e) { return is_close(a, e, x.dtype()); });
}

// The operand that remains when sums and products with numbers are taken off.
Value beneath_numbers(Value y) {
  for (const Fn fn : {Fn::add, Fn::sub, Fn::mul, Fn::div}) {
    const WithConstant match = with_constant(y, fn);
    if (match && real_constant(match.constant)) return match.operand;
  }
  return y;
}

// x * factor = gain * fn(x)
struct Gate {
  Fn fn;
  double gain;
};

std::optional<Gate> as_hard_gate(Value x, Value factor) {
  const bool top_last = is_map(factor, Fn::min);
  const WithConstant outer = with_constant(factor, top_last ? Fn::min : Fn::max);
  const WithConstant inner = outer ? with_constant(outer.operand, top_last ? Fn::max : Fn::min) : WithConstant{};
  if (!inner) return {};
  const std::optional<double> top = real_constant((top_last ? outer : inner).constant);
  if (!top || *top <= 0 || !is_number((top_last ? inner : outer).constant, 0)) return {};
  if (!is_polynomial(x, inner.operand, {*top / 2, *top / 6})) return {};
  return Gate{Fn::hard_swish, *top};
}

std::optional<Gate> as_gate(Value x, Value factor) {
  if (is_map(factor, Fn::sigmoid) && factor.operand(0) == x) return Gate{Fn::silu, 1};
  if (const std::optional<Gate> hard = as_hard_gate(x, factor)) return hard;

  const Value curve = beneath_numbers(beneath_numbers(factor));
  if (!is_map(curve, Fn::erf) && !is_map(curve, Fn::tanh)) return {};
  const std::optional<Cubic> outer = polynomial_in(curve, factor);
  if (!outer || (*outer)[0] != (*outer)[1]) return {};
  const double slope = std::sqrt(2 / std::numbers::pi);
  const bool exact = is_map(curve, Fn::erf);
  const Cubic argument = exact ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, slope, 0, 0.044715 * slope};
  if (!is_polynomial(x, curve.operand(0), argument)) return {};
  return Gate{exact ? Fn::gelu : Fn::gelu_tanh, 2 * (*outer)[0]};
}

struct Product {
  double coefficient = 1;
  Values factors;
};

bool is_multiplication(Value y) { return is_map(y, Fn::mul) || (is_map(y, Fn::div) && real_constant(y.operand(1))); }

void collect_factors(Value y, Product& product, int depth) {
  if (const std::optional<double> number = real_constant(y)) {
    product.coefficient *= *number;
  } else if (depth == kDeepest || !is_multiplication(y) || (depth > 0 && y.use_count() > 1)) {
    product.factors.push_back(y);
  } else if (is_map(y, Fn::div)) {
    product.coefficient /= *real_constant(y.operand(1));
    collect_factors(y.operand(0), product, depth + 1);
  } else {
    for (const Value operand : y.node().operands()) collect_factors(operand, product, depth + 1);
  }
}

Outcome recognise_gated_activation(Rewriter& rewriter, Value root) {
  if (!is_multiplication(root) || !is_ordinary_float(root.dtype())) return Outcome::no_match;
  // The constants may come last, so the match waits for the end of the product.
  const Value reader = sole_reader(root);
  if (reader && is_multiplication(reader) && beneath_numbers(reader) == root) return Outcome::no_match;
  Product product;
  collect_factors(root, product, 0);

  const Values& factors = product.factors;
  for (size_t input = 0; input < factors.size(); ++input) {
    for (size_t gating = 0; gating < factors.size(); ++gating) {
      const std::optional<Gate> gate = input == gating ? std::nullopt : as_gate(factors[input], factors[gating]);
      if (!gate) continue;
      Value result = map(gate->fn, factors[input]);
      for (size_t other = 0; other < factors.size(); ++other) {
        if (other != input && other != gating) result = result * factors[other];
      }
      const double gain = product.coefficient * gate->gain;
      return rewriter.replace(root, broadcast(is_close(gain, 1, root.dtype()) ? result : result * gain, root.shape()));
    }
  }
  return Outcome::no_match;
}

constexpr Rule kRules[] = {{"recognise_activation", recognise_gated_activation}};

}  // namespace

Rules recognise_activations() { return kRules; }

}  // namespace cutaway::passes
