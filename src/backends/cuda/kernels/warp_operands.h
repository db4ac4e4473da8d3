#pragma once

#include "backends/cuda/kernels/product.h"

// The host's side of warp_operands.cuh.
namespace cutaway::cuda {

bool gathers(const Product& product);        // Whether the image is loaded one element at a time.
int64_t warp_steps(const Product& product);  // Of 32 positions of the depth.
PackedInput warp_weights(const Product& product);

// After Product::define(). `split` warps take the steps in turn.
void define_warp_operands(SourceText& text, const Product& product, int64_t slabs, int64_t chunks, int64_t split);

}  // namespace cutaway::cuda
