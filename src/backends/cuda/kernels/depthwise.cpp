#include <cstdlib>

#include "backends/cuda/kernels/product.h"
#include "backends/cuda/kernels/shortlist.h"

namespace cutaway::cuda {
namespace {

// What one thread of depthwise.cuh computes.
struct Patch {
  int64_t lanes = 1;  // Channels.
  int64_t down = 1;
  int64_t across = 1;

  int64_t threads(const Product& product) const {
    return product.batch * divide_up(product.y.outputs, down) * divide_up(product.x.outputs, across) *
           product.columns() / lanes;
  }
};

int64_t span(const Sweep& sweep, int64_t outputs) {
  return std::min((outputs - 1) * sweep.stride + (sweep.taps - 1) * sweep.dilation + 1, outputs * sweep.taps);
}

int64_t registers(const Patch& patch, const Product& product) {
  // A patch of one line widens each weight once, as it is used. A taller one keeps them widened.
  const int64_t weights = divide_up(product.taps() * std::max<int64_t>(patch.lanes, 2), patch.down > 1 ? 1 : 2);
  return 24 + weights + (patch.down * patch.across + span(product.x, patch.across)) * patch.lanes;
}

// A multiprocessor issues four instructions in a cycle, and its L1 serves one line of 128 bytes.
double estimate_cycles(const Patch& patch, const Product& product, const Target& target) {
  const int64_t pixels = span(product.y, patch.down) * span(product.x, patch.across);
  const int64_t outputs = patch.down * patch.across;
  const int64_t loads = pixels + product.taps();
  const int64_t instructions = 60 + outputs * patch.lanes * (product.taps() + 4) + loads * (patch.lanes + 2);
  const int64_t lines = (loads + outputs) * divide_up(patch.lanes, 2) * 2;
  const int64_t warps = divide_up(patch.threads(product), int64_t{32} * target.multiprocessors);
  const int64_t waves = divide_up(warps, 2048 / registers(patch, product));
  return static_cast<double>(2000 + std::max(divide_up(warps, 4) * instructions, warps * lines) + waves * 600 +
                             instructions);
}

std::vector<Patch> patches(const Product& product, const Target& target) {
  std::vector<Estimate<Patch>> estimates;
  for (const int64_t lanes : {8, 4, 2, 1}) {
    if (!product.has_vectors_of(lanes) || (lanes == 1 && product.has_vectors_of(2))) continue;
    for (const int64_t down : {1, 2, 4, 7}) {
      for (const int64_t across : {1, 2, 4, 7, 8}) {
        const Patch patch{lanes, down, across};
        if (down > across || down > product.y.outputs || across > product.x.outputs) continue;
        if (registers(patch, product) > 210 || down * across * lanes * product.taps() > 3000) continue;
        estimates.push_back(
            {patch, estimate_cycles(patch, product, target), static_cast<int>(lanes * 2 + (down > 1 ? 1 : 0))});
      }
    }
  }
  if (std::getenv("CUTAWAY_WIDE") != nullptr) return shortlist(std::move(estimates), {14, 4, 2});
  return shortlist(std::move(estimates), {7, 3, 1.5});
}

Tensor pack_weights(const Product& product) {
  return product.dense_weights().strided(0, {product.taps(), product.columns()}, {1, product.taps()});
}

KernelSource source_of(const Group& group, const Product& product, const Patch& patch, const Target& target) {
  const int64_t threads = patch.threads(product) < int64_t{512} * target.multiprocessors ? 64 : 128;
  const char* word = patch.lanes == 8   ? "uint4"
                     : patch.lanes == 4 ? "uint2"
                     : patch.lanes == 2 ? "unsigned"
                                        : "unsigned short";
  SourceText text = product.define(group, patch.lanes);
  text.define({{"kPatchY", patch.down}, {"kPatchX", patch.across}, {"kThreads", threads}})
      .add(formatted("using Word = {};", word))
      .include({"depthwise.cuh"});
  return {.text = text.text(),
          .entry = "depthwise",
          .grid = {static_cast<uint32_t>(divide_up(patch.threads(product), threads)), 1, 1},
          .threads = static_cast<uint32_t>(threads)};
}

}  // namespace

std::vector<Blueprint> depthwise_convolutions(const Group& group, const Target& target) {
  const std::optional<Product> product = as_product(group, target);
  if (!product || !product->is_depthwise()) return {};
  std::vector<Blueprint> found;
  for (const Patch& patch : patches(*product, target)) {
    found.push_back({formatted("depthwise {}x{}x{}", patch.down, patch.across, patch.lanes),
                     [&group, product = *product, patch, target] { return source_of(group, product, patch, target); },
                     product->packing("depthwise", pack_weights), std::nullopt});
  }
  return found;
}

}  // namespace cutaway::cuda
