#include "backends/cuda/kernels/attention_problem.h"

#include <algorithm>

#include "backends/cuda/kernels/tactics.h"
#include "ops/composite.h"

namespace cutaway::cuda {
namespace {

bool suits(const Attention& attention, const Types& operands, const Target& target) {
  if (target.architecture < 80 || !is_half(operands[0].dtype) || attention.scale <= 0) return false;
  const bool all_fit = std::ranges::all_of(operands, [](const Type& type) {
    return is_static(type.shape) && type.count().value() > 0 && type.count().value() < 1 << 28 &&
           (is_half(type.dtype) || type.dtype == DType::f32);
  });
  if (!all_fit || operands[1].dtype != operands[0].dtype || operands[2].dtype != operands[0].dtype) return false;
  return std::ranges::all_of(Ints{operands[0].dim(3).value(), operands[2].dim(3).value()},
                             [](int64_t depth) { return depth % 8 == 0 && depth <= 128; });
}

// As [batch, heads, queries, keys], with 0 where it broadcasts.
Ints mask_pitches(const View& mask) {
  Ints pitches(4 - mask.sizes.size(), 0);
  for (size_t axis = 0; axis < mask.sizes.size(); ++axis)
    pitches.push_back(mask.sizes[axis] == 1 ? 0 : mask.strides[axis]);
  return pitches;
}

void define_operand(SourceText& text, std::string_view name, const View& view, const Ints& pitches) {
  text.add(formatted("struct {} {{", name))
      .alias("Type", view.dtype)
      .add(formatted(
          "static constexpr int kBuffer = {}, kOffset = {}, kBatchPitch = {}, kHeadPitch = {}, kRowPitch = {}, "
          "kColumnPitch = {}, kPeriod = {};\n}};",
          view.buffer, view.offset, pitches[0], pitches[1], pitches[2], pitches[3], view.period));
}

}  // namespace

bool has_handwritten_attention(const Node& attention, const Target& target) {
  Types operands;
  for (const Value operand : attention.operands()) operands.push_back(operand.type());
  return suits(*attention.op().as<Attention>(), operands, target);
}

std::optional<AttentionProblem> as_attention(const Group& group, const Target& target) {
  const Attention* attention = group.anchor ? group.anchor->as<Attention>() : nullptr;
  if (attention == nullptr || !suits(*attention, group.operand_types, target)) return {};
  const DType dtype = group.operand_types[0].dtype;
  if (group.outputs[0].dtype() != dtype) return {};
  if (!std::all_of(group.operands.begin(), group.operands.begin() + 3,
                   [&](const View& view) { return has_vectors(view, dtype); })) {
    return {};
  }
  const Ints& queries = group.operands[0].sizes;
  const Ints& values = group.operands[2].sizes;
  return AttentionProblem{&group, queries[0], queries[1], queries[2], queries[3], values[1], values[3]};
}

SourceText AttentionProblem::define(int64_t query_warps, int64_t slabs) const {
  const Attention& attention = *group->anchor->as<Attention>();
  SourceText text(*group);
  for (const auto& [position, name] : {std::pair{0, "Queries"}, {1, "Keys"}, {2, "Values"}}) {
    const View& view = group->operands[position];
    define_operand(text, name, view, {view.strides[0], view.strides[2], view.strides[1], 1});
  }
  const bool has_mask = group->operands.size() > 3;
  const View mask = has_mask ? group->operands[3] : View{};
  const Ints pitches = mask_pitches(mask);
  define_operand(text, "Mask", mask, pitches);
  const bool is_paired = pitches[3] == 1 && (mask.offset | pitches[0] | pitches[1] | pitches[2] | keys) % 2 == 0;

  text.alias("T", group->operand_types[0].dtype)
      .add(formatted("constexpr float kScale = {};", attention.scale))
      .define({{"kBatch", batch}, {"kQueries", queries}, {"kKeys", keys}, {"kHeads", heads}})
      .define({{"kHeadsPerKey", heads / group->operands[1].sizes[2]}, {"kDepth", depth}, {"kValueDepth", value_depth}})
      .define({{"kHasMask", has_mask}, {"kMaskIsPaired", is_paired}, {"kIsCausal", attention.causal}})
      .define({{"kZeroesMaskedRows", attention.zero_masked_rows}, {"kOutputBuffer", std::ssize(group->inputs)}})
      .define({{"kQueryWarps", query_warps}, {"kSlabs", slabs}})
      .include({"attention_softmax.cuh"});
  return text;
}

}  // namespace cutaway::cuda
