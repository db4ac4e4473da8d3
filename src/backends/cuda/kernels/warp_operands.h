#pragma once

#include "backends/cuda/kernels/product.h"

// The host's side of warp_operands.cuh.
namespace cutaway::cuda {

// How a thread loads its positions of the depth, which the weights' order must match.
enum class Loading : uint8_t {
  vectors,   // Eight channels at once.
  elements,  // One at a time.
  pairs,     // Two neighbouring taps at once. Each line of the window is padded to an even length.
};

Loading direct_loading(const Product& product);               // The best that the image in global memory allows.
int64_t warp_steps(const Product& product, Loading loading);  // Of 32 positions.
PackedInput warp_weights(const Product& product, Loading loading);

struct WarpTile {
  int64_t slabs = 1;   // Of 16 rows.
  int64_t chunks = 1;  // Of 32 columns.
  int64_t split = 1;   // The warps that share it, and take the steps in turn.
};

// After Product::define().
void define_warp_operands(SourceText& text, const Product& product, Loading loading, const WarpTile& tile);

}  // namespace cutaway::cuda
