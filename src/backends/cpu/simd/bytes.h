#pragma once

#include "backends/cpu/simd/gemm.h"

// Products of u8 by i8, and the way from their sums back to bytes.
namespace cutaway::cpu::simd {

constexpr int64_t kQuad = 4;  // One instruction sums the products of this many neighbours along the depth.

bool has_vnni();              // Without it, that instruction is emulated.
int64_t widest_byte_panel();  // In columns.

// The panel is [segment, quad, columns rounded up to whole vectors, kQuad]. Where a segment's depth, at least kQuad, is
// no multiple of it, the last quad covers the segment's last four elements, with zeros for those already covered.
struct ByteMultiplication {
  RowTable left;
  const int8_t* panel = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;     // Whole vectors of them are written.
  int32_t* out = nullptr;  // With rows as long as the widest panel.
  Prefetch next;
};
void multiply_bytes(const ByteMultiplication& job);

// A run of pixels of a depthwise convolution, four vectors of channels at a time.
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

// Interleaving works within blocks of 16 bytes, which deals the channels of four vectors out in fours.
constexpr int64_t place_of_channel(int64_t channel, int64_t lanes) {
  return channel / 4 % 4 * lanes + channel / 16 * 4 + channel % 4;
}

struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

//   x   = first(sums * scale[column] + bias[column])
//   out = second((x, rounded if `rounds`) * factor + residual * residual_factor + offset), if `has_second`
// The output is f32, or u8 rounded to nearest. The sums, the scale and the bias have room for whole vectors.
struct Rescaling {
  Tile sums;
  const float* scale = nullptr;
  const float* bias = nullptr;
  Bounds first;

  bool has_second = false;
  bool rounds = false;
  float factor = 1;
  const uint8_t* residual = nullptr;  // With the output's strides.
  float residual_factor = 0;
  float offset = 0;
  Bounds second;

  Tile out;
  int64_t rows = 0;
  int64_t columns = 0;
};
void rescale(const Rescaling& job);

}  // namespace cutaway::cpu::simd
