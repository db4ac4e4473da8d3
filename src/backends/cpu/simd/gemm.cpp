#include "backends/cpu/simd/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/gemm.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kStepsAtOnce = kLanes == 16 ? 2 : 4;  // Between two prefetches of the next panel.
constexpr int kPiece = 32;                          // Steps that are summed on their own, with `sums_in_pieces`.

template <class T>
constexpr bool kIsBf16 = std::is_same_v<T, Bf16>;

template <class T>
HWY_INLINE void add_product(Floats& sum, Floats x, Floats y) {
#if HWY_TARGET == HWY_AVX2
  // Left to the compiler, the sums move from register to register, and some spill.
  auto in_place = sum.raw;
  asm("vfmadd231ps %2, %1, %0" : "+x"(in_place) : "x"(x.raw), "x"(y.raw));
  sum.raw = in_place;
#else
  if constexpr (kIsBf16<T>) {
    auto in_place = sum.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(in_place) : "v"(x.raw), "v"(y.raw));
    sum.raw = in_place;
  } else {
    sum = hn::MulAdd(x, y, sum);
  }
#endif
}

// One step: word `k` of each row, or only its first `kBytes`.
template <class T, size_t kBytes = 4, int kRows, int kVectors>
HWY_INLINE void add_products(Floats (&sums)[kRows][kVectors], const std::byte* const (&left)[kRows], int64_t k,
                             const float* panel) {
  Floats right[kVectors];
  CUTAWAY_UNROLL
  for (int v = 0; v < kVectors; ++v) right[v] = load(panel + v * kLanes);
  CUTAWAY_UNROLL
  for (int r = 0; r < kRows; ++r) {
    float word = 0;
    std::memcpy(&word, left[r] + 4 * k, kBytes);
    const Floats x = splat(word);
    CUTAWAY_UNROLL
    for (int v = 0; v < kVectors; ++v) add_product<T>(sums[r][v], x, right[v]);
  }
}

template <class T>
HWY_INLINE Floats load_if(bool cut, int64_t count, const T* from) {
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

template <int kRows, int kVectors, class T>
HWY_INLINE void store_sums(Floats (&sums)[kRows][kVectors], T* out, int64_t stride, int64_t last) {
  if (last < kLanes) {
    for_each_sum(sums, out, stride,
                 [&](Floats& sum, T* at, bool cut) { cut ? store_some(sum, at, last) : store(sum, at); });
  } else if constexpr (kIsBf16<T>) {
    CUTAWAY_UNROLL
    for (int r = 0; r < kRows; ++r, out += stride) {
      CUTAWAY_UNROLL
      for (int v = 0; v + 1 < kVectors; v += 2) store_two(sums[r][v], sums[r][v + 1], out + v * kLanes);
      if (kVectors % 2 == 1) store(sums[r][kVectors - 1], out + (kVectors - 1) * kLanes);
    }
  } else {
    for_each_sum(sums, out, stride, [&](Floats& sum, T* at, bool /*cut*/) { store(sum, at); });
  }
}

// Where a tile's sums lie, as f32.
struct Sums {
  float* first;
  int64_t stride;
};

template <class T, int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Multiplication& job, int64_t row, Sums out, const char* ahead,
                                int64_t ahead_step) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t last = job.columns - (kWidth - kLanes);
  const Finish& finish = job.finish;
  // The result, or null where the sums are all that is wanted of bf16, and its residual.
  const auto [result, residual, stride] = [&] {
    if constexpr (kIsBf16<T>) {
      return std::tuple(finish.halves.out, finish.halves.residual, finish.halves.stride);
    } else {
      return std::tuple(job.out, finish.residual, job.out_stride);
    }
  }();

  Floats sums[kRows][kVectors];
  if (job.continues) {
    for_each_sum(sums, out.first, out.stride,
                 [&](Floats& sum, const float* at, bool cut) { sum = load_if(cut, last, at); });
  } else {
    CUTAWAY_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const bool cut = v == kVectors - 1;
      const Floats bias = finish.bias                        ? load_if(cut, last, finish.bias + v * kLanes)
                          : kIsBf16<T> && finish.halves.bias ? load_if(cut, last, finish.halves.bias + v * kLanes)
                                                             : splat(0);
      CUTAWAY_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = bias;
    }
  }

  const float* panel = job.panel;
  const int64_t words = kIsBf16<T> ? job.left.depth >> 1 : job.left.depth;
  const bool is_odd = kIsBf16<T> && (job.left.depth & 1) != 0;
  int64_t next_row = (row + kRows) * stride;
  const int64_t next_end = std::min<int64_t>(row + 2 * kRows, job.rows) * stride;
  for (int64_t segment = 0; segment < job.left.segments; ++segment) {
    const void* const* starts = job.left.starts + segment * job.left.stride + row;
    if (HWY_UNLIKELY(starts[0] == job.left.padding) && std::count(starts, starts + kRows, starts[0]) == kRows) {
      panel += (words + is_odd) * kWidth;
      continue;
    }
    const std::byte* left[kRows];
    CUTAWAY_UNROLL
    for (int r = 0; r < kRows; ++r) {
      left[r] = static_cast<const std::byte*>(starts[r]) + job.left.offset * int64_t{sizeof(T)} + 4 * words;
    }
    const auto add_several = [&](int64_t k) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_step;
      CUTAWAY_UNROLL
      for (int i = 0; i < kStepsAtOnce; ++i, panel += kWidth) add_products<T>(sums, left, k + i, panel);
    };
    // Counting up to zero saves a register, and there is none to spare.
    int64_t k = -words;
    // The next tile's rows are asked for one at a time. All at once, they would stall the processor.
    for (; k <= -2 * kStepsAtOnce && next_row < next_end; k += 2 * kStepsAtOnce, next_row += stride) {
      constexpr int kLine = 64 / sizeof(T);
      CUTAWAY_UNROLL
      for (int c = 0; c < kWidth; c += kLine) __builtin_prefetch(result + next_row + c, 1, 2);
      add_several(k);
      if (residual != nullptr) {
        CUTAWAY_UNROLL
        for (int c = 0; c < kWidth; c += kLine) __builtin_prefetch(residual + next_row + c, 0, 2);
      }
      add_several(k + kStepsAtOnce);
    }
    if constexpr (kRows == 1 && !kIsBf16<T>) {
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
    for (; k < 0; ++k, panel += kWidth) add_products<T>(sums, left, k, panel);
    if (is_odd) add_products<T, sizeof(T)>(sums, left, 0, std::exchange(panel, panel + kWidth));
  }

  if (residual != nullptr) {
    for_each_sum(sums, residual + row * stride, stride,
                 [&](Floats& sum, const T* at, bool cut) { sum += load_if(cut, last, at); });
  }
  if (finish.clamps) {
    const Floats low = splat(finish.low);
    const Floats high = splat(finish.high);
    for_each_sum(sums, out.first, 0, [&](Floats& sum, float* /*at*/, bool /*cut*/) { sum = clamped(sum, low, high); });
  }
  if (kIsBf16<T> && rounds_at_once(finish)) return store_sums(sums, result + row * stride, stride, last);
  store_sums(sums, out.first, out.stride, last);
}

