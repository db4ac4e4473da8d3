#include <map>
#include <numeric>

#include "backends/cuda/codegen/generate.h"
#include "backends/cuda/kernels/shortlist.h"
#include "backends/cuda/kernels/warp_operands.h"

namespace cutaway::cuda {
namespace {

// How product_warp.cuh divides a product.
struct WarpTiling {
  int64_t slabs = 1;   // Of 16 rows, for each warp.
  int64_t chunks = 1;  // Of 32 columns, for each warp.
  int64_t split = 1;   // The warps that share a tile, each summing over a part of the depth.
  int64_t warps_down = 1;
  int64_t warps_across = 1;
  int64_t ahead = 1;                         // The steps whose loads are in flight.
  bool is_one_wave = false;                  // Then the assembler need not save registers for the sake of more blocks.
  std::shared_ptr<const Prologue> prologue;  // If the image is computed, not loaded.

  int64_t warps() const { return split * warps_down * warps_across; }
  int64_t blocks(const Product& product) const {
    return divide_up(product.rows(), 16 * slabs * warps_down) *
           divide_up(product.columns(), 32 * chunks * warps_across);
  }
};

bool gathers(const Product& product) { return direct_loading(product) == Loading::elements; }
int64_t steps(const Product& product) { return warp_steps(product, direct_loading(product)); }

int64_t image_registers(const WarpTiling& tiling, const Product& product) {
  return tiling.prologue ? tiling.prologue->loaded_bytes / 4 : (gathers(product) ? 16 : 8) * tiling.slabs;
}

// Small blocks spread a small layer over more multiprocessors. Warps side by side share the image's lines in L1.
void arrange_warps(WarpTiling& tiling, const Product& product, const Target& target) {
  const int64_t across = divide_up(product.columns(), 32 * tiling.chunks);
  const int64_t tiles = across * divide_up(product.rows(), 16 * tiling.slabs);
  const int64_t wanted = std::max<int64_t>(1, std::min(4 / tiling.split, divide_up(tiles, target.multiprocessors)));
  for (int64_t count = 1; count <= wanted; ++count) {
    if (across % count == 0) tiling.warps_across = count;
  }
  tiling.warps_down = wanted / tiling.warps_across;

  tiling.is_one_wave = tiles * tiling.split <= 8 * target.multiprocessors;
  const int64_t registers =
      (tiling.is_one_wave && tiling.warps() <= 8 ? 168 : 96) - 24 - 24 * tiling.slabs * tiling.chunks;
  const int64_t step_registers = 16 * tiling.chunks + image_registers(tiling, product);
  tiling.ahead = std::clamp<int64_t>(registers / step_registers, 1, divide_up(steps(product), tiling.split));
}

// A multiprocessor's L1 serves one line of 128 bytes in a cycle, and a load from L2 takes about 500.
int64_t estimate_cycles(const WarpTiling& tiling, const Product& product, const Target& target) {
  const int64_t own_steps = divide_up(steps(product), tiling.split);
  const int64_t warps = divide_up(tiling.blocks(product), target.multiprocessors) * tiling.warps();
  const int64_t lines = image_registers(tiling, product) * (gathers(product) ? 3 : 2) + tiling.chunks * 20;
  const int64_t issued = tiling.slabs * (tiling.chunks * 24 + (tiling.prologue ? 20 : 0));
  const int64_t finish = tiling.slabs * tiling.chunks * (tiling.split > 1 ? 32 + 48 / tiling.split : 48);
  const int64_t throughput = warps * (own_steps * std::max(lines, issued) + finish);
  const int64_t latency = divide_up(own_steps, tiling.ahead) * 500 + own_steps * tiling.slabs * tiling.chunks * 100 +
                          tiling.slabs * tiling.chunks * 150 / tiling.split + (tiling.split > 1 ? 150 : 0);
  return 2000 + std::max(throughput, latency * divide_up(warps, 16)) + std::min(throughput, latency) / 2;
}

using Prologues = std::map<int64_t, std::shared_ptr<const Prologue>>;  // By the number of slabs.

std::vector<WarpTiling> tilings(const Product& product, const Target& target, const Prologues& prologues = {}) {
  std::vector<Estimate<WarpTiling>> estimates;
  for (const auto& [slabs, chunks] : {std::pair{1, 1}, {2, 1}, {4, 1}, {1, 2}, {2, 2}, {1, 3}, {2, 3}, {1, 4}}) {
    if (16 * slabs >= product.rows() + 16 || 32 * chunks >= product.columns() + 32) continue;
    if (product.has_bands() && product.band_columns() % (32 * chunks) != 0) continue;
    if (!prologues.empty() && (!prologues.contains(slabs) || slabs * chunks > 4)) continue;
    for (const int64_t split : {1, 2, 3, 4, 6, 8, 12, 16}) {
      if (split > steps(product) || (split > 1 && slabs * chunks > (split > 8 ? 1 : 2))) break;
      WarpTiling tiling{slabs, chunks, split};
      if (!prologues.empty()) tiling.prologue = prologues.at(slabs);
      if (tiling.prologue && split > 12) break;  // Its registers would not fit.
      arrange_warps(tiling, product, target);
      estimates.push_back({tiling, estimate_cycles(tiling, product, target), slabs * 8 + chunks});
    }
  }
  return shortlist(std::move(estimates), {prologues.empty() ? 5U : 4U, prologues.empty() ? 3 : 2, 40});
}

KernelSource source_of(const Product& product, const WarpTiling& tiling) {
  SourceText text(*product.group);
  if (tiling.prologue) text.add(tiling.prologue->text).add("namespace stored {");
  product.define(text, std::gcd(product.columns(), 8));
  define_warp_operands(text, product, direct_loading(product), {tiling.slabs, tiling.chunks, tiling.split});
  text.define({{"kWarpsDown", tiling.warps_down}, {"kWarpsAcross", tiling.warps_across}})
      .define({{"kThreads", 32 * tiling.warps()}, {"kAhead", tiling.ahead}})
      .define({{"kLeastBlocks", tiling.is_one_wave ? 1 : 0}});
  if (tiling.prologue) text.add("namespace mapped {").include({"mapped_image.cuh"});
  text.include({"product_warp.cuh"});
  if (tiling.prologue) text.add("}\n}");
  const int64_t shares = tiling.split > 1 ? tiling.warps() * tiling.slabs * tiling.chunks * 2048 : 0;
  return {.text = text.text(),
          .entry = "mma_product",
          .grid = {static_cast<uint32_t>(tiling.blocks(product)), 1, 1},
          .threads = static_cast<uint32_t>(32 * tiling.warps()),
          .shared_bytes = static_cast<size_t>(shares)};
}

std::vector<Blueprint> as_blueprints(const Product& product, const std::vector<WarpTiling>& chosen) {
  std::vector<Blueprint> found;
  for (const WarpTiling& tiling : chosen) {
    std::string name = formatted("{}mma {}x{}", tiling.prologue ? "map + " : "", 16 * tiling.slabs, 32 * tiling.chunks);
    if (tiling.split > 1) name += formatted(" split {}", tiling.split);
    found.push_back({name,
                     [product, tiling] { return source_of(product, tiling); },
                     {warp_weights(product, direct_loading(product))}});
  }
  return found;
}

}  // namespace

std::vector<Blueprint> warp_products(const Group& group, const Target& target) {
  std::optional<Product> product = as_product(group, target);
  if (product) product = product->in_bands_of(32);
  return product ? as_blueprints(*product, tilings(*product, target)) : std::vector<Blueprint>();
}

std::vector<Blueprint> mapped_warp_products(const MappedProduct& layers, const Target& target) {
  constexpr int kMostLoadedBytes = 160;
  const auto& [map, matrix] = layers;
  Prologues prologues;
  for (const int slabs : {1, 2}) {
    Prologue prologue = print_prologue(map, matrix.channels(), 2 * slabs, 8);
    if (prologue.loaded_bytes > kMostLoadedBytes) break;
    prologues[slabs] = std::make_shared<const Prologue>(std::move(prologue));
  }
  return prologues.empty() ? std::vector<Blueprint>() : as_blueprints(matrix, tilings(matrix, target, prologues));
}

}  // namespace cutaway::cuda
