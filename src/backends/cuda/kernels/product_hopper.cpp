#include <numeric>

#include "backends/cuda/kernels/hopper_tiling.h"
#include "backends/cuda/kernels/wgmma.h"

namespace cutaway::cuda {
namespace {

void define_term(SourceText& text, const Product& product, const HopperTiling& tiling) {
  product.define(text, std::gcd(product.columns(), 8));
  text.define({{"kIsMatrix", product.is_matrix()}, {"kLineRows", tiling.line_rows(product)}})
      .include({"product_common.cuh", "hopper_term.cuh"});
}

KernelSource source_of(const Product& product, const Product* addend, const HopperTiling& tiling) {
  SourceText text(*product.group);
  text.define({{"kTeams", tiling.teams}, {"kWarpgroups", tiling.warpgroups}, {"kSlabs", tiling.slabs}})
      .define({{"kTileColumns", tiling.columns}, {"kPair", tiling.pair}, {"kSplit", tiling.split}})
      .define(
          {{"kBlocksPerSm", tiling.blocks_per_sm}, {"kWeightsStay", tiling.weights_stay}, {"kStages", tiling.stages}})
      .define({{"kGrid", tiling.grid}, {"kThreads", tiling.threads}, {"kSharedBytes", tiling.shared_bytes}})
      .define({{"kProducerRegisters", tiling.producer_registers}, {"kConsumerRegisters", tiling.consumer_registers}})
      .define({{"kSpareRegisters", tiling.spare_registers()}, {"kSlides", tiling.slides}})
      .add(print_wgmma(product.dtype, tiling.columns, LeftFactor::shared))
      .include({"hopper.cuh"});
  if (addend != nullptr) {
    define_term(text.add("#define HAS_ADDEND\nnamespace addend {"), *addend, tiling);
    text.add("}");
  }
  define_term(text, product, tiling);
  return {.text = text.include({"product_hopper.cuh"}).text(),
          .entry = addend != nullptr ? "wgmma_sum" : "wgmma_product",
          .grid = {static_cast<uint32_t>(tiling.grid), 1, 1},
          .threads = static_cast<uint32_t>(tiling.threads),
          .cluster = {static_cast<uint32_t>(tiling.pair * tiling.split), 1, 1},
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes)};
}

// One product that is as deep as both. It serves only to choose tilings.
Product stand_in(const ProductSum& sum) {
  Product whole = sum.main;
  whole.all_channels = 64 * (depth_blocks(sum.main) + depth_blocks(sum.addend));
  whole.y.taps = whole.x.taps = 1;
  return whole;
}

}  // namespace

std::vector<Blueprint> hopper_products(const Group& group, const Target& target) {
  std::optional<Product> product = target.architecture == 90 ? as_product(group, target) : std::nullopt;
  if (product) product = product->in_bands_of(64);
  if (!product || !suits_copy_engine(*product)) return {};

  std::vector<Blueprint> found;
  for (const HopperTiling& tiling : hopper_tilings(*product, target)) {
    found.push_back({to_string(tiling),
                     [product = *product, tiling] { return source_of(product, nullptr, tiling); },
                     {hopper_weights(*product)},
                     {(tiling.slides > 1 ? sliding_hopper_image : hopper_image)(*product, tiling.rows())}});
  }
  return found;
}

std::vector<Blueprint> hopper_sums(const Group& first, const Group& second, const Target& target) {
  const std::optional<ProductSum> sum =
      target.architecture == 90 ? as_product_sum(first, second, target) : std::nullopt;
  if (!sum || !suits_copy_engine(sum->main) || !suits_copy_engine(sum->addend)) return {};

  std::vector<Blueprint> found;
  for (const HopperTiling& tiling : hopper_tilings(stand_in(*sum), target)) {
    found.push_back({to_string(tiling) + " of a sum",
                     [sum = *sum, tiling] { return source_of(sum.main, &sum.addend, tiling); },
                     {hopper_weights(sum->main), hopper_weights(sum->addend)},
                     {hopper_image(sum->main, tiling.rows()), hopper_image(sum->addend, tiling.rows())}});
  }
  return found;
}

}  // namespace cutaway::cuda