constexpr VectorUnit kUnit{kLanes, kLanes == 16 ? 4 : 3, kLanes == 16 ? 32 : 16};
constexpr int kMostRows = 8;
using TileKernel = void (*)(const Multiplication&, int64_t, Sums, const char*, int64_t);

template <class T, int kVectors, size_t... kRow>
constexpr std::array<TileKernel, kMostRows> kernels_for(std::index_sequence<kRow...> /*rows*/) {
  return {multiply_tile<T, kRow + 1, kVectors>...};
}

template <class T, size_t... kVector>
constexpr auto all_kernels(std::index_sequence<kVector...> /*vectors*/) {
  return std::array{kernels_for<T, kVector + 1>(std::make_index_sequence<kUnit.tile_rows(kVector + 1)>())...};
}

template <class T>
void multiply_rows(const Multiplication& job) {
  static constexpr auto kKernels = all_kernels<T>(std::make_index_sequence<kUnit.widest_panel>());
  const int vectors = static_cast<int>((job.columns + kLanes - 1) / kLanes);
  const int rows = static_cast<int>(job.rows);
  const int tiles = (rows + kUnit.tile_rows(vectors) - 1) / kUnit.tile_rows(vectors);
  const int64_t words = job.left.depth * int64_t{sizeof(T)} / 4;
  const int64_t steps = std::max<int64_t>(job.left.segments * (words / kStepsAtOnce), 1);
  const int64_t ahead_step = std::min<int64_t>(64, (job.next.bytes + steps * tiles - 1) / (steps * tiles));
  const auto* ahead = static_cast<const char*>(job.next.bytes > 0 ? job.next.start : job.panel);
  // Sums that only wait for an activation on their way to bf16 all take the same few cache lines.
  HWY_ALIGN float near[kMostRows * kUnit.widest_panel * kLanes];
  const bool stay_near = kIsBf16<T> && job.finish.halves.out != nullptr && !job.continues;

  // Tiles of nearly equal height leave no thin one, which would wait on its few sums.
  const int lowest = rows / tiles;
  for (int tile = 0, row = 0; tile < tiles; ++tile, ahead += ahead_step * steps) {
    const int height = lowest + (tile < rows % tiles ? 1 : 0);
    const Sums out = stay_near ? Sums{near, vectors * kLanes} : Sums{job.out + row * job.out_stride, job.out_stride};
    kKernels[vectors - 1][height - 1](job, row, out, ahead, ahead_step);
    activate(job.finish, out.first, out.stride, row, height, job.columns);
    row += height;
  }
}

}  // namespace

VectorUnit vector_unit() { return kUnit; }

bool has_bf16() {
#if HWY_TARGET <= HWY_AVX3
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

void multiply(const Multiplication& job) {
  if (job.dtype == DType::bf16) return multiply_rows<Half>(job);
  multiply_rows<float>(job);
}

void interleave_rows(const Bf16* first, const Bf16* second, int64_t count, float* words) {
  for (int64_t c = 0; c < count; c += kLanes) {
    const auto low = hn::ShiftRight<16>(hn::BitCast(hn::ScalableTag<uint32_t>(), load(first + c, count - c)));
    const Floats high = second != nullptr ? load(second + c, count - c) : splat(0);
    store(hn::Or(hn::BitCast(kFloats, low), high), words + c, count - c);
  }
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(vector_unit);
HWY_EXPORT(has_bf16);
HWY_EXPORT(multiply);
HWY_EXPORT(interleave_rows);

VectorUnit vector_unit() { return HWY_DYNAMIC_DISPATCH(vector_unit)(); }
bool has_bf16() { return HWY_DYNAMIC_DISPATCH(has_bf16)(); }
void multiply(const Multiplication& job) { HWY_DYNAMIC_DISPATCH(multiply)(job); }
void interleave_rows(const Bf16* first, const Bf16* second, int64_t count, float* words) {
  HWY_DYNAMIC_DISPATCH(interleave_rows)(first, second, count, words);
}

}  // namespace cutaway::cpu::simd
#endif
