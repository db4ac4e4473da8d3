#pragma once

#include "backends/cpu/operand.h"
#include "backends/cpu/products/blocking.h"
#include "backends/cpu/products/epilogue.h"
#include "backends/cpu/products/rows.h"
#include "runtime/weights.h"

namespace cutaway::cpu {

// The right operand of a MatMul or a Conv, and the loops that multiply rows by it. A constant is packed into panels
// once; anything else, a panel at a time on each run.
class Gemm {
 public:
  Gemm(const Group& group, const RowFinder& rows, CpuStep& step, WeightStore& weights);

  const Products& products() const { return products_; }
  DType dtype() const { return dtype_; }  // Of both operands: kernel_dtype().
  int64_t panel_width() const { return width_; }
  int64_t slice_count() const { return std::ssize(slices_); }

  const void* fetch(const Launch& launch) const { return right_ ? right_->fetch<void>(launch) : nullptr; }
  simd::Prefetch first_panel(int64_t product, int64_t column) const;
  simd::Prefetch rows_after(const simd::RowTable& table,
                            int64_t rows) const;  // A guess, which is right if they are dense.

  struct Job {
    simd::RowTable left;
    int64_t rows = 0;
    Span columns;
    Target target;
    bool weights_are_near = false;  // In the cache already, so that only `next` is worth fetching ahead.
    simd::Prefetch next;            // What this thread will need afterwards.
    int64_t product = 0;
    const void* right = nullptr;  // From fetch().
  };
  void multiply(const Launch& launch, int thread, const Job& job) const;

 private:
  // A part of the depth: whole segments, or a part of one.
  struct Slice {
    int64_t segment = 0;
    int64_t first = 0;  // Within that.
    int64_t segments = 1;
    int64_t depth = 0;
  };

  static std::vector<Slice> slices_of(const RowFinder& rows, int64_t most);
  int64_t panel_columns(int64_t column) const { return std::min(width_, products_.columns - column); }
  int64_t padded(int64_t columns) const { return round_up(columns, lanes_); }
  int64_t panel_offset(int64_t product, int64_t column, const Slice& slice) const;
  simd::Prefetch packed_part(int64_t product, int64_t column, const Slice& slice) const;
  Tile matrix(const void* data, const Ints& strides, int64_t product, int64_t depth, int64_t column) const;
  void pack_slice(const void* data, const Ints& strides, int64_t product, int64_t column, const Slice& slice,
                  float* panel) const;
  Tensor pack(const Tensor& constant, const View& view) const;

  Products products_;
  DType dtype_;
  int64_t width_;
  int64_t lanes_;
  int64_t segments_;
  int64_t segment_depth_;
  bool by_dots_;
  std::vector<Slice> slices_;
  Ints right_sizes_;
  Ints result_sizes_;

  Memory packed_;  // Either this, or the two below.
  std::optional<Operand> right_;
  Region panel_;
};

}  // namespace cutaway::cpu
