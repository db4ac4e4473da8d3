#pragma once

#include "backends/cpu/simd/finish.h"

// Convolutions that are not one matrix product. Vectors run along the channels, of which there must be at least a
// vector's worth. Their finishes may have halves.
namespace cutaway::cpu::simd {

// One row of a depthwise convolution's result.
struct DepthwiseRow {
  const void* const* inputs = nullptr;  // The input's row for each row of taps. Null where that is padding.
  const float* weights = nullptr;       // [taps high, taps wide, channels]
  float* out = nullptr;
  int64_t channels = 0;
  int64_t in_stride = 0;  // From one pixel to the next.
  int64_t in_width = 0;
  int64_t out_width = 0;
  int64_t taps_high = 0;
  int64_t taps_wide = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
  Finish finish;

  // Above 1, so many channels are mixed in each group: 4, 8 or 16. Then there are three taps
  // across, with a stride of 1 or 2 and no dilation, and the weights are [vector, taps high, channel in its group, taps
  // wide, lane], where the last vector overlaps the one before.
  int64_t group = 1;
  DType dtype = DType::f32;  // Of the input. It may be bf16 with a `group` of 1.
};
void depthwise_row(const DepthwiseRow& job);

// Winograd's F(size x size, 3 x 3), for a size of 2 or 4. A tile of input has (size + 2)^2 pixels, and as many points
// once transformed. The finite points are 0 and +-1, or 0, +-sqrt(1/2) and +-sqrt(2), which round less than +-1, +-2.
void winograd_input(int size, DType dtype, const void* const* pixels, int64_t channels, float* points,
                    int64_t point_stride);

struct WinogradOutput {
  const float* points = nullptr;  // With the channels rounded up to whole vectors.
  int64_t point_stride = 0;
  float* out = nullptr;
  int64_t pixel_stride = 0;
  int64_t row_pixels = 0;  // From one row of the image to the next.
  int64_t height = 0;      // Of the part of the tile that lies in the image.
  int64_t width = 0;
  int64_t channels = 0;
  Finish finish;
};
void winograd_output(int size, const WinogradOutput& job);

}  // namespace cutaway::cpu::simd
