#include <algorithm>

#include "backends/cuda/kernels/blueprint.h"
#include "backends/cuda/kernels/shortlist.h"
#include "backends/cuda/kernels/tactics.h"
#include "ops/composite.h"

namespace cutaway::cuda {
namespace {

// How attention.cuh divides the queries of one head.
struct QueryTiling {
  int64_t warps = 4;
  int64_t slabs = 1;  // Of 16 queries, for each warp.
  int64_t stages = 2;

  int64_t queries() const { return warps * slabs * 16; }
};

struct Sizes {
  int64_t batch, queries, heads, depth, keys, key_heads, value_depth;

  explicit Sizes(const Types& operands)
      : batch(operands[0].dim(0).value()),
        queries(operands[0].dim(1).value()),
        heads(operands[0].dim(2).value()),
        depth(operands[0].dim(3).value()),
        keys(operands[1].dim(1).value()),
        key_heads(operands[1].dim(2).value()),
        value_depth(operands[2].dim(3).value()) {}

  int64_t blocks(const QueryTiling& tiling) const { return batch * heads * divide_up(queries, tiling.queries()); }
  int64_t shared_bytes(const QueryTiling& tiling) const {
    return (tiling.queries() + tiling.stages * 128) * (round_up(std::max(depth, value_depth), 16) + 8) * 2;
  }
};

bool suits(const Attention& attention, const Types& operands, const Target& target) {
  if (target.architecture < 80 || !is_half(operands[0].dtype) || attention.scale <= 0) return false;
  const bool all_fit = std::ranges::all_of(operands, [](const Type& type) {
    return is_static(type.shape) && type.count().value() > 0 && type.count().value() < 1 << 28 &&
           (is_half(type.dtype) || type.dtype == DType::f32);
  });
  if (!all_fit || operands[1].dtype != operands[0].dtype || operands[2].dtype != operands[0].dtype) return false;
  const Sizes sizes(operands);
  return sizes.depth % 8 == 0 && sizes.value_depth % 8 == 0 && std::max(sizes.depth, sizes.value_depth) <= 128;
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
          "kColumnPitch = {};\n}};",
          view.buffer, view.offset, pitches[0], pitches[1], pitches[2], pitches[3]));
}

KernelSource source_of(const Group& group, const QueryTiling& tiling) {
  const Attention& attention = *group.anchor->as<Attention>();
  const Sizes sizes(group.operand_types);
  SourceText text(group);
  for (const auto& [position, name] : {std::pair{0, "Queries"}, {1, "Keys"}, {2, "Values"}}) {
    const View& view = group.operands[position];
    define_operand(text, name, view, {view.strides[0], view.strides[2], view.strides[1], 1});
  }
  const bool has_mask = group.operands.size() > 3;
  const View mask = has_mask ? group.operands[3] : View{};
  const Ints pitches = mask_pitches(mask);
  define_operand(text, "Mask", mask, pitches);
  const bool is_paired = pitches[3] == 1 && (mask.offset | pitches[0] | pitches[1] | pitches[2] | sizes.keys) % 2 == 0;

  text.alias("T", group.operand_types[0].dtype)
      .add(formatted("constexpr float kScale = {};", attention.scale))
      .define({{"kQueries", sizes.queries}, {"kKeys", sizes.keys}, {"kHeads", sizes.heads}})
      .define({{"kHeadsPerKey", sizes.heads / sizes.key_heads},
               {"kDepth", sizes.depth},
               {"kValueDepth", sizes.value_depth}})
      .define({{"kHasMask", has_mask}, {"kMaskIsPaired", is_paired}, {"kIsCausal", attention.causal}})
      .define({{"kZeroesMaskedRows", attention.zero_masked_rows}, {"kOutputBuffer", std::ssize(group.inputs)}})
      .define({{"kThreads", 32 * tiling.warps}, {"kSlabs", tiling.slabs}, {"kStages", tiling.stages}})
      .define({{"kSharedBytes", sizes.shared_bytes(tiling)}})
      .include({"attention.cuh"});
  return {.text = text.text(),
          .entry = "attention",
          .grid = {static_cast<uint32_t>(sizes.blocks(tiling)), 1, 1},
          .threads = static_cast<uint32_t>(32 * tiling.warps),
          .shared_bytes = static_cast<size_t>(sizes.shared_bytes(tiling))};
}

// A warp needs about 900 cycles for 16 queries by 64 keys on its own, and a block 350 to copy those keys.
int64_t estimate_cycles(const QueryTiling& tiling, const Sizes& sizes, const Target& target) {
  const int64_t rounds = divide_up(sizes.blocks(tiling), target.multiprocessors);
  const int64_t arithmetic =
      divide_up(rounds * tiling.warps, 4) * (tiling.slabs == 1 ? 650 : 1100) + 250 * tiling.slabs;
  const int64_t copying = rounds * 350 + 500 / tiling.warps;
  return 2000 + divide_up(sizes.keys, 64) * (arithmetic + copying / 2);
}

}  // namespace

bool has_handwritten_attention(const Node& attention, const Target& target) {
  Types operands;
  for (const Value operand : attention.operands()) operands.push_back(operand.type());
  return suits(*attention.op().as<Attention>(), operands, target);
}

std::vector<Blueprint> attentions(const Group& group, const Target& target) {
  const Attention* attention = group.anchor ? group.anchor->as<Attention>() : nullptr;
  if (attention == nullptr || !suits(*attention, group.operand_types, target)) return {};
  const DType dtype = group.operand_types[0].dtype;
  if (group.outputs[0].dtype() != dtype) return {};
  if (!std::all_of(group.operands.begin(), group.operands.begin() + 3,
                   [&](const View& view) { return has_vectors(view, dtype); })) {
    return {};
  }

  const Sizes sizes(group.operand_types);
  std::vector<Estimate<QueryTiling>> estimates;
  for (const int64_t slabs : {1, 2}) {
    if (slabs == 2 && sizes.depth + sizes.value_depth > 128) break;
    for (int64_t warps = 1; warps <= 8 && (warps - 1) * slabs * 16 < sizes.queries; ++warps) {
      QueryTiling tiling{warps, slabs, std::min<int64_t>(divide_up(sizes.keys, 64), 4)};
      // With one block on a multiprocessor, latency rules, and all keys are asked for at once.
      const bool is_crowded = sizes.blocks(tiling) > target.multiprocessors;
      if (is_crowded || sizes.shared_bytes(tiling) > static_cast<int64_t>(target.shared_bytes) / 2) {
        tiling.stages = std::min<int64_t>(tiling.stages, 2);
      }
      if (sizes.shared_bytes(tiling) > static_cast<int64_t>(target.shared_bytes)) break;
      estimates.push_back({tiling, estimate_cycles(tiling, sizes, target), static_cast<int>(slabs)});
    }
  }
  std::vector<Blueprint> found;
  for (const QueryTiling& tiling : shortlist(std::move(estimates), {7, 4, 60})) {
    found.push_back({formatted("attention {} warps of {}", tiling.warps, 16 * tiling.slabs),
                     [&group, tiling] { return source_of(group, tiling); },
                     {},
                     std::nullopt});
  }
  return found;
}

}  // namespace cutaway::cuda
