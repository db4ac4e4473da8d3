// Products with too few columns to fill a vector. Here vectors run along the depth, and their lanes are added last.
#include <algorithm>
#include <array>

#include "backends/cpu/simd/gemm.h"
#include "backends/cpu/simd/targets.h"
#include "base/tensor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/dots.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kRows = 4;
constexpr int kMostColumns = 3;

// Rows past the end repeat the last one.
template <int kColumns>
HWY_FLATTEN void take_dots(const Multiplication& job, int64_t row, int64_t column, float (&dots)[kRows][kLanes]) {
  const RowTable& table = job.left;
  const int64_t depth = table.depth;
  const int64_t column_stride = table.segments * depth;
  Floats sums[kRows][kColumns];
  CUTAWAY_UNROLL
  for (int i = 0; i < kRows * kColumns; ++i) sums[i / kColumns][i % kColumns] = splat(0);
  for (int64_t segment = 0; segment < table.segments; ++segment) {
    const float* left[kRows];
    bool is_padding = true;
    CUTAWAY_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const void* start = table.starts[segment * table.stride + std::min(row + r, job.rows - 1)];
      is_padding &= start == table.padding;
      left[r] = static_cast<const float*>(start) + table.offset;
    }
    if (is_padding) continue;
    const float* weights = job.panel + column * column_stride + segment * depth;
    const auto add = [&](int64_t k, int64_t count) {
      Floats right[kColumns];
      CUTAWAY_UNROLL
      for (int c = 0; c < kColumns; ++c) right[c] = load(weights + c * column_stride + k, count);
      CUTAWAY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Floats x = load(left[r] + k, count);
        CUTAWAY_UNROLL
        for (int c = 0; c < kColumns; ++c) sums[r][c] = hn::MulAdd(x, right[c], sums[r][c]);
      }
    };
    int64_t k = 0;
    for (; k + kLanes <= depth; k += kLanes) add(k, kLanes);
    if (k < depth) add(k, depth - k);
  }
  CUTAWAY_UNROLL
  for (int i = 0; i < kRows * kColumns; ++i) {
    dots[i / kColumns][column + i % kColumns] = hn::ReduceSum(kFloats, sums[i / kColumns][i % kColumns]);
  }
}

}  // namespace

void multiply_by_dots(const Multiplication& job) {
  static constexpr std::array kKernels{take_dots<1>, take_dots<2>, take_dots<kMostColumns>};
  const Finish& finish = job.finish;
  const int64_t columns = job.columns;
  const int64_t parts = divide_up(columns, kMostColumns);
  const float low = finish.clamps ? finish.low : -kInfinity;
  for (int64_t row = 0; row < job.rows; row += kRows) {
    float dots[kRows][kLanes];
    for (int64_t part = 0, first = 0; part < parts; ++part) {
      const int64_t count = (columns + part) / parts;
      kKernels[count - 1](job, row, first, dots);
      first += count;
    }
    for (int64_t r = 0; r < std::min<int64_t>(kRows, job.rows - row); ++r) {
      for (int64_t c = 0, at = (row + r) * job.out_stride; c < columns; ++c, ++at) {
        float sum = dots[r][c] + (job.continues ? job.out[at] : finish.bias != nullptr ? finish.bias[c] : 0);
        if (finish.residual != nullptr) sum += finish.residual[at];
        job.out[at] = std::min(std::max(sum, low), finish.high);  // NaN passes.
      }
    }
  }
  activate(finish, job.out, job.out_stride, 0, job.rows, columns);
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(multiply_by_dots);

void multiply_by_dots(const Multiplication& job) { HWY_DYNAMIC_DISPATCH(multiply_by_dots)(job); }

}  // namespace cutaway::cpu::simd
#endif
