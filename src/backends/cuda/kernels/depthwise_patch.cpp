#include "backends/cuda/kernels/depthwise_patch.h"

#include <algorithm>
#include <array>
#include <bit>

namespace cutaway::cuda {
namespace {

int64_t elements_read(const Sweep& sweep, int64_t outputs) {
  return std::min(sweep.span(outputs), outputs * sweep.taps);
}

Tensor pack_weights(const Product& product) {
  return product.dense_weights().strided(0, {product.taps(), product.columns()}, {1, product.taps()});
}

}  // namespace

int64_t Patch::pixels_read(const Product& product) const {
  return elements_read(product.y, down) * elements_read(product.x, across);
}

int64_t Patch::instructions(const Product& product) const {
  return 60 + down * across * lanes * (product.taps() + 4) + (pixels_read(product) + product.taps()) * (lanes + 2);
}

int64_t Patch::registers(const Product& product) const {
  // A patch of one line widens each weight once, as it is used. A taller one keeps them widened.
  const int64_t weights = divide_up(product.taps() * std::max<int64_t>(lanes, 2), down > 1 ? 1 : 2);
  return 24 + weights + (down * across + elements_read(product.x, across)) * lanes;
}

void Patch::define(SourceText& text, const Product& product) const {
  constexpr std::array kWords{"unsigned short", "unsigned", "uint2", "uint4"};
  product.define(text, lanes);
  text.define({{"kPatchY", down}, {"kPatchX", across}})
      .add(formatted("using Word = {};", kWords[std::countr_zero(static_cast<uint64_t>(lanes))]))
      .include({"depthwise_patch.cuh"});
}

std::string to_string(const Patch& patch) { return formatted("{}x{}x{}", patch.down, patch.across, patch.lanes); }

std::vector<Patch> possible_patches(const Product& product) {
  std::vector<Patch> patches;
  for (const int64_t lanes : {8, 4, 2, 1}) {
    if (!product.has_vectors_of(lanes) || (lanes == 1 && product.has_vectors_of(2))) continue;
    for (const int64_t down : {1, 2, 4}) {
      for (const int64_t across : {1, 2, 4, 7, 8}) {
        const Patch patch{lanes, down, across};
        if (down > across || down > product.y.outputs || across > product.x.outputs) continue;
        if (patch.registers(product) <= 210 && patch.instructions(product) <= 4000) patches.push_back(patch);
      }
    }
  }
  return patches;
}

PackedInput depthwise_weights(const Product& product) { return product.packing("depthwise", pack_weights); }

}  // namespace cutaway::cuda
