#include "backends/cuda/kernels/hopper_operands.h"
#include "backends/cuda/kernels/wgmma.h"

namespace cutaway::cuda {
namespace {

// How two_products.cuh divides the rows, and a multiprocessor.
struct Tiling {
  int64_t warpgroups = 2;  // Of 64 rows each.
  int64_t producer_registers = 40;
  int64_t consumer_registers = 232;

  int64_t grid = 0;
  int64_t image_slots = 1;
  int64_t stages = 0;
  int64_t shared_bytes = 0;
};

bool share_memory(Tiling& tiling, const ProductPair& layers, const Target& target) {
  const int64_t tiles = divide_up(layers.first.rows(), 64 * tiling.warpgroups);
  const int64_t image_bytes = depth_blocks(layers.first) * tiling.warpgroups * 8192 + 16;
  const int64_t stage_bytes = depth_blocks(layers.first) * 8192 + layers.second.columns() * 128 + 16;
  const auto room = static_cast<int64_t>(target.shared_bytes);
  tiling.grid = std::min<int64_t>(tiles, target.multiprocessors);
  tiling.image_slots = tiles > tiling.grid && 2 * image_bytes + 3 * stage_bytes <= room ? 2 : 1;
  tiling.stages = std::min<int64_t>((room - tiling.image_slots * image_bytes) / stage_bytes, 6);
  tiling.shared_bytes = tiling.image_slots * image_bytes + tiling.stages * stage_bytes;
  return tiling.stages >= 2;
}

KernelSource source_of(const ProductPair& layers, const Tiling& tiling, bool keeps) {
  const int64_t threads = 128 * (tiling.warpgroups + 1);
  Group whole = *layers.second.group;
  const int64_t kept = std::ssize(whole.inputs) + std::ssize(whole.outputs);
  if (keeps) whole.outputs.push_back(layers.first.group->outputs[0]);
  SourceText text(whole);
  text.add("namespace first {");
  layers.first.define(text, 8, /*returns_result=*/true);
  text.include({"product_common.cuh"}).add("}\nnamespace second {");
  layers.second.define(text, 8);
  text.include({"product_common.cuh"})
      .add("}")
      .add(print_wgmma(layers.first.dtype, 64, LeftFactor::shared))
      .add(print_wgmma(layers.first.dtype, layers.second.columns(), LeftFactor::registers))
      .define({{"kWarpgroups", tiling.warpgroups}, {"kThreads", threads}, {"kSharedBytes", tiling.shared_bytes}})
      .define({{"kProducerRegisters", tiling.producer_registers}, {"kConsumerRegisters", tiling.consumer_registers}})
      .define(
          {{"kImageSlots", tiling.image_slots}, {"kStages", tiling.stages}, {"kKeeps", keeps}, {"kKeptBuffer", kept}})
      .include({"hopper.cuh", "two_products.cuh"});
  return {.text = text.text(),
          .entry = "two_products",
          .grid = {static_cast<uint32_t>(tiling.grid), 1, 1},
          .threads = static_cast<uint32_t>(threads),
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes)};
}

// A tile takes all the columns, so only a tall matrix has tiles enough for the GPU.
bool suits(const ProductPair& layers, const Target& target) {
  const auto& [first, second] = layers;
  return first.is_matrix() && second.is_matrix() && second.groups == 1 && suits_copy_engine(first) &&
         first.channels() <= 256 && first.columns() % 64 == 0 && second.columns() % 32 == 0 &&
         second.columns() <= 256 && first.columns() > second.columns() && first.rows() >= 64 * target.multiprocessors;
}

std::vector<Blueprint> blueprints_of(const Group& first, const Group& second, bool keeps, const Target& target) {
  const std::optional<ProductPair> layers =
      target.architecture == 90 ? as_product_pair(first, second, target) : std::nullopt;
  if (!layers || !suits(*layers, target)) return {};
  std::vector<Blueprint> found;
  for (Tiling tiling : {Tiling{3, 32, 160}, {2, 40, 232}, {4, 24, 112}}) {
    if (layers->second.columns() / 2 + 64 > tiling.consumer_registers || !share_memory(tiling, *layers, target))
      continue;
    found.push_back({formatted("wgmma twice by {}{}", tiling.warpgroups, keeps ? ", kept" : ""),
                     [layers = *layers, tiling, keeps] { return source_of(layers, tiling, keeps); },
                     {hopper_weights(layers->first), chained_hopper_weights(layers->second)},
                     {hopper_image(layers->first, 64 * tiling.warpgroups)}});
  }
  return found;
}

}  // namespace

std::vector<Blueprint> two_products(const Group& first, const Group& second, const Target& target) {
  return blueprints_of(first, second, /*keeps=*/false, target);
}

std::vector<Blueprint> two_kept_products(const Group& first, const Group& second, const Target& target) {
  return blueprints_of(first, second, /*keeps=*/true, target);
}

}  // namespace cutaway::cuda
