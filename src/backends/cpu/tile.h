#pragma once

#include <array>
#include <cstdint>

#include "base/dtype.h"

namespace cutaway {
enum class Fn : uint8_t;
}

namespace cutaway::cpu {

enum class Bf16 : uint16_t {};

// A matrix in memory: element (r, c) lies `r * row_stride + c * step` elements after `data`.
struct Tile {
  void* data = nullptr;
  int64_t row_stride = 0;
  int64_t step = 1;
  DType dtype = DType::f32;

  template <class T>
  T* row(int64_t r) const {
    return static_cast<T*>(data) + r * row_stride;
  }
};

// The arguments of one operation on whole tiles.
struct TileCall {
  Tile out;
  std::array<Tile, 3> in;
  int64_t rows = 1;
  int64_t columns = 1;

  // Only for the functions that serve many operations.
  Fn fn{};
  DType declared = DType::f32;  // The operands' type in the graph, which may be narrower than their tiles'.
  bool saturate = true;
};

// One of:
//  - a map, out = fn(in...). Operands have steps of 0 or 1, and `out` may be one of them;
//  - a conversion, out = in[0] in another type or the same one, with any strides;
//  - a fold, out = fn(out, in[0]), where `out` has a stride of 0 along the axes that are reduced.
using TileFunction = void (*)(const TileCall& call);

}  // namespace cutaway::cpu
