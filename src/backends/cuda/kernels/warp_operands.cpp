#include "backends/cuda/kernels/warp_operands.h"

#include <cstring>

namespace cutaway::cuda {
namespace {

int64_t line_length(const Product& product, Loading loading) {
  return round_up(product.x.taps, loading == Loading::pairs ? 2 : 1);
}

// One column's weights, where the depth is ordered by channel and then by tap, and threads take turns in it.
void pack_in_turns(const uint16_t* from, uint16_t* to, const Product& product, Loading loading) {
  const int64_t turn = loading == Loading::pairs ? 2 : 1;
  for (int64_t tap = 0; tap < product.taps(); ++tap) {
    for (int64_t channel = 0; channel < product.channels(); ++channel) {
      const int64_t line = channel * product.y.taps + tap / product.x.taps;
      const int64_t k = line * line_length(product, loading) + tap % product.x.taps;
      to[k / 32 * 1024 + k / turn % 4 * 8 + k % 32 / (4 * turn) * turn + k % turn] = *from++;
    }
  }
}

// [chunks, steps, 4, 32 lanes, 8]: what each lane loads, in the order that it does.
Tensor pack_weights(const Product& product, Loading loading) {
  const int64_t depth = product.taps() * product.channels();
  const int64_t steps = warp_steps(product, loading);
  const Tensor dense = product.dense_weights();
  Tensor packed(product.dtype, {divide_up(product.columns(), 32), steps, 32, 32});
  std::memset(packed.data(), 0, packed.bytes());
  for (int64_t position = 0; position < round_up(product.columns(), 32); ++position) {
    if (column_at(position) >= product.columns()) continue;
    const uint16_t* from = dense.data<uint16_t>() + column_at(position) * depth;
    uint16_t* to = packed.data<uint16_t>() + position / 32 * steps * 1024 + position % 32 * 32;
    if (loading == Loading::vectors) {
      for (int64_t k = 0; k < depth; k += 8) std::memcpy(to + k / 32 * 1024 + k % 32, from + k, 16);
    } else {
      pack_in_turns(from, to, product, loading);
    }
  }
  return packed;
}

}  // namespace

Loading direct_loading(const Product& product) {
  return product.has_vectors_of(8) ? Loading::vectors : Loading::elements;
}

int64_t warp_steps(const Product& product, Loading loading) {
  return divide_up(product.channels() * product.y.taps * line_length(product, loading), 32);
}

PackedInput warp_weights(const Product& product, Loading loading) {
  const char* name = loading == Loading::vectors ? "mma" : loading == Loading::pairs ? "mma paired" : "mma gathered";
  return product.packing(name, [loading](const Product& whole) { return pack_weights(whole, loading); });
}

void define_warp_operands(SourceText& text, const Product& product, Loading loading, const WarpTile& tile) {
  text.define({{"kSlabs", tile.slabs}, {"kChunks", tile.chunks}, {"kSplit", tile.split}})
      .define({{"kSteps", warp_steps(product, loading)}, {"kGathers", loading == Loading::elements}})
      .include({"product_common.cuh", "warp_operands.cuh"});
}

}  // namespace cutaway::cuda
