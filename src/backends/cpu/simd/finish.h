#pragma once

#include <limits>

#include "backends/cpu/tile.h"

namespace cutaway::cpu::simd {

// What a product's kernel does to its sums before it lets go of them:
//   out = activation(clamp(sum + bias[column] + residual[row, column]))
// Both pointers go with the first element of `out`, and the residual has its strides.
struct Finish {
  const float* bias = nullptr;
  const float* residual = nullptr;
  bool clamps = false;
  float low = 0;
  float high = std::numeric_limits<float>::infinity();
  TileFunction activation = nullptr;

  void activate(float* out, int64_t stride, int64_t rows, int64_t columns) const {
    if (activation != nullptr) activation({{out, stride}, {Tile{out, stride}}, rows, columns});
  }
};

}  // namespace cutaway::cpu::simd
