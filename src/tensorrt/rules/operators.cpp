#include "tensorrt/rules/operators.h"

#include <algorithm>

namespace cutaway::tensorrt {
namespace {

constexpr Support kOperators[] = {
#include "tensorrt/rules/operators.inc"
};
static_assert(std::ranges::is_sorted(kOperators, {}, &Support::name));

struct Substitute {
  std::string_view part;  // Of the operator's name. The first that matches counts.
  std::string_view remedy;
};

constexpr std::string_view kQuantiseAsQdq =
    "quantise the model statically, as QuantizeLinear and DequantizeLinear pairs";

constexpr Substitute kSubstitutes[] = {
    {"LayerNormalization", "export with opset 16 or lower, which spells the norm out"},
    {"GroupNormalization", "export with opset 17 or lower, which writes it as an InstanceNormalization"},
    {"RMSNormalization", "export with opset 22 or lower, which spells the norm out"},
    {"Attention", "export with opset 22 or lower, which spells attention out"},
    {"RotaryEmbedding", "export with opset 22 or lower, which spells the rotation out"},
    {"Gelu", "export with opset 19 or lower, which writes it with Erf"},
    {"HardSwish", "export with opset 13 or lower, which writes it as x * HardSigmoid(x)"},
    {"Swish", "write it as x * Sigmoid(x)"},
    {"Mish", "write it as x * Tanh(Softplus(x))"},
    {"CastLike", "use a Cast to the type that the second operand has"},
    {"Trilu", "store the triangular mask as a constant"},
    {"Window", "store the window as a constant"},
    {"AffineGrid", "store the base grid as a constant, and apply the transform with a MatMul"},
    {"Einsum", "write it with Transpose, Reshape and MatMul"},
    {"Resize", "export with opset 9, which writes it as an Upsample"},
    {"Xor", "write it as Not(Equal(a, b)) on integers"},
    {"Mod", "write it as a - Floor(a / b) * b"},
    {"Bitwise", "on booleans, use And, Or, Xor and Not; otherwise do this step outside the engine"},
    {"NonZero", "keep a mask of fixed size, and select with Where or TopK"},
    {"Compress", "keep a mask of fixed size, and select with Where or TopK"},
    {"QLinear", kQuantiseAsQdq},
    {"Integer", kQuantiseAsQdq},
    {"DynamicQuantize", kQuantiseAsQdq},
    {"ReverseSequence", "reverse the axis with a Gather"},
    {"Sequence", "use Split and Concat in place of lists of tensors"},
    {"Optional", "always pass the tensor, or export one model for each case"},
    {"Loss", "export the model without its loss"},
};

}  // namespace

const Support* find_support(std::string_view op_type) {
  const auto row = std::ranges::lower_bound(kOperators, op_type, {}, &Support::name);
  return row != std::end(kOperators) && row->name == op_type ? row : nullptr;
}

std::string_view substitute_for(std::string_view op_type) {
  for (const Substitute& row : kSubstitutes) {
    if (op_type.find(row.part) != std::string_view::npos) return row.remedy;
  }
  return "write it with operators that this release has, do this step outside the engine, or load a plugin for it";
}

}  // namespace cutaway::tensorrt
