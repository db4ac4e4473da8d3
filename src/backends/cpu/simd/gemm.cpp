#include "backends/cpu/simd/gemm.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/gemm.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kStepsAtOnce = kLanes == 16 ? 2 : 4;  // Between two prefetches of the next panel.
constexpr int kPiece = 32;                          // Steps that are summed on their own, with `sums_in_pieces`.

HWY_INLINE void add_product(Floats& sum, Floats x, Floats y) {
#if HWY_TARGET == HWY_AVX2
  // Left to the compiler, the sums move from register to register, and some spill.
  auto in_place = sum.raw;
  asm("vfmadd231ps %2, %1, %0" : "+x"(in_place) : "x"(x.raw), "x"(y.raw));
  sum.raw = in_place;
#else
  sum = hn::MulAdd(x, y, sum);
#endif
}

template <int kRows, int kVectors>
HWY_INLINE void add_products(Floats (&sums)[kRows][kVectors], const float* const (&left)[kRows], int64_t k,
                             const float* panel) {
  Floats right[kVectors];
  CUTAWAY_UNROLL
  for (int v = 0; v < kVectors; ++v) right[v] = load(panel + v * kLanes);
  CUTAWAY_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Floats x = splat(left[r][k]);
    CUTAWAY_UNROLL
    for (int v = 0; v < kVectors; ++v) add_product(sums[r][v], x, right[v]);
  }
}

HWY_INLINE Floats load_if(bool cut, int64_t count, const float* from) {
  return cut ? load_some(from, count) : load(from);
}

// Calls `visit(sum, its element of the matrix, whether it is the last of its row)`.
template <int kRows, int kVectors, class T, class Visit>
HWY_INLINE void for_each_sum(Floats (&sums)[kRows][kVectors], T* matrix, int64_t stride, const Visit& visit) {
  CUTAWAY_UNROLL
  for (int r = 0; r < kRows; ++r, matrix += stride) {
    asm volatile("" : "+r"(matrix));  // Or the compiler works out every address beforehand, and spills them.
    CUTAWAY_UNROLL
    for (int v = 0; v < kVectors; ++v) visit(sums[r][v], matrix + v * kLanes, v == kVectors - 1);
  }
}

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Multiplication& job, int64_t row, const char* ahead, int64_t ahead_step) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t stride = job.out_stride;
  const int64_t last = job.columns - (kWidth - kLanes);
  const Finish& finish = job.finish;
  float* out = job.out + row * stride;

  Floats sums[kRows][kVectors];
  if (job.continues) {
    for_each_sum(sums, out, stride, [&](Floats& sum, const float* at, bool cut) { sum = load_if(cut, last, at); });
  } else {
    CUTAWAY_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Floats bias = finish.bias ? load_if(v == kVectors - 1, last, finish.bias + v * kLanes) : splat(0);
      CUTAWAY_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = bias;
    }
  }

  const float* panel = job.panel;
  int64_t next_row = kRows * stride;
  const int64_t next_end = std::min<int64_t>(2 * kRows, job.rows - row) * stride;
  for (int64_t segment = 0; segment < job.left.segments; ++segment) {
    const void* const* starts = job.left.starts + segment * job.left.stride + row;
    if (HWY_UNLIKELY(starts[0] == job.left.padding) && std::count(starts, starts + kRows, starts[0]) == kRows) {
      panel += job.left.depth * kWidth;
      continue;
    }
    const float* left[kRows];
    CUTAWAY_UNROLL
    for (int r = 0; r < kRows; ++r) left[r] = static_cast<const float*>(starts[r]) + job.left.offset + job.left.depth;
    const auto add_several = [&](int64_t k) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_step;
      CUTAWAY_UNROLL
      for (int i = 0; i < kStepsAtOnce; ++i, panel += kWidth) add_products(sums, left, k + i, panel);
    };
    // Counting up to zero saves a register, and there is none to spare.
    int64_t k = -job.left.depth;
    // The next tile's rows are asked for one at a time. All at once, they would stall the processor.
    for (; k <= -2 * kStepsAtOnce && next_row < next_end; k += 2 * kStepsAtOnce, next_row += stride) {
      CUTAWAY_UNROLL
      for (int c = 0; c < kWidth; c += 16) __builtin_prefetch(out + next_row + c, 1, 2);
      add_several(k);
      if (finish.residual != nullptr) {
        CUTAWAY_UNROLL
        for (int c = 0; c < kWidth; c += 16) __builtin_prefetch(finish.residual + row * stride + next_row + c, 0, 2);
      }
      add_several(k + kStepsAtOnce);
    }
    if constexpr (kRows == 1) {
      while (job.sums_in_pieces && k <= -kPiece) {
        Floats before[kVectors];
        CUTAWAY_UNROLL
        for (int v = 0; v < kVectors; ++v) before[v] = sums[0][v], sums[0][v] = splat(0);
        for (const int64_t end = k + kPiece; k < end; k += kStepsAtOnce) add_several(k);
        CUTAWAY_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[0][v] += before[v];
      }
    }
    for (; k <= -kStepsAtOnce; k += kStepsAtOnce) add_several(k);
    for (; k < 0; ++k, panel += kWidth) add_products(sums, left, k, panel);
  }

  if (finish.residual != nullptr) {
    for_each_sum(sums, finish.residual + row * stride, stride,
                 [&](Floats& sum, const float* at, bool cut) { sum += load_if(cut, last, at); });
  }
  if (finish.clamps) {
    const Floats low = splat(finish.low);
    const Floats high = splat(finish.high);
    for_each_sum(sums, out, 0, [&](Floats& sum, float* /*at*/, bool /*cut*/) { sum = clamped(sum, low, high); });
  }
  if (job.columns == kWidth) {
    for_each_sum(sums, out, stride, [&](Floats& sum, float* at, bool /*cut*/) { store(sum, at); });
  } else {
    for_each_sum(sums, out, stride,
                 [&](Floats& sum, float* at, bool cut) { cut ? store_some(sum, at, last) : store(sum, at); });
  }
}

