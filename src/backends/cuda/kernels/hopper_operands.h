#pragma once

#include "backends/cuda/kernels/product.h"

// A product's operands, as Hopper's copy engine brings them to shared memory: in lines of 64 channels.
namespace cutaway::cuda {

bool suits_copy_engine(const Product& product);
int64_t depth_blocks(const Product& product);  // Of 64 channels of one tap.

MappedInput hopper_image(const Product& product, int64_t tile_rows);

// With a stride of 1, a window's taps along a line read the same pixels, each a few rows further on. So one copy of the
// image can serve them all, if the rows take in the padding between the lines. Their results are dropped.
bool can_slide(const Product& product);
int64_t sliding_line_rows(const Product& product);
MappedInput sliding_hopper_image(const Product& product, int64_t tile_rows);

// [depth blocks, columns, 64], each line already swizzled as the tensor cores read it. A stage's weights are then one
// plain run of bytes, whatever the tile's width. The last tile may reach past the end, so zeros follow.
PackedInput hopper_weights(const Product& product);

// The same for a matrix whose image is in registers, as runs of eight, and so in the order of column_at().
PackedInput chained_hopper_weights(const Product& product);

}  // namespace cutaway::cuda
