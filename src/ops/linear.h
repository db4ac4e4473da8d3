#pragma once

#include "ir/op.h"
#include "ops/reduce.h"

// Products and sliding windows. Images are channels-last, [batch, spatial..., channels], on every device.
// A bias is a separate addition, which the fuser puts into the epilogue.
namespace cutaway {

// [..., m, k] by [..., k, n]. Both have rank 2 or more, and their leading axes broadcast.
struct MatMul {
  static constexpr std::string_view name = "matmul";
  static Type infer(const Operands& in);
};

// How a window moves. Each list has one entry for each spatial axis.
struct Window {
  Ints strides;
  Ints dilations;
  Shape pad_before;
  Shape pad_after;

  static Window unit(int rank) { return {Ints(rank, 1), Ints(rank, 1), Shape(rank), Shape(rank)}; }
  int rank() const { return static_cast<int>(strides.size()); }
  void fields(Fields& f);
};

// conv(x, w), with w as [outputs, taps..., channels / groups].
struct Conv {
  static constexpr std::string_view name = "conv";
  Window window;
  int64_t groups = 1;

  void fields(Fields& f);
  Type infer(const Operands& in) const;
};

// conv_transpose(x, w), with w laid out as for Conv:
//   result[n, i * stride + tap * dilation - pad_before, o] += x[n, i, c] * w[o, tap, c]
// A negative pad lengthens the result with zeros, which is how output padding is expressed.
struct ConvTranspose {
  static constexpr std::string_view name = "conv_transpose";
  Window window;
  int64_t groups = 1;

  void fields(Fields& f);
  Type infer(const Operands& in) const;
};

// The maximum or the sum of each window; padding takes no part. An average is a sum, scaled.
struct Pool {
  static constexpr std::string_view name = "pool";
  Reduction reduction;
  Ints taps;
  Window window;

  void fields(Fields& f);
  Type infer(const Operands& in) const;
};

}  // namespace cutaway
