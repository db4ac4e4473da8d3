#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/cuda/codegen/generate.h"
#include "backends/cuda/kernels/hopper_operands.h"
#include "backends/cuda/kernels/shortlist.h"
#include "backends/cuda/kernels/wgmma.h"

namespace cutaway::cuda {
namespace {

// How mapped_hopper.cuh divides a product.
struct Tiling {
  int64_t columns = 64;
  int64_t warpgroups = 1;
  int64_t ahead = 1;  // The steps of 32 channels whose loads are in flight.
  int64_t grid = 0;

  int64_t shared_bytes(const Product& product) const { return depth_blocks(product) * (columns * 128 + 8); }
};

// A multiprocessor draws about 48 bytes from L2 in a cycle, and a step takes a warpgroup about 200 cycles.
int64_t estimate_cycles(const Tiling& tiling, const Product& product) {
  const int64_t steps = divide_up(product.channels(), 32);
  const int64_t slabs =
      divide_up(divide_up(product.rows(), 64) * divide_up(product.columns(), tiling.columns), tiling.grid);
  const int64_t fetch = (tiling.shared_bytes(product) + slabs * steps * 4096) / 48;
  const int64_t step = std::max<int64_t>({200, tiling.columns, 800 / tiling.ahead});
  return 2000 + std::max(fetch, divide_up(slabs, tiling.warpgroups) * (steps * step + 600));
}

std::vector<Tiling> tilings(const Product& product, const Prologue& prologue, const Target& target) {
  const int64_t slabs = divide_up(product.rows(), 64);
  std::vector<Estimate<Tiling>> estimates;
  for (int64_t columns = 32; columns <= std::min<int64_t>(round_up(product.columns(), 32), 192); columns += 32) {
    const int64_t across = divide_up(product.columns(), columns);
    const int64_t down = std::clamp<int64_t>(target.multiprocessors / across, 1, slabs);
    for (int64_t warpgroups = 1; warpgroups <= std::min<int64_t>(divide_up(slabs, down), 4); ++warpgroups) {
      const int64_t spare = std::min<int64_t>(512 / warpgroups, 248) - columns / 2 - 72;
      const int64_t ahead =
          std::min<int64_t>({4 * spare / prologue.loaded_bytes, divide_up(product.channels(), 32), 4});
      const Tiling tiling{columns, warpgroups, ahead, down * across};
      if (ahead < 1 || std::cmp_greater(tiling.shared_bytes(product), target.shared_bytes)) continue;
      estimates.push_back({tiling, estimate_cycles(tiling, product), static_cast<int>(warpgroups)});
    }
  }
  return shortlist(std::move(estimates), {3, 2, 30});
}

KernelSource source_of(const Product& product, const Prologue& prologue, const Tiling& tiling) {
  SourceText text(*product.group);
  text.add(prologue.text).add("namespace stored {");
  product.define(text, std::gcd(product.columns(), 8));
  text.define({{"kTileColumns", tiling.columns}, {"kWarpgroups", tiling.warpgroups}, {"kAhead", tiling.ahead}})
      .define({{"kGrid", tiling.grid}, {"kSharedBytes", tiling.shared_bytes(product)}})
      .add(print_wgmma(product.dtype, tiling.columns, LeftFactor::registers))
      .include({"hopper.cuh", "product_common.cuh", "mapped_hopper.cuh"})
      .add("}");
  return {.text = text.text(),
          .entry = "mapped_product",
          .grid = {static_cast<uint32_t>(tiling.grid), 1, 1},
          .threads = static_cast<uint32_t>(128 * tiling.warpgroups),
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes(product))};
}

}  // namespace

std::vector<Blueprint> mapped_hopper_products(const MappedProduct& layers, const Target& target) {
  const Product& product = layers.product;
  if (target.architecture != 90 || product.rows() < 1024 || product.channels() < 64) return {};
  const auto prologue = std::make_shared<const Prologue>(print_prologue(layers.map, product.channels(), 2, 8));
  if (prologue->loaded_bytes == 0) return {};
  std::vector<Blueprint> found;
  for (const Tiling& tiling : tilings(product, *prologue, target)) {
    found.push_back({formatted("map + wgmma 64x{} by {}", tiling.columns, tiling.warpgroups),
                     [product, prologue, tiling] { return source_of(product, *prologue, tiling); },
                     {chained_hopper_weights(product)}});
  }
  return found;
}

}  // namespace cutaway::cuda
