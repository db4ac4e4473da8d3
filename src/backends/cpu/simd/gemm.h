#pragma once

#include <cstddef>

#include "backends/cpu/simd/finish.h"

namespace cutaway::cpu::simd {

// The registers decide how much of a product's result can be summed at once.
struct VectorUnit {
  int lanes = 4;
  int widest_panel = 2;  // In vectors.
  int registers = 16;

  constexpr int tile_rows(int vectors) const {
    if (registers < 32) return vectors == 1 ? 8 : vectors == 2 ? 6 : 4;
    return vectors == 4 ? 6 : 8;
  }
};
VectorUnit vector_unit();

bool has_bf16();  // Whether the kernels that take bf16 can run.

// Where the left operand's rows lie. Each is made of `segments` runs of `depth` elements: a convolution has one for
// each tap, so its patches are never copied.
struct RowTable {
  const void* const* starts = nullptr;  // [segment * stride + row]
  int64_t stride = 0;
  int64_t segments = 1;
  int64_t depth = 0;
  int64_t offset = 0;             // In elements, added to every start.
  const void* padding = nullptr;  // The start of segments that lie outside the image, which need not be multiplied.
};

// Memory to bring into the second-level cache meanwhile, a little with every step.
struct Prefetch {
  const void* start = nullptr;
  int64_t bytes = 0;
};

// Some rows, times one panel of the right operand: [segments * depth, columns rounded up to whole vectors].
// In bf16, each of a panel's words holds two neighbours along the depth, and an odd segment ends with a zero.
struct Multiplication {
  DType dtype = DType::f32;  // Of both operands. Only with bf16 may the finish have halves.
  RowTable left;
  const float* panel = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  float* out = nullptr;
  int64_t out_stride = 0;
  bool continues = false;  // Whether `out` holds partial sums, the bias among them.
  // For a single row, which has registers and time to spare: short sums are added up, which rounds less.
  bool sums_in_pieces = false;
  Finish finish;
  Prefetch next;
};
void multiply(const Multiplication& job);

// The same for f32 and less than a vector of columns, with a panel of [columns, segments * depth].
void multiply_by_dots(const Multiplication& job);

// Makes a row of such words from two rows of bf16. `second` may be null, for zeros.
void interleave_rows(const Bf16* first, const Bf16* second, int64_t count, float* words);

}  // namespace cutaway::cpu::simd
