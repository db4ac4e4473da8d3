#include "backends/cuda/kernels/depthwise_patch.h"
#include "backends/cuda/kernels/shortlist.h"
#include "backends/cuda/kernels/warp_operands.h"

namespace cutaway::cuda {
namespace {

constexpr int64_t kMostSteps = 6;  // A warp keeps the weights of all its steps in registers.

int64_t steps_of(const ProductPair& layers) { return warp_steps(layers.first, Loading::vectors); }

// How product_then_depthwise.cuh divides the second layer's result.
struct JointTiling {
  Patch patch;
  int64_t down = 1;  // A tile's size in pixels, a multiple of the patch's.
  int64_t across = 1;
  int64_t warps = 4;

  int64_t pixels(const ProductPair& layers) const { return layers.second.y.span(down) * layers.second.x.span(across); }
  int64_t patch_warps() const { return divide_up(down / patch.down * (across / patch.across), patch.lanes); }

  // Of 16 pixels, that a warp loads at one time.
  int64_t slabs(const ProductPair& layers) const {
    const int64_t most = std::min<int64_t>(3, kMostSteps / steps_of(layers));
    const int64_t each = divide_up(pixels(layers), 16 * warps);
    return divide_up(each, divide_up(each, most));
  }

  int64_t blocks(const ProductPair& layers) const {
    const Product& second = layers.second;
    return second.batch * divide_up(second.y.outputs, down) * divide_up(second.x.outputs, across) *
           divide_up(second.columns(), 32);
  }

  int64_t shared_bytes(const ProductPair& layers) const {
    const int64_t pitch = patch.across * layers.second.x.stride;
    const int64_t span = layers.second.x.span(across);
    return layers.second.y.span(down) * (span + (pitch % 2 == 0 ? (span - 1) / pitch : 0)) * 64;
  }

  int64_t registers(const ProductPair& layers) const {
    const int64_t steps = steps_of(layers);
    const int64_t filter = layers.second.taps() * patch.lanes / 2;
    const int64_t first = 36 + filter + steps * 16 + slabs(layers) * (24 + steps * 8);
    return std::max(first, patch.registers(layers.second));
  }
};

// A multiprocessor issues four instructions in a cycle, and a load from L2 takes about 600.
int64_t estimate_cycles(const JointTiling& tiling, const ProductPair& layers, const Target& target) {
  const int64_t steps = steps_of(layers);
  const int64_t slabs = tiling.slabs(layers);
  const int64_t round = slabs * (150 + steps * 50);
  const int64_t rounds = divide_up(tiling.pixels(layers), 16 * slabs);
  const int64_t patch = tiling.patch.instructions(layers.second);
  const int64_t start = 100 + steps * 40 + layers.second.taps() * 3;
  const int64_t issued = (rounds * round + tiling.patch_warps() * patch + tiling.warps * start) / 4;
  const int64_t latency =
      divide_up(rounds, tiling.warps) * (600 + 2 * round) + divide_up(tiling.patch_warps(), tiling.warps) * 2 * patch;
  const int64_t blocks = divide_up(tiling.blocks(layers), target.multiprocessors);
  const int64_t resident =
      std::max<int64_t>(1, std::min(2048 / tiling.registers(layers) / tiling.warps,
                                    static_cast<int64_t>(target.shared_bytes) / tiling.shared_bytes(layers)));
  const int64_t waiting = divide_up(blocks, resident) * latency;
  return 2000 + std::max(blocks * issued, waiting) + std::min(blocks * issued, waiting) / 2;
}

std::vector<JointTiling> tilings(const ProductPair& layers, const Target& target) {
  std::vector<Estimate<JointTiling>> estimates;
  for (const Patch& patch : possible_patches(layers.second)) {
    if (patch.registers(layers.second) > 150) continue;
    for (const int64_t down : {2, 4, 7, 8, 14, 16, 28}) {
      for (const int64_t across : {4, 7, 8, 14, 16, 28}) {
        if (down % patch.down != 0 || across % patch.across != 0 || down > across) continue;
        for (const int64_t warps : {4, 8}) {
          const JointTiling tiling{patch, down, across, warps};
          if (tiling.shared_bytes(layers) > 64 << 10 || tiling.registers(layers) > 220) continue;
          estimates.push_back({tiling, estimate_cycles(tiling, layers, target), static_cast<int>(down * 32 + across)});
        }
      }
    }
  }
  return shortlist(std::move(estimates), {6, 2, 40});
}

KernelSource source_of(const ProductPair& layers, const JointTiling& tiling) {
  // Told nothing, the assembler may spill a few registers to fit one more block.
  const int64_t least_blocks = tiling.registers(layers) > 200 ? 1 : 0;
  SourceText text(*layers.second.group);
  text.add("namespace first {");
  layers.first.define(text, 8, /*returns_result=*/true);
  define_warp_operands(text, layers.first, Loading::vectors, {tiling.slabs(layers)});
  text.add("}\nnamespace second {");
  tiling.patch.define(text, layers.second);
  text.add("}")
      .define({{"kTileY", tiling.down}, {"kTileX", tiling.across}, {"kThreads", 32 * tiling.warps}})
      .define({{"kSharedBytes", tiling.shared_bytes(layers)}, {"kLeastBlocks", least_blocks}})
      .include({"product_then_depthwise.cuh"});
  return {.text = text.text(),
          .entry = "product_then_depthwise",
          .grid = {static_cast<uint32_t>(tiling.blocks(layers)), 1, 1},
          .threads = static_cast<uint32_t>(32 * tiling.warps),
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes(layers))};
}

}  // namespace

std::vector<Blueprint> products_then_depthwise(const Group& first, const Group& second, const Target& target) {
  const std::optional<ProductPair> layers = as_product_pair(first, second, target);
  if (!layers || !layers->first.has_vectors_of(8) || steps_of(*layers) > kMostSteps) return {};
  if (!layers->second.is_depthwise() || !layers->second.has_vectors_of(8)) return {};
  std::vector<Blueprint> found;
  for (const JointTiling& tiling : tilings(*layers, target)) {
    found.push_back(
        {formatted("mma + depthwise {} in {}x{} by {}", tiling.patch, tiling.down, tiling.across, tiling.warps),
         [layers = *layers, tiling] { return source_of(layers, tiling); },
         {warp_weights(layers->first, Loading::vectors), depthwise_weights(layers->second)}});
  }
  return found;
}

}  // namespace cutaway::cuda
