#include <algorithm>

#include "tensorrt/rules/restriction.h"

namespace cutaway::tensorrt {
namespace {

constexpr std::string_view kCastToFloat = "cast the operand to float32 before the node, and the result back after it";
constexpr std::string_view kCastToInteger = "cast the operand to int32 before the node, and the result back after it";
constexpr std::string_view kFixShapes = "export the model with a fixed size on these axes";

template <int kPosition>
Objection no_integers(const Site& s) {
  return object_if(s.has_integers(kPosition), kPosition, "takes no integers as input {} of {}", kPosition,
                   s.node.op_type);
}

template <int kPosition>
Objection no_booleans(const Site& s) {
  return object_if(s.has_dtype(kPosition, DType::boolean), kPosition, "takes no booleans as input {} of {}", kPosition,
                   s.node.op_type);
}

template <int kLeast, int kMost>
Objection needs_rank(const Site& s) {
  const std::string ranks = kLeast == kMost ? std::to_string(kLeast) : formatted("{} to {}", kLeast, kMost);
  return object_if(s.has_rank_outside(0, kLeast, kMost), 0, "takes {} only of rank {}, but this has rank {}",
                   s.node.op_type, ranks, s.type(0) ? s.type(0)->rank() : 0);
}

Objection needs_static_shape(const Site& s) {
  return object_if(s.is_dynamic(0), 0, "takes {} only of a static shape", s.node.op_type);
}

template <int kPosition>
Objection needs_value_when_built(const Site& s) {
  return object_if(s.is_at_run_time(kPosition), kPosition, "needs to know input {} of {} when it builds the engine",
                   kPosition, s.node.op_type);
}

// Compares the declared outputs of an If's branches, or the inferred ones where the import reached them.
template <bool kWholeShape>
Objection branches_differ(const Site& s) {
  const OnnxAttribute* first = s.node.attribute("then_branch");
  const OnnxAttribute* second = s.node.attribute("else_branch");
  if (!first || !second || !first->graph || !second->graph) return {};
  for (size_t i = 0; i < std::min(first->graph->outputs.size(), second->graph->outputs.size()); ++i) {
    const std::string& name = first->graph->outputs[i].name;
    if (name == second->graph->outputs[i].name) {
      return object_if(!kWholeShape, kNoOperand,
                       "needs the outputs of an If's branches to differ in name, but both are `{}`", name);
    }
    const Type* a = s.network.type(name);
    const Type* b = s.network.type(second->graph->outputs[i].name);
    if (!a || !b || !provably_differ(*a, *b) || kWholeShape != (a->rank() == b->rank())) continue;
    return {formatted("needs one {} from both branches of an If, but they give {} and {}",
                      kWholeShape ? "shape" : "rank", *a, *b)};
  }
  return {};
}

Objection carried_shape_changes(const Site& s) {
  const OnnxAttribute* body = s.node.attribute("body");
  for (int position = 2; body && body->graph && position < s.count(); ++position) {
    const std::vector<OnnxValue>& outputs = body->graph->outputs;
    const Type* next = position - 1 < std::ssize(outputs) ? s.network.type(outputs[position - 1].name) : nullptr;
    if (!next || !s.type(position) || next->shape == s.type(position)->shape) continue;
    return {formatted("needs a Loop to keep the shapes that it carries, but {} becomes {}", *s.type(position), *next),
            position};
  }
  return {};
}

Objection too_many_axes(const Site& s) {
  return object_if(s.result() && s.result()->rank() > 8, kNoOperand,
                   "takes tensors of at most 8 axes, but this gives {}", s.result() ? s.result()->rank() : 0);
}

Objection attention_extras(const Site& s) {
  for (int position = 0; position < s.count(); ++position) {
    if (position < 4 && s.has_rank_outside(position, 4, 4))
      return {"needs the operands of Attention to have rank 4", position};
    if (position >= 4 && s.has(position)) return {"takes no past keys, past values or lengths in Attention", position};
  }
  const OnnxAttribute* cap = s.node.attribute("softcap");
  const bool has_extras =
      s.has_output(1) || s.has_output(2) || s.has_output(3) || (cap && std::ranges::count(cap->reals, 0) == 0);
  return object_if(has_extras, kNoOperand, "takes Attention only without `softcap`, and with one output");
}

constexpr std::string_view kActivations =
    "Sigmoid Tanh LeakyRelu Elu Selu Celu Softplus Softsign HardSigmoid ThresholdedRelu Relu";

// clang-format off
constexpr Restriction kRestrictions[] = {
    {"*", {5, 1}, kNever, too_many_axes, "merge neighbouring axes with a Reshape", kHeader},

    {kActivations, {8, 0}, {8, 5}, no_integers<0>, kCastToFloat, kImporters},
    {"ArgMax ArgMin TopK", {8, 0}, {8, 6}, no_integers<0>, kCastToFloat, kImporters},
    {"Gemm MatMul PRelu LpNormalization", {8, 0}, kNever, no_integers<0>, kCastToFloat, kImporters},
    {"Resize", {8, 0}, {8, 5}, no_integers<0>, kCastToFloat, kImporters},
    {"Pow", {8, 0}, {10, 12}, no_integers<0>, kCastToFloat, kChangelog},
    {"Pow", {8, 0}, {10, 8}, no_integers<1>, "make the exponent a float", kChangelog},
    {"Gather GatherElements GatherND", {8, 0}, {8, 5}, no_booleans<0>, kCastToInteger, kImporters},
    {"Where", {8, 0}, {8, 5}, no_booleans<1>, kCastToInteger, kImporters},
    {"DepthToSpace SpaceToDepth Resize", {8, 0}, kNever, no_booleans<0>, kCastToFloat, kImporters},
    {"Range", {8, 0}, {8, 5}, [](const Site& s) {
       return object_if(s.type(0) && !s.has_integers(0) && (s.is_computed(0) || s.is_computed(1) || s.is_computed(2)), 0,
                        "takes a Range of floats only from stored constants");
     }, "make a Range of integers, and cast it", kImporters},
    {"STFT", {10, 5}, kNever, [](const Site& s) {
       const bool is_complex = s.type(0) && s.type(0)->rank() == 3 && s.type(0)->dim(2) == 2;
       return object_if(is_complex || (s.type(0) && !s.has_dtype(0, DType::f32)), 0, "takes STFT only of real float32");
     }, "transform the real and the imaginary part apart, in float32", kOperatorDocs},

    {"TopK", {8, 0}, {8, 6}, needs_constant<1>, kFoldFirst, kImporters},
    {"Dropout", {8, 0}, kNever, needs_constant<2>, "export the model in evaluation mode", kImporters},
    {"Conv ConvTranspose", {8, 0}, {8, 5}, needs_constant<2>, kFoldFirst, kImporters},
    {"Conv ConvTranspose", {8, 0}, {8, 5}, [](const Site& s) {
       const OnnxNode* producer = s.network.producer(s.input(1));
       return producer && producer->op_type == "DequantizeLinear" ? Objection{} : needs_constant<1>(s);
     }, kFoldFirst, kOperatorDocs, false},
    {"CumSum", {8, 0}, {10, 8}, needs_constant<1>, kFoldFirst, kChangelog},
    {"CumSum", {10, 8}, kNever, needs_value_when_built<1>, "store the axis as a constant", kChangelog},
    {"OneHot", {8, 5}, kNever, needs_value_when_built<1>, "store the depth as a constant", kOperatorDocs},
    {"InstanceNormalization", {8, 0}, {8, 6}, needs_constants<1, 2>, kFoldFirst, kImporters},
    {"NonMaxSuppression", {8, 0}, {8, 5}, needs_constants<2, 4>, kFoldFirst, kImporters},
    {"Pad", {8, 0}, {10, 4}, needs_constant<3>, kFoldFirst, kChangelog},
    {"Reduce*", {8, 0}, kNever, needs_constant<1>, kFoldFirst, kImporters},
    {"Resize", {8, 0}, {8, 5}, [](const Site& s) {
       if (s.opset() < 11) return needs_constant<1>(s);
       return s.has(3) ? Objection{} : needs_constant<2>(s);
     }, "store the scales as a constant, or give sizes in their place", kImporters},
    {"Slice", {8, 0}, {10, 3}, needs_constant<3>, kFoldFirst, kChangelog},
    {"Squeeze Unsqueeze", {8, 0}, {10, 7}, needs_constant<1>, kFoldFirst, kChangelog},
    {"STFT", {10, 5}, kNever, needs_constants<1, 2>, kFoldFirst, kOperatorDocs},
    {"RandomNormalLike RandomUniformLike", {8, 0}, {10, 11}, [](const Site& s) {
       return object_if(s.is_stored(0), 0, "takes no constant as the input of {}", s.node.op_type);
     }, "use RandomNormal or RandomUniform with the constant's shape", kChangelog},

    {"AveragePool MaxPool LpPool ConvTranspose", {8, 0}, kNever, needs_rank<3, 5>, "merge spatial axes with a Reshape", kImporters},
    {"DeformConv", {10, 3}, kNever, needs_rank<3, 4>, "load a plugin for it", kImporters},
    {"EyeLike", {8, 0}, kNever, needs_static_shape, kFixShapes, kImporters},
    {"GridSample", {8, 5}, kNever, needs_rank<4, 4>, "sample each slice in two dimensions, or load a plugin", kHeader},
    {"InstanceNormalization", {8, 0}, {8, 6}, needs_rank<3, 5>, "merge spatial axes with a Reshape", kImporters},
    {"ReverseSequence", {8, 0}, {8, 6}, needs_static_shape, kFixShapes, kImporters},
    {"Trilu", {8, 5}, {8, 6}, needs_rank<2, 3>, "merge the leading axes with a Reshape", kImporters},
    {"TensorScatter", {10, 15}, kNever, [](const Site& s) {
       return object_if(s.has_rank_outside(0, 4, 4) || (s.type(0) && s.axis(-2) != 2), 0, "takes TensorScatter only on axis -2 of rank 4");
     }, "keep the cache as [batch, heads, length, depth]", kOperatorDocs},
    {"Hardmax", {10, 3}, kNever, [](const Site& s) {
       const int64_t axis = s.axis(s.opset() < 13 ? 1 : -1);
       return object_if(s.result() && s.type(0) && !s.type(0)->dim(axis).is_constant(), 0, "needs the axis of a Hardmax to have a fixed size");
     }, kFixShapes, kOperatorDocs},
    {"Squeeze", {8, 0}, kNever, [](const Site& s) {
       return object_if(!s.has(1) && !s.node.attribute("axes") && s.is_dynamic(0), 0, "takes a Squeeze without `axes` only of a static shape");
     }, "name the axes to squeeze", kImporters},
    {"Attention", {10, 14}, kNever, attention_extras, "export with opset 22 or lower, which spells attention out", kOperatorDocs},

    {"If", {8, 0}, kNever, branches_differ<false>,
     "fix the input shapes and fold the If away; in PyTorch, `x.squeeze(d)` makes one, and `x.select(d, 0)` does not", kImporters},
    {"If", {8, 0}, {10, 3}, branches_differ<true>, "pad the results to one shape, or fix the input shapes and fold the If away", kImporters},
    {"Loop", {8, 0}, kNever, carried_shape_changes, "carry a buffer of the final size, or use a scan output", kOperatorDocs},
};
// clang-format on

}  // namespace

std::span<const Restriction> operand_restrictions() { return kRestrictions; }

}  // namespace cutaway::tensorrt
