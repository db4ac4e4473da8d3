#pragma once

#include "backends/cpu/simd/bytes.h"

// Depthwise convolutions of u8 by i8, four vectors of channels at a time.
namespace cutaway::cpu::simd {

// Interleaving works within blocks of 16 bytes, which deals the channels of four vectors out in fours.
constexpr int64_t place_of_channel(int64_t channel, int64_t lanes) {
  return channel / 4 % 4 * lanes + channel / 16 * 4 + channel % 4;
}

// A run of pixels, with any taps.
struct ByteDepthwise {
  const uint8_t* const* taps = nullptr;  // Where the first pixel meets each. There are whole steps of them.
  int64_t taps_at_once = kQuad;          // That, with weights of i8, or 2, with weights of i16.
  int64_t steps = 0;
  int64_t tap_step = 0;           // From one pixel to the next.
  const void* weights = nullptr;  // [channel / (4 * lanes), step, place of the channel, taps_at_once]
  int64_t channels = 0;
  int64_t pixels = 0;
  int32_t* out = nullptr;  // Whole fours of vectors are written.
  int64_t out_stride = 0;
};
void depthwise_bytes(const ByteDepthwise& job);

// A row of a 3x3 convolution, whose sums go from the registers to bytes: clamp(round(sum * scale + bias)). The three
// inputs of a column are interleaved once, for all the pixels that meet them.
struct ByteWindows {
  const uint8_t* inputs[3] = {};  // The input's row for each row of taps, or one of zeros.
  int64_t in_stride = 0;          // From one pixel to the next.
  int64_t in_width = 0;
  int64_t stride = 1;  // Or 2.
  int64_t pad = 0;

  // These go by blocks of four vectors, with each channel at its place. The last block overlaps the one before, if
  // there is one. No product of a sum and a scale may overflow i32.
  const int8_t* weights = nullptr;  // [block, column of taps, place, kQuad], with a zero for the fourth row.
  const float* scale = nullptr;
  const float* bias = nullptr;
  Bounds bounds;
  int64_t channels = 0;

  uint8_t* out = nullptr;
  int64_t out_width = 0;
  bool with_vnni = false;
};
void slide_windows(const ByteWindows& job);

}  // namespace cutaway::cpu::simd
