#pragma once

#include <limits>

#include "backends/cpu/tile.h"

namespace cutaway::cpu::simd {

// What a product's kernel does to its sums before it lets go of them:
//   out = activation(clamp(sum + bias[column] + residual[row, column]))
// All pointers go with the first element of `out`, and a residual has its result's strides.
struct Finish {
  const float* bias = nullptr;
  const float* residual = nullptr;
  bool clamps = false;
  float low = 0;
  float high = std::numeric_limits<float>::infinity();
  TileFunction activation = nullptr;

  // The same in bf16, for kernels that say that they take it, and only where has_bf16(). With an `out` here, the
  // kernel's own is scratch memory.
  struct Halves {
    const Bf16* bias = nullptr;
    const Bf16* residual = nullptr;
    Bf16* out = nullptr;
    int64_t stride = 0;
  } halves;

  // From element (`row`, `column`) on, where the rows of `out` are `stride` apart.
  Finish shifted(int64_t row, int64_t column, int64_t stride) const {
    Finish part = *this;
    if (bias != nullptr) part.bias += column;
    if (residual != nullptr) part.residual += row * stride + column;
    if (halves.bias != nullptr) part.halves.bias += column;
    if (halves.residual != nullptr) part.halves.residual += row * halves.stride + column;
    if (halves.out != nullptr) part.halves.out += row * halves.stride + column;
    return part;
  }

  Finish only_bias() const { return {.bias = bias, .halves = {.bias = halves.bias}}; }
};

}  // namespace cutaway::cpu::simd
