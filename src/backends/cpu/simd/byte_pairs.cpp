#include "backends/cpu/simd/byte_pairs.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/byte_pairs.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Words splat_quad(const void* from) {
  float quad = 0;  // As a float, it is broadcast by the load itself.
  std::memcpy(&quad, from, kQuad);
  return hn::BitCast(kWords, splat(quad));
}

template <class Vector>
HWY_INLINE void add_in_place(Vector& sum, Vector term) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // Left to the compiler, all products come first, or the sums move from register to register. Both spill.
  auto in_place = sum.raw;
  if constexpr (std::is_same_v<Vector, Words>) {
    asm volatile("vpaddw %1, %0, %0" : "+v"(in_place) : "v"(term.raw));
  } else {
    asm volatile("vpaddd %1, %0, %0" : "+v"(in_place) : "v"(term.raw));
  }
  sum.raw = in_place;
#else
  sum += term;
#endif
}

// Calls `take(sum, quad of its row, weights(its vector of the panel))` for each sum.
template <class Sum, int kRows, int kVectors, class Weights, class Take>
HWY_INLINE void take_quad(Sum (&sums)[kRows][kVectors], const uint8_t* const (&left)[kRows], int64_t k,
                          const int8_t* panel, Weights weights, Take take) {
  Words right[kVectors];
  CUTAWAY_UNROLL
  for (int v = 0; v < kVectors; ++v) right[v] = weights(load_words(panel + v * kVectorBytes));
  CUTAWAY_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Words quad = splat_quad(left[r] + k);
    CUTAWAY_UNROLL
    for (int v = 0; v < kVectors; ++v) take(sums[r][v], quad, right[v]);
  }
}

// Tiles of one height, times one panel.
struct Tiles {
  const PairRows* left;
  int64_t first_row;
  int64_t count;
  const int8_t* panel;
  int32_t* out;
  const char* ahead;
  int64_t ahead_step;
};

// Calls `visit(sum, its place in the result)`.
template <class Sum, int kRows, int kVectors, class Visit>
HWY_INLINE void for_each_sum(Sum (&sums)[kRows][kVectors], int32_t* out, Visit visit) {
  CUTAWAY_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    visit(sums[i / kVectors][i % kVectors], out + (i / kVectors * 4 + i % kVectors) * kLanes);
  }
}

// The registers hold the sums of a run, and the result those of all runs before it.
template <int kRows, int kVectors>
HWY_INLINE void sum_runs(const uint8_t* const (&left)[kRows], int64_t depth, const int8_t* panel, int32_t* out,
                         const char* ahead, int64_t ahead_step) {
  const auto same = [](Words x) HWY_ATTR { return x; };
  Words sums[kRows][kVectors];
  for_each_sum(sums, out, [](Words& /*sum*/, int32_t* at) HWY_ATTR { hn::StoreU(hn::Zero(kIntegers), kIntegers, at); });
  for (int64_t k = -depth; k < 0; k += kRun) {
    CUTAWAY_UNROLL
    for (int64_t i = 0; i < kRun; i += kQuad, panel += kVectors * kVectorBytes, ahead += ahead_step) {
      __builtin_prefetch(ahead, 0, 2);
      take_quad(sums, left, k + i, panel, same, [i](Words& sum, Words x, Words w) HWY_ATTR {
        if (i > 0) return add_in_place(sum, sum_of_bytes(x, w));
        sum = sum_of_bytes(x, w);
      });
    }
    for_each_sum(sums, out, [](Words& sum, int32_t* at) HWY_ATTR {
      hn::StoreU(sum_of_words(sum, hn::Set(kWords, 1)) + hn::LoadU(kIntegers, at), kIntegers, at);
    });
  }
}

// `to_odd` leads from the even bytes of widened rows to their odd ones.
template <Summing kSumming, int kRows, int kVectors>
HWY_INLINE void sum_quads(const uint8_t* const (&left)[kRows], int64_t depth, int64_t to_odd, const int8_t* panel,
                          int32_t* out, const char* ahead, int64_t ahead_step) {
  const auto add_words = [](Integers& sum, Words x, Words w) HWY_ATTR { add_in_place(sum, sum_of_words(x, w)); };
  Integers sums[kRows][kVectors];
  for_each_sum(sums, out, [](Integers& sum, int32_t* /*at*/) HWY_ATTR { sum = hn::Zero(kIntegers); });
  int64_t k = -depth;
  do {
    __builtin_prefetch(ahead, 0, 2);
    if constexpr (kSumming == Summing::widened) {
      take_quad(sums, left, k, panel, [](Words w) HWY_ATTR { return even_of_signed(w); }, add_words);
      int64_t odd_k = k + to_odd;
      asm volatile("" : "+r"(panel), "+r"(odd_k));  // There are no registers for the weights, or for more rows.
      take_quad(sums, left, odd_k, panel, [](Words w) HWY_ATTR { return odd_of_signed(w); }, add_words);
    } else {
      take_quad(
          sums, left, k, panel, [](Words w) HWY_ATTR { return w; },
          [&](Integers& sum, Words x, Words w) HWY_ATTR { add_words(sum, sum_of_bytes(x, w), hn::Set(kWords, 1)); });
    }
    panel += kVectors * kVectorBytes;
    ahead += ahead_step;
  } while ((k += kQuad) < 0);
  for_each_sum(sums, out, [](Integers& sum, int32_t* at) HWY_ATTR { hn::StoreU(sum, kIntegers, at); });
}

