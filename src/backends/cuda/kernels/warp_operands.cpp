#include "backends/cuda/kernels/warp_operands.h"

#include <cstring>

namespace cutaway::cuda {
namespace {

// [chunks, steps, 4, 32 lanes, 8]: what each lane loads, in the order that it does.
Tensor pack_weights(const Product& product) {
  const int64_t depth = product.taps() * product.channels();
  Tensor dense = product.dense_weights();
  const bool by_element = gathers(product);
  if (by_element) {
    dense = dense.strided(0, {product.columns(), product.channels(), product.taps()}, {depth, 1, product.channels()});
  }
  const int64_t step_count = warp_steps(product);
  Tensor packed(product.dtype, {divide_up(product.columns(), 32), step_count, 32, 32});
  std::memset(packed.data(), 0, packed.bytes());
  for (int64_t position = 0; position < round_up(product.columns(), 32); ++position) {
    if (column_at(position) >= product.columns()) continue;
    const uint16_t* from = dense.data<uint16_t>() + column_at(position) * depth;
    uint16_t* to = packed.data<uint16_t>() + position / 32 * step_count * 1024 + position % 32 * 32;
    if (by_element) {
      for (int64_t k = 0; k < depth; ++k) to[k / 32 * 1024 + k % 4 * 8 + k % 32 / 4] = from[k];
    } else {
      for (int64_t k = 0; k < depth; k += 8) std::memcpy(to + k / 32 * 1024 + k % 32, from + k, 16);
    }
  }
  return packed;
}

}  // namespace

bool gathers(const Product& product) { return !product.has_vectors_of(8); }

int64_t warp_steps(const Product& product) { return divide_up(product.taps() * product.channels(), 32); }

PackedInput warp_weights(const Product& product) {
  return product.packing(gathers(product) ? "mma gathered" : "mma", pack_weights);
}

void define_warp_operands(SourceText& text, const Product& product, int64_t slabs, int64_t chunks, int64_t split) {
  text.define({{"kSlabs", slabs}, {"kChunks", chunks}, {"kSplit", split}, {"kGathers", gathers(product)}})
      .include({"product_common.cuh", "warp_operands.cuh"});
}

}  // namespace cutaway::cuda
