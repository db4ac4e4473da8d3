#include "backends/cuda/kernels/depthwise_patch.h"
#include "backends/cuda/kernels/shortlist.h"

namespace cutaway::cuda {
namespace {

int64_t count_threads(const Patch& patch, const Product& product) {
  const int64_t patches = divide_up(product.y.outputs, patch.down) * divide_up(product.x.outputs, patch.across);
  return product.batch * patches * product.columns() / patch.lanes;
}

// A multiprocessor issues four instructions in a cycle, and its L1 serves one line of 128 bytes.
int64_t estimate_cycles(const Patch& patch, const Product& product, const Target& target) {
  const int64_t instructions = patch.instructions(product);
  const int64_t accesses = patch.pixels_read(product) + product.taps() + patch.down * patch.across;
  const int64_t lines = accesses * round_up(patch.lanes, 2);
  const int64_t warps = divide_up(count_threads(patch, product), int64_t{32} * target.multiprocessors);
  const int64_t waves = divide_up(warps, 2048 / patch.registers(product));
  return 2000 + std::max(divide_up(warps, 4) * instructions, warps * lines) + waves * 600 + instructions;
}

std::vector<Patch> patches(const Product& product, const Target& target) {
  std::vector<Estimate<Patch>> estimates;
  for (const Patch& patch : possible_patches(product)) {
    estimates.push_back(
        {patch, estimate_cycles(patch, product, target), static_cast<int>(patch.lanes * 2 + (patch.down > 1 ? 1 : 0))});
  }
  return shortlist(std::move(estimates), {6, 2, 50});
}

KernelSource source_of(const Product& product, const Patch& patch, const Target& target) {
  const int64_t all_threads = count_threads(patch, product);
  const int64_t threads = all_threads < int64_t{512} * target.multiprocessors ? 64 : 128;
  SourceText text(*product.group);
  patch.define(text, product);
  text.define({{"kThreads", threads}}).include({"depthwise.cuh"});
  return {.text = text.text(),
          .entry = "depthwise",
          .grid = {static_cast<uint32_t>(divide_up(all_threads, threads)), 1, 1},
          .threads = static_cast<uint32_t>(threads)};
}

}  // namespace

std::vector<Blueprint> depthwise_convolutions(const Group& group, const Target& target) {
  const std::optional<Product> product = as_product(group, target);
  if (!product || !product->is_depthwise()) return {};
  std::vector<Blueprint> found;
  for (const Patch& patch : patches(*product, target)) {
    found.push_back({formatted("depthwise {}", patch),
                     [product = *product, patch, target] { return source_of(product, patch, target); },
                     {depthwise_weights(*product)}});
  }
  return found;
}

}  // namespace cutaway::cuda