template <Summing kSumming, int kRows, int kVectors>
void multiply_tiles(const Tiles& tiles) {
  const PairRows& rows = *tiles.left;
  const int64_t depth = kSumming == Summing::runs ? rows.depth : rows.quads * kQuad;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const uint8_t* ends[kRows];
    CUTAWAY_UNROLL
    for (int r = 0; r < kRows; ++r) ends[r] = rows.bytes + (tiles.first_row + tile * kRows + r) * rows.depth + depth;
    int32_t* out = tiles.out + tile * kRows * 4 * kLanes;
    const char* ahead = tiles.ahead + tile * rows.quads * tiles.ahead_step;
    if constexpr (kSumming == Summing::runs) {
      sum_runs<kRows, kVectors>(ends, depth, tiles.panel, out, ahead, tiles.ahead_step);
    } else {
      sum_quads<kSumming, kRows, kVectors>(ends, depth, rows.odd_bytes - rows.bytes, tiles.panel, out, ahead,
                                           tiles.ahead_step);
    }
  }
}

// With pairs, one of AVX2's registers holds ones.
template <Summing kSumming>
constexpr int kTileRows = kSumming == Summing::pairs && kLanes < 16 ? kPairTileRows - 1 : kPairTileRows;

template <Summing kSumming, size_t... kShape>
void multiply_panels(const PairMultiplication& job, std::index_sequence<kShape...> /*shapes*/) {
  constexpr int kRows = kTileRows<kSumming>;
  static constexpr std::array kKernels{multiply_tiles<kSumming, kShape % kRows + 1, kShape / kRows + 1>...};
  const int vectors = static_cast<int>((job.columns + kLanes - 1) / kLanes);
  const int rows = static_cast<int>(job.rows);
  const int count = (rows + kRows - 1) / kRows;
  const int lowest = rows / count;
  const int taller = rows % count;
  const int64_t quads = job.left->quads;
  const int64_t steps = quads * count * ((vectors + kMostVectors - 1) / kMostVectors);
  const int64_t ahead_step = job.next.bytes == 0 ? 0 : std::min<int64_t>(64, (job.next.bytes + steps - 1) / steps);
  const auto* ahead = static_cast<const char*>(job.next.bytes > 0 ? job.next.start : job.panels);
  for (int64_t vector = 0; vector < vectors; vector += kMostVectors) {
    const auto run = [&](int64_t row, int64_t tiles, int height) {
      kKernels[(std::min<int64_t>(kMostVectors, vectors - vector) - 1) * kRows + height - 1](
          {job.left, job.first_row + row, tiles, job.panels + vector * kLanes * job.left->depth,
           job.out + (row * 4 + vector) * kLanes, ahead, ahead_step});
      ahead += tiles * quads * ahead_step;
    };
    if (taller > 0) run(0, taller, lowest + 1);
    run(int64_t{taller} * (lowest + 1), count - taller, lowest);
  }
}

template <Summing kSumming>
void multiply_by(const PairMultiplication& job) {
  if constexpr (kMultipliesBytes || kSumming == Summing::widened) {
    multiply_panels<kSumming>(job, std::make_index_sequence<kTileRows<kSumming> * kMostVectors>());
  }
}

template <int kVectors>
void add_outliers(const PairMultiplication job) {
  const PairRows left = *job.left;
  Outlier* end = left.outliers + left.outlier_count;
  const Outlier* outlier = std::ranges::lower_bound(left.outliers, end, job.first_row, {}, &Outlier::row);
  for (; outlier < end && outlier->row < job.first_row + job.rows; ++outlier) {
    const Words bytes = splat_quad(&outlier->bytes);
    const int64_t quad = outlier->quad;
    int32_t* out = job.out + (outlier->row - job.first_row) * 4 * kLanes;
    CUTAWAY_UNROLL
    for (int v = 0; v < kVectors; ++v, out += kLanes) {
      const Words sums = sum_of_bytes(bytes, load_weights(job.panels, kVectors, left.depth, quad, v));
      hn::StoreU(hn::LoadU(kIntegers, out) + sum_of_words(sums, hn::Set(kWords, 1)), kIntegers, out);
    }
  }
}

}  // namespace

int64_t widest_pair_panel() { return kMostVectors * kLanes; }

void multiply_pairs(const PairMultiplication& job) {
  using enum Summing;
  const Summing summing = job.left->summing;
  (summing == runs ? multiply_by<runs> : summing == pairs ? multiply_by<pairs> : multiply_by<widened>)(job);
  constexpr std::array kByWidth{add_outliers<1>, add_outliers<2>, add_outliers<3>, add_outliers<4>};
  if (job.left->outlier_count > 0) kByWidth[(job.columns - 1) / kLanes](job);
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(widest_pair_panel);
HWY_EXPORT(multiply_pairs);

int64_t widest_pair_panel() { return HWY_DYNAMIC_DISPATCH(widest_pair_panel)(); }
void multiply_pairs(const PairMultiplication& job) { HWY_DYNAMIC_DISPATCH(multiply_pairs)(job); }

}  // namespace cutaway::cpu::simd
#endif