constexpr VectorUnit kUnit{kLanes, kLanes == 16 ? 4 : 3, kLanes == 16 ? 32 : 16};
using TileKernel = void (*)(const Multiplication&, int64_t, const char*, int64_t);

template <int kVectors, size_t... kRow>
constexpr std::array<TileKernel, 8> kernels_for(std::index_sequence<kRow...> /*rows*/) {
  return {multiply_tile<kRow + 1, kVectors>...};
}

template <size_t... kVector>
constexpr auto all_kernels(std::index_sequence<kVector...> /*vectors*/) {
  return std::array{kernels_for<kVector + 1>(std::make_index_sequence<kUnit.tile_rows(kVector + 1)>())...};
}

}  // namespace

VectorUnit vector_unit() { return kUnit; }

void multiply(const Multiplication& job) {
  static constexpr auto kKernels = all_kernels(std::make_index_sequence<kUnit.widest_panel>());
  const int vectors = static_cast<int>((job.columns + kLanes - 1) / kLanes);
  const int rows = static_cast<int>(job.rows);
  const int tiles = (rows + kUnit.tile_rows(vectors) - 1) / kUnit.tile_rows(vectors);
  const int64_t steps = std::max<int64_t>(job.left.segments * (job.left.depth / kStepsAtOnce), 1);
  const int64_t ahead_step = std::min<int64_t>(64, (job.next.bytes + steps * tiles - 1) / (steps * tiles));
  const auto* ahead = static_cast<const char*>(job.next.bytes > 0 ? job.next.start : job.panel);

  // Tiles of nearly equal height leave no thin one, which would wait on its few sums.
  const int lowest = rows / tiles;
  for (int tile = 0, row = 0; tile < tiles; ++tile, ahead += ahead_step * steps) {
    const int height = lowest + (tile < rows % tiles ? 1 : 0);
    kKernels[vectors - 1][height - 1](job, row, ahead, ahead_step);
    job.finish.activate(job.out + row * job.out_stride, job.out_stride, height, job.columns);
    row += height;
  }
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(vector_unit);
HWY_EXPORT(multiply);

VectorUnit vector_unit() { return HWY_DYNAMIC_DISPATCH(vector_unit)(); }
void multiply(const Multiplication& job) { HWY_DYNAMIC_DISPATCH(multiply)(job); }

}  // namespace cutaway::cpu::simd
#endif
