// Fusions that ONNX Runtime's optimiser leaves in exported files. They are taken apart, for the passes to fuse anew.
#include "onnx/operators/formulas.h"
#include "onnx/operators/linear.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

Value plus(Value x, Value bias) { return bias ? x + bias : x; }

Value last_axis_norm(Call& n, Value x, Value scale, Value bias) {
  Operands(Values{x}).require_rank(0, 1, kAnyNumber);
  const LayerNorm norm{x.rank() - 1, n.real("epsilon", 1e-12)};
  return n.graph().emit(norm, {x, scale, bias ? bias : scalar(n.graph(), x.dtype(), 0)});
}

void refuse_statistics(const Call& n) {
  if (n.wants(1) || n.wants(2)) throw n.unsupported("the outputs for training");
}

Values skip_layer_norm(Call& n) {
  refuse_statistics(n);
  const Value sum = plus(n[0], n.get(4)) + n[1];
  return {last_axis_norm(n, sum, n[2], n.get(3)), {}, {}, sum};
}

Values skip_rms_norm(Call& n) {
  refuse_statistics(n);
  const Value sum = plus(n[0], n.get(3)) + n[1];
  return {n.graph().emit(RmsNorm{sum.rank() - 1, n.real("epsilon", 1e-12)}, {sum, n[2]}), {}, {}, sum};
}

Value rms_norm(Call& n) {
  refuse_statistics(n);
  const RmsNorm norm{n.axis(n.integer("axis", -1)), n.real("epsilon", 1e-5)};
  return cast(n.graph().emit(norm, {n[0], n[1]}), n[1].dtype());
}

// `real` gives the values of one of the node's tables or vectors, or of the rows of it that are passed.
template <class Real>
Values embed_and_norm(Call& n, Value positions, const Real& real) {
  const Value words = n.ranked(0, 2, 2);
  const auto rows = [&](int table, Value indices) { return real(table, gather(n[table], indices, 0)); };
  Value sum = rows(2, words) + rows(3, positions ? positions : positions_along(words, 1));
  if (n.has(1)) sum = sum + rows(4, n[1]);
  const Value lengths =
      n.has(7) ? squeeze(reduce(Reduction::sum, n[7], {1}), 1) : filled(n.graph(), {DType::i32, {words.dim(0)}}, 0);
  return {last_axis_norm(n, sum, real(5, n[5]), real(6, n[6])), lengths, sum};
}

Values embed_layer_norm(Call& n) {
  return embed_and_norm(n, n.get(8), [](int /*position*/, Value x) { return x; });
}

// The scales of inputs 2 to 6 begin at input 8, and their zero points at 13.
Values quantised_embed_layer_norm(Call& n) {
  return embed_and_norm(n, {}, [&](int position, Value x) {
    return (cast(x, DType::f32) - cast(n.single(position + 11), DType::f32)) * n.single(position + 6);
  });
}

Value fused_matmul(Call& n) {
  if (n.flag("transBatchA") || n.flag("transBatchB")) throw n.unsupported("a transposed batch");
  const auto operand = [&](int position, std::string_view flag) {
    const Value x = n[position];
    return n.flag(flag) && x.rank() > 1 ? move_axis(x, x.rank() - 1, x.rank() - 2) : x;
  };
  return numpy_matmul(operand(0, "transA"), operand(1, "transB")) * n.real("alpha", 1);
}

Value activated(Call& n, Value y, std::vector<double> parameters) {
  const std::string kind = n.choice("activation", {"", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Clip", "HardSigmoid"});
  parameters.resize(2);
  if (kind == "LeakyRelu") return select(less(y, 0), y * parameters[0], y);
  if (kind == "Clip") return clamp(y, parameters[0], parameters[1]);
  if (kind == "HardSigmoid") return clamp(y * parameters[0] + parameters[1], 0, 1);
  return kind.empty() ? y : map(kind == "Relu" ? Fn::relu : kind == "Tanh" ? Fn::tanh : Fn::sigmoid, y);
}

Value fused_convolution(Call& n) {
  return activated(n, plus(convolution(n, n[0], n[1], n.get(2)), n.get(3)), n.reals("activation_params"));
}

Value fused_gemm(Call& n) {
  const Value y = n.has(2) ? fused_matmul(n) + n[2] * n.real("beta", 1) : fused_matmul(n);
  const double usual_alpha = n.text("activation") == "HardSigmoid" ? 0.2 : 0.01;
  return activated(n, y, {n.real("activation_alpha", usual_alpha), n.real("activation_beta", 0.5)});
}

constexpr Operator kOperators[] = {
    {"SimplifiedLayerNormalization", rms_norm},
    {"com.microsoft:BiasGelu", [](Call& n) { return map(Fn::gelu, n[0] + n[1]); }},
    {"com.microsoft:EmbedLayerNormalization", embed_layer_norm},
    {"com.microsoft:FastGelu", [](Call& n) { return map(Fn::gelu_tanh, plus(n[0], n.get(1))); }},
    {"com.microsoft:FusedConv", fused_convolution},
    {"com.microsoft:FusedGemm", fused_gemm},
    {"com.microsoft:FusedMatMul", fused_matmul},
    {"com.microsoft:Gelu", [](Call& n) { return map(Fn::gelu, n[0]); }},
    {"com.microsoft:QEmbedLayerNormalization", quantised_embed_layer_norm},
    {"com.microsoft:QuickGelu", [](Call& n) { return n[0] * map(Fn::sigmoid, n[0] * n.real("alpha", 1.702)); }},
    {"com.microsoft:SkipLayerNormalization", skip_layer_norm},
    {"com.microsoft:SkipSimplifiedLayerNormalization", skip_rms_norm},
};

}  // namespace

Family fused_operators() { return kOperators; }

}  // namespace cutaway::importer
