#include "backends/cpu/simd/byte_pairs.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/byte_pairs.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kMostVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kVectorBytes = kLanes * kQuad;
constexpr bool kMultipliesBytes = kLanes > 4;  // SSE2 cannot.
constexpr hn::Repartition<uint8_t, decltype(kIntegers)> kUnsigned;
constexpr hn::Repartition<int8_t, decltype(kIntegers)> kSigned;
constexpr hn::Repartition<int16_t, decltype(kIntegers)> kWords;
constexpr hn::Repartition<uint16_t, decltype(kIntegers)> kUnsignedWords;
using Words = hn::Vec<decltype(kWords)>;

HWY_INLINE Words load_words(const void* from) { return hn::LoadU(kWords, static_cast<const int16_t*>(from)); }
HWY_INLINE Words even_of_signed(Words x) { return hn::ShiftRight<8>(hn::ShiftLeft<8>(x)); }
HWY_INLINE Words odd_of_signed(Words x) { return hn::ShiftRight<8>(x); }
HWY_INLINE Words even_of_unsigned(Words x) { return hn::And(x, hn::Set(kWords, 0xff)); }
HWY_INLINE Words odd_of_unsigned(Words x) {
  return hn::BitCast(kWords, hn::ShiftRight<8>(hn::BitCast(kUnsignedWords, x)));
}

HWY_INLINE Words splat_quad(const void* from) {
  float quad = 0;  // As a float, it is broadcast by the load itself.
  std::memcpy(&quad, from, kQuad);
  return hn::BitCast(kWords, splat(quad));
}

// The last copy of a segment overlaps the one before.
template <int64_t kAtOnce>
void gather_by(const RowTable table, int64_t rows, uint8_t* out, int64_t stride) {
  const int64_t last = table.depth - kAtOnce;
  for (int64_t segment = 0; segment < table.segments; ++segment) {
    for (int64_t row = 0; row < rows; ++row) {
      const auto* from = static_cast<const uint8_t*>(table.starts[segment * table.stride + row]) + table.offset;
      uint8_t* to = out + row * stride + segment * table.depth;
      const auto copy = [&](int64_t at) HWY_ATTR {
        constexpr hn::FixedTag<uint8_t, kAtOnce> kSome;
        hn::StoreU(hn::LoadU(kSome, from + at), kSome, to + at);
        asm("" : "+r"(to));  // Or the loop becomes a call of memcpy.
      };
      for (int64_t at = 0; at < last; at += kAtOnce) copy(at);
      copy(last);
    }
  }
}

void gather(const RowTable& table, int64_t rows, const PairRows& into) {
  if (table.segments * table.depth < into.depth) {
    for (int64_t row = 1; row <= rows; ++row) std::memset(into.bytes + row * into.depth - kQuad, 0, kQuad);
  }
  const auto by = table.depth >= kVectorBytes ? gather_by<kVectorBytes>
                  : table.depth >= 16         ? gather_by<16>
                  : table.depth >= 8          ? gather_by<8>
                                              : gather_by<kQuad>;
  by(table, rows, into.bytes, into.depth);
  hn::StoreU(hn::Zero(kUnsigned), kUnsigned, into.bytes + rows * into.depth);
}

// Returns false, and changes no byte, if there are too many.
bool take_out_outliers(int64_t rows, PairRows& left) {
  const int64_t row_quads = left.depth / kQuad;
  const int64_t quads = rows * row_quads;
  int64_t count = 0;
  for (int64_t first = 0; first < quads; first += kLanes) {
    const auto bytes = hn::LoadU(kUnsigned, left.bytes + first * kQuad);
    const Words sums = hn::SatWidenMulPairwiseAdd(kWords, bytes, hn::Set(kSigned, 1));
    const auto excess = hn::SaturatedSub(hn::BitCast(kUnsignedWords, sums), hn::Set(kUnsignedWords, 256));
    uint64_t found = hn::BitsFromMask(kIntegers, hn::BitCast(kIntegers, excess) > hn::Zero(kIntegers));
    for (; HWY_UNLIKELY(found != 0); found &= found - 1) {
      constexpr int64_t kFairSample = 512;
      if ((count + 1) * kQuadsForEachOutlier > std::min(first + kFairSample, quads)) return false;
      const auto quad = static_cast<uint32_t>(first + hwy::Num0BitsBelowLS1Bit_Nonzero64(found));
      Outlier& outlier = left.outliers[count++];
      outlier = {static_cast<int32_t>(quad / row_quads), static_cast<int32_t>(quad % row_quads)};
      std::memcpy(&outlier.bytes, left.bytes + quad * kQuad, kQuad);
    }
  }
  for (const Outlier* outlier = left.outliers; outlier < left.outliers + count; ++outlier) {
    std::memset(left.bytes + outlier->row * left.depth + outlier->quad * kQuad, 0, kQuad);
  }
  left.outlier_count = count;
  return true;
}

