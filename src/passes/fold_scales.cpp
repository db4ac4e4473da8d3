#include <cmath>

#include "passes/match.h"
#include "passes/rules.h"

// Constant scales and shifts go into the weights before them. Batch normalisation is one of each.
namespace cutaway::passes {
namespace {

// Below this, scaled weights would underflow if they are later stored in half precision.
constexpr double kSmallestScale = 1e-3;

bool is_wide_float(Value x) { return x.dtype() == DType::f32 || x.dtype() == DType::f64; }

struct Affine {
  Value operand;
  Value scale;  // Exactly one of these two is set.
  Value shift;
};

// x * c, x / c, x + c or x - c, as a scale or a shift.
Affine as_affine(Value root) {
  if (const auto [x, c] = with_constant(root, Fn::mul); x) return {x, c, {}};
  if (const auto [x, c] = with_constant(root, Fn::add); x) return {x, {}, c};
  if (const auto [x, c] = with_constant(root, Fn::div); x) return {x, 1.0 / c, {}};
  if (const auto [x, c] = with_constant(root, Fn::sub); x) return {x, {}, -c};
  return {};
}

Value constant_operand(Value root) { return root.operand(constant_of(root.operand(1)) ? 1 : 0); }

bool is_safe_scale(Value root) {
  const Tensor& tensor = *constant_of(constant_operand(root));
  if (!std::isfinite(largest_magnitude(tensor))) return false;
  double largest = 0;
  for (const double value : tensor.to_reals()) {
    largest = std::max(largest, std::abs(is_map(root, Fn::div) ? 1 / value : value));
  }
  // What is lost of a tiny branch is lost in the sum with its residual anyway.
  const Value reader = sole_reader(root);
  const bool joins_residual = reader && is_map(reader, Fn::add) && !with_constant(reader, Fn::add);
  return std::isfinite(largest) && (largest >= kSmallestScale || joins_residual);
}

// (x w + b) * s  =>  x (w s) + b s          (x w + b) + t  =>  x w + (b + t)
Outcome fold_into_product(Rewriter& rewriter, Value root) {
  if (!root.as<Map>() || !is_wide_float(root)) return Outcome::no_match;
  const auto [y, scale, shift] = as_affine(root);
  if (!y) return Outcome::no_match;
  const WithConstant biased = with_constant(y, Fn::add);
  const Value product = biased ? biased.operand : y;
  if (!has_constant_weights(product) || (biased && !is_per_channel(biased.constant, product))) return Outcome::no_match;
  const Size& channels = product.dim(-1);

  if (shift) {
    if (!is_per_channel(shift, product) || (biased && y.use_count() > 1)) return Outcome::no_match;
    if (!biased) return is_map(root, Fn::sub) ? rewriter.replace(root, product + shift) : Outcome::no_match;
    return rewriter.replace(root, product + (biased.constant + shift));
  }
  if (!is_per_channel(scale, product)) return rewriter.missed("{} is not one scale for each channel", scale.type());
  if (y.use_count() > 1 || product.use_count() > 1) return rewriter.missed("the unscaled result has another reader");
  if (!is_safe_scale(root)) return rewriter.missed("the scale is too small for half-precision weights, or not finite");

  const Value weights = product.operand(1);
  Shape along_outputs(weights.rank(), 1);
  along_outputs[product.as<MatMul>() ? 1 : 0] = channels;
  const Value scaled =
      reapplied(product, {product.operand(0), weights * reshape(as_vector(scale, channels), along_outputs)});
  return rewriter.replace(root, biased ? scaled + biased.constant * scale : scaled);
}

// norm(x, g, b) * s  =>  norm(x, g s, b s)          norm(x, g, b) + t  =>  norm(x, g, b + t)
Outcome fold_into_norm(Rewriter& rewriter, Value root) {
  if (!root.as<Map>() || !is_ordinary_float(root.dtype())) return Outcome::no_match;
  const auto [norm, scale, shift] = as_affine(root);
  if (!norm || !(norm.as<LayerNorm>() || norm.as<GroupNorm>() || (norm.as<RmsNorm>() && scale)))
    return Outcome::no_match;
  const int axis = norm.as<LayerNorm>() ? norm.as<LayerNorm>()->axis
                   : norm.as<RmsNorm>() ? norm.as<RmsNorm>()->axis
                                        : norm.rank() - 1;
  const Value term = scale ? scale : shift;
  if (norm.use_count() > 1 || !varies_only_from(term, norm, axis) ||
      !std::isfinite(largest_magnitude(*constant_of(constant_operand(root))))) {
    return Outcome::no_match;
  }
  Values operands = norm.node().operands();
  for (size_t position = scale ? 1 : 2; position < operands.size(); ++position) {
    Value& parameter = operands[position];
    if (!constant_of(parameter)) return Outcome::no_match;
    const Value own = cast(with_rank(term, norm.rank() - axis), parameter.dtype());
    parameter = scale ? parameter * own : parameter + own;
  }
  return rewriter.replace(root, reapplied(norm, operands));
}

// Kernels read a norm's scale and bias as dense arrays, which simplification may have shrunk to one number.
Outcome spell_out_norm_parameters(Rewriter& rewriter, Value root) {
  if (!root.as<LayerNorm>() && !root.as<RmsNorm>() && !root.as<GroupNorm>()) return Outcome::no_match;
  if (!root.dim(-1).is_constant() || root.dim(-1) == 1 || is_bare_norm(root)) return Outcome::no_match;
  Values operands = root.node().operands();
  for (Value& parameter : std::span(operands).subspan(1)) {
    if (real_constant(beneath_broadcast(parameter))) parameter = as_vector(beneath_broadcast(parameter), root.dim(-1));
  }
  return operands == root.node().operands() ? Outcome::no_match : rewriter.replace(root, reapplied(root, operands));
}

constexpr Rule kRules[] = {
    {"fold_scale_into_product", fold_into_product},
    {"fold_scale_into_norm", fold_into_norm},
    {"spell_out_norm_parameters", spell_out_norm_parameters},
};

}  // namespace

Rules fold_scales() { return kRules; }

}  // namespace cutaway::passes
