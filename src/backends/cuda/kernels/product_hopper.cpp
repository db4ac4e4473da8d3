#include <numeric>

#include "backends/cuda/kernels/hopper_tiling.h"
#include "backends/cuda/kernels/wgmma.h"

namespace cutaway::cuda {
namespace {

KernelSource source_of(const Product& product, const HopperTiling& tiling) {
  SourceText text(*product.group);
  product.define(text, std::gcd(product.columns(), 8));
  text.define({{"kTeams", tiling.teams}, {"kWarpgroups", tiling.warpgroups}, {"kSlabs", tiling.slabs}})
      .define({{"kTileColumns", tiling.columns}, {"kPair", tiling.pair}, {"kSplit", tiling.split}})
      .define(
          {{"kBlocksPerSm", tiling.blocks_per_sm}, {"kWeightsStay", tiling.weights_stay}, {"kStages", tiling.stages}})
      .define({{"kGrid", tiling.grid}, {"kThreads", tiling.threads}, {"kSharedBytes", tiling.shared_bytes}})
      .define({{"kProducerRegisters", tiling.producer_registers}, {"kConsumerRegisters", tiling.consumer_registers}})
      .define({{"kSpareRegisters", tiling.spare_registers()}, {"kIsMatrix", product.is_matrix()}})
      .add(print_wgmma(product.dtype, tiling.columns, LeftFactor::shared))
      .include({"hopper.cuh", "product_common.cuh", "product_hopper.cuh"});
  return {.text = text.text(),
          .entry = "wgmma_product",
          .grid = {static_cast<uint32_t>(tiling.grid), 1, 1},
          .threads = static_cast<uint32_t>(tiling.threads),
          .cluster = {static_cast<uint32_t>(tiling.pair * tiling.split), 1, 1},
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes)};
}

}  // namespace

std::vector<Blueprint> hopper_products(const Group& group, const Target& target) {
  std::optional<Product> product = target.architecture == 90 ? as_product(group, target) : std::nullopt;
  if (product) product = product->in_bands_of(64);
  if (!product || !suits_copy_engine(*product)) return {};

  std::vector<Blueprint> found;
  for (const HopperTiling& tiling : hopper_tilings(*product, target)) {
    found.push_back({to_string(tiling),
                     [product = *product, tiling] { return source_of(product, tiling); },
                     {hopper_weights(*product)},
                     {hopper_image(*product, tiling.rows())}});
  }
  return found;
}

}  // namespace cutaway::cuda