void widen(int64_t count, uint8_t* bytes, uint8_t* odd_bytes) {
  for (int64_t at = 0; at < count; at += kVectorBytes) {
    const Words both = load_words(bytes + at);
    hn::StoreU(even_of_unsigned(both), kWords, reinterpret_cast<int16_t*>(bytes + at));
    hn::StoreU(odd_of_unsigned(both), kWords, reinterpret_cast<int16_t*>(odd_bytes + at));
  }
}

// Adds `product(quad of a row, weights(vector of the panel))` to each sum.
template <int kRows, int kVectors, class Weights, class Product>
HWY_INLINE void add_step(Integers (&sums)[kRows][kVectors], const uint8_t* const (&left)[kRows], int64_t k,
                         const int8_t* panel, Weights weights, Product product) {
  Words right[kVectors];
  CUTAWAY_UNROLL
  for (int v = 0; v < kVectors; ++v) right[v] = weights(load_words(panel + v * kVectorBytes));
  CUTAWAY_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Words quad = splat_quad(left[r] + k);
    CUTAWAY_UNROLL
    for (int v = 0; v < kVectors; ++v) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
      // Left to the compiler, all products come first, or the sums move from register to register. Both spill.
      asm volatile("vpaddd %1, %0, %0" : "+v"(sums[r][v].raw) : "v"(product(quad, right[v]).raw));
#else
      sums[r][v] += product(quad, right[v]);
#endif
    }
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

template <bool kIsWidened, int kRows, int kVectors>
void multiply_tiles(const Tiles& tiles) {
  const int64_t depth = tiles.left->depth;
  const int64_t to_odd = tiles.left->odd_bytes - tiles.left->bytes;
  const int64_t ahead_step = tiles.ahead_step;
  const char* ahead = tiles.ahead;
  const auto same = [](Words x) HWY_ATTR { return x; };
  const auto even = [](Words x) HWY_ATTR { return even_of_signed(x); };
  const auto odd = [](Words x) HWY_ATTR { return odd_of_signed(x); };
  const auto of_words = [](Words x, Words y) HWY_ATTR { return hn::WidenMulPairwiseAdd(kIntegers, x, y); };
  const auto of_bytes = [&](Words x, Words y) HWY_ATTR {
    return of_words(hn::SatWidenMulPairwiseAdd(kWords, hn::BitCast(kUnsigned, x), hn::BitCast(kSigned, y)),
                    hn::Set(kWords, 1));
  };
  for (int64_t row = 0; row < tiles.count * kRows; row += kRows) {
    Integers sums[kRows][kVectors];
    const uint8_t* left[kRows];
    CUTAWAY_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kIntegers);
    CUTAWAY_UNROLL
    for (int r = 0; r < kRows; ++r) left[r] = tiles.left->bytes + (tiles.first_row + row + r + 1) * depth;
    const int8_t* panel = tiles.panel;
    int64_t k = -depth;
    do {
      __builtin_prefetch(ahead, 0, 2);
      if constexpr (kIsWidened) {
        add_step(sums, left, k, panel, even, of_words);
        int64_t odd_k = k + to_odd;
        asm volatile("" : "+r"(panel), "+r"(odd_k));  // There are no registers for the weights, or for more rows.
        add_step(sums, left, odd_k, panel, odd, of_words);
      } else {
        add_step(sums, left, k, panel, same, of_bytes);
      }
      panel += kVectors * kVectorBytes;
      ahead += ahead_step;
    } while ((k += kQuad) < 0);
    int32_t* out = tiles.out + row * 4 * kLanes;
    CUTAWAY_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      hn::StoreU(sums[i / kVectors][i % kVectors], kIntegers, out + (i / kVectors * 4 + i % kVectors) * kLanes);
    }
  }
}

template <bool kIsWidened>
constexpr int kTileRows = kIsWidened || kLanes == 16 ? kPairTileRows : kPairTileRows - 1;  // One register holds ones.

