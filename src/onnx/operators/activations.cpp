// Activation functions.
#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

Value elu(Value x, double alpha) { return select(less(x, 0), (map(Fn::exp, x) - 1) * alpha, x); }

Value leaky(Value x, const Term& slope) { return select(less(x, 0), x * slope, x); }

Value parametric_relu(Call& n) {
  Operands(n.operands()).require_broadcast(1, n[0].shape());
  return leaky(n[0], n[1]);
}

Value swish(Call& n) {
  const double alpha = n.real("alpha");
  return alpha == 1 ? map(Fn::silu, n[0]) : n[0] * map(Fn::sigmoid, n[0] * alpha);
}

Value shrink(Call& n) {
  const Value x = at_least_f32(n[0]);
  const double bias = n.real("bias");
  const double limit = n.real("lambd");
  return cast(select(less(x, -limit), x + bias, select(less(limit, x), x - bias, 0)), n[0].dtype());
}

Values dropout(Call& n) {
  const Value x = n[0];
  const bool is_training = n.has(2) && n.integer(2) != 0;
  if (!is_training)
    return {x, n.wants(1) ? filled(n.graph(), {n.opset() < 10 ? x.dtype() : DType::boolean, x.shape()}, 1) : Value()};
  const Value ratio = n.has(1) ? cast(n.single(1), DType::f32) : scalar(n.graph(), DType::f32, 0.5);
  Random noise{{DType::f32, x.shape()}};
  if (n.has("seed")) noise.seed = n.integer("seed");
  const Value kept = less_equal(ratio, n.graph().emit(noise));
  return {select(kept, x / cast(1.0 - ratio, x.dtype()), 0), kept};
}

Value scale_image(Call& n) {
  const Value y = n.ranked(0, 4, 4) * n.real("scale", 1);
  const std::vector<double> bias = n.reals("bias");
  if (bias.empty()) return y;
  return y + constant(n.graph(), Tensor::from_reals(y.dtype(), {std::ssize(bias), 1, 1}, bias));
}

constexpr Operator kOperators[] = {
    {"Celu", [](Call& n) { return select(less(n[0], 0), elu(n[0] / n.real("alpha"), n.real("alpha")), n[0]); }},
    {"Dropout", dropout},
    {"Elu", [](Call& n) { return elu(n[0], n.real("alpha")); }},
    {"Gelu",
     [](Call& n) { return map(n.choice("approximate", {"none", "tanh"}) == "tanh" ? Fn::gelu_tanh : Fn::gelu, n[0]); }},
    {"HardSigmoid", [](Call& n) { return clamp(n[0] * n.real("alpha") + n.real("beta"), 0, 1); }},
    {"HardSwish", [](Call& n) { return map(Fn::hard_swish, n[0]); }},
    {"LeakyRelu", [](Call& n) { return leaky(n[0], n.real("alpha")); }},
    {"Mish", [](Call& n) { return n[0] * map(Fn::tanh, map(Fn::softplus, n[0])); }},
    {"PRelu", parametric_relu},
    {"Relu", [](Call& n) { return map(Fn::relu, n[0]); }},
    {"Selu", [](Call& n) { return elu(n[0], n.real("alpha")) * n.real("gamma"); }},
    {"Shrink", shrink},
    {"Sigmoid", [](Call& n) { return map(Fn::sigmoid, n[0]); }},
    {"Softplus", [](Call& n) { return map(Fn::softplus, n[0]); }},
    {"Softsign", [](Call& n) { return n[0] / (map(Fn::abs, n[0]) + 1); }},
    {"Swish", swish},
    {"Tanh", [](Call& n) { return map(Fn::tanh, n[0]); }},
    {"ThresholdedRelu", [](Call& n) { return select(less(n.real("alpha"), n[0]), n[0], 0); }},

    // These were experimental, and left the standard with ONNX 1.5. Converters of that time wrote them.
    {"Affine", [](Call& n) { return n[0] * n.real("alpha", 1) + n.real("beta", 0); }},
    {"ImageScaler", scale_image},
    {"ParametricSoftplus", [](Call& n) { return map(Fn::softplus, n[0] * n.real("beta")) * n.real("alpha"); }},
    {"Scale", [](Call& n) { return n[0] * n.real("scale", 1); }},
    {"ScaledTanh", [](Call& n) { return map(Fn::tanh, n[0] * n.real("beta")) * n.real("alpha"); }},
};

}  // namespace

Family activation_operators() { return kOperators; }

}  // namespace cutaway::importer
