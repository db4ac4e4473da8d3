#pragma once

#include "backends/cpu/simd/gemm.h"

// Products of u8 by i8, and the way from their sums back to bytes.
namespace cutaway::cpu::simd {

constexpr int64_t kQuad = 4;  // One instruction sums the products of this many neighbours along the depth.

bool has_vnni();              // Without it, that instruction is emulated.
int64_t widest_byte_panel();  // In columns.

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

// The panel is [segment, quad, columns rounded up to whole vectors, kQuad]. Where a segment's depth, at least kQuad, is
// no multiple of it, the last quad covers the segment's last four elements, with zeros for those already covered.
struct ByteMultiplication {
  RowTable left;
  const int8_t* panel = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;     // Whole vectors of them are written.
  int32_t* out = nullptr;  // With rows as long as the widest panel.
  Prefetch next;
  // Or the sums go through this in the registers. It must give bytes, and no product of a sum and a scale may
  // overflow i32.
  const Rescaling* rescaling = nullptr;
};
void multiply_bytes(const ByteMultiplication& job);

}  // namespace cutaway::cpu::simd