template <bool kIsWidened, size_t... kShape>
void multiply_panels(const PairMultiplication& job, std::index_sequence<kShape...> /*shapes*/) {
  constexpr int kRows = kTileRows<kIsWidened>;
  static constexpr std::array kKernels{multiply_tiles<kIsWidened, kShape % kRows + 1, kShape / kRows + 1>...};
  const int vectors = static_cast<int>((job.columns + kLanes - 1) / kLanes);
  const int rows = static_cast<int>(job.rows);
  const int count = (rows + kRows - 1) / kRows;
  const int lowest = rows / count;
  const int taller = rows % count;
  const int64_t quads = job.left->depth / kQuad;
  const int64_t steps = quads * count * ((vectors + kMostVectors - 1) / kMostVectors);
  const int64_t ahead_step = job.next.bytes == 0 ? 0 : std::min<int64_t>(64, (job.next.bytes + steps - 1) / steps);
  const auto* ahead = static_cast<const char*>(job.next.bytes > 0 ? job.next.start : job.panels);
  for (int64_t vector = 0; vector < vectors; vector += kMostVectors) {
    const auto run = [&](int64_t row, int64_t tiles, int height) {
      kKernels[(std::min<int64_t>(kMostVectors, vectors - vector) - 1) * kRows + height - 1](
          {job.left, job.first_row + row, tiles, job.panels + vector * quads * kVectorBytes,
           job.out + (row * 4 + vector) * kLanes, ahead, ahead_step});
      ahead += tiles * quads * ahead_step;
    };
    if (taller > 0) run(0, taller, lowest + 1);
    run(int64_t{taller} * (lowest + 1), count - taller, lowest);
  }
}

void add_outliers(const PairMultiplication& job) {
  const PairRows left = *job.left;
  const int64_t vectors = (job.columns + kLanes - 1) / kLanes;
  const Outlier* end = left.outliers + left.outlier_count;
  const Outlier* outlier =
      std::ranges::lower_bound(left.outliers, left.outliers + left.outlier_count, job.first_row, {}, &Outlier::row);
  for (; outlier < end && outlier->row < job.first_row + job.rows; ++outlier) {
    const Words quad = splat_quad(&outlier->bytes);
    int32_t* out = job.out + (outlier->row - job.first_row) * 4 * kLanes;
    for (int64_t v = 0; v < vectors; ++v, out += kLanes) {
      const int64_t first = v / kMostVectors * kMostVectors;
      const int64_t place = outlier->quad * std::min<int64_t>(kMostVectors, vectors - first) + v - first;
      const Words weights = load_words(job.panels + first * kLanes * left.depth + place * kVectorBytes);
      const Integers sums = hn::WidenMulPairwiseAdd(kIntegers, even_of_unsigned(quad), even_of_signed(weights)) +
                            hn::WidenMulPairwiseAdd(kIntegers, odd_of_unsigned(quad), odd_of_signed(weights));
      hn::StoreU(hn::LoadU(kIntegers, out) + sums, kIntegers, out);
    }
  }
}

}  // namespace

int64_t widest_pair_panel() { return kMostVectors * kLanes; }

void prepare_pairs(const RowTable& table, int64_t rows, PairRows& prepared) {
  gather(table, rows, prepared);
  prepared.is_widened = !kMultipliesBytes || !take_out_outliers(rows, prepared);
  if (prepared.is_widened) widen(rows * prepared.depth, prepared.bytes, prepared.odd_bytes);
}

void multiply_pairs(const PairMultiplication& job) {
  if constexpr (kMultipliesBytes) {
    if (!job.left->is_widened) {
      multiply_panels<false>(job, std::make_index_sequence<kTileRows<false> * kMostVectors>());
      return add_outliers(job);
    }
  }
  multiply_panels<true>(job, std::make_index_sequence<kTileRows<true> * kMostVectors>());
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(widest_pair_panel);
HWY_EXPORT(prepare_pairs);
HWY_EXPORT(multiply_pairs);

int64_t widest_pair_panel() { return HWY_DYNAMIC_DISPATCH(widest_pair_panel)(); }
void prepare_pairs(const RowTable& table, int64_t rows, PairRows& prepared) {
  HWY_DYNAMIC_DISPATCH(prepare_pairs)(table, rows, prepared);
}
void multiply_pairs(const PairMultiplication& job) { HWY_DYNAMIC_DISPATCH(multiply_pairs)(job); }

}  // namespace cutaway::cpu::simd
#endif
