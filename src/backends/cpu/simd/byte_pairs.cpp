#include "backends/cpu/simd/byte_pairs.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <type_traits>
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

HWY_INLINE Integers sum_of_words(Words x, Words y) { return hn::WidenMulPairwiseAdd(kIntegers, x, y); }
HWY_INLINE Words sum_of_bytes(Words x, Words y) {
  return hn::SatWidenMulPairwiseAdd(kWords, hn::BitCast(kUnsigned, x), hn::BitCast(kSigned, y));
}

// Vector `v` of so many, which are cut into panels.
HWY_INLINE Words load_weights(const int8_t* panels, int64_t vectors, int64_t depth, int64_t quad, uint64_t v) {
  const int64_t first = v / kMostVectors * kMostVectors;
  const int64_t place = quad * std::min<int64_t>(kMostVectors, vectors - first) + v - first;
  return load_words(panels + first * kLanes * depth + place * kVectorBytes);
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
    for (int64_t row = 1; row <= rows; ++row) std::memset(into.bytes + row * into.depth - kRun, 0, kRun);
  }
  const auto by = table.depth >= kVectorBytes ? gather_by<kVectorBytes>
                  : table.depth >= 16         ? gather_by<16>
                  : table.depth >= 8          ? gather_by<8>
                                              : gather_by<kQuad>;
  by(table, rows, into.bytes, into.depth);
  hn::StoreU(hn::Zero(kUnsigned), kUnsigned, into.bytes + rows * into.depth);
}

// Notes the outliers of a block, and changes no byte until all are known.
class OutlierList {
 public:
  // Finding one costs about what a faster way of summing gains on 256 vectors of weights.
  OutlierList(int64_t rows, PairRows& left)
      : left_(left),
        quads_(rows * left.depth / kQuad),
        apart_(kFewestQuadsForEachOutlier + 256 * kLanes / left.columns) {}

  int64_t quads() const { return quads_; }

  // Returns false if there are too many.
  bool add(uint32_t quad, uint32_t bytes) {
    constexpr int64_t kFairSample = 256;
    if ((count_ + 1) * apart_ > std::min(quad + kFairSample, quads_)) return false;
    const auto row_quads = static_cast<uint32_t>(left_.depth / kQuad);
    left_.outliers[count_++] = {static_cast<int32_t>(quad / row_quads), static_cast<int32_t>(quad % row_quads), bytes};
    return true;
  }

  void take_out() const {
    auto* quads = reinterpret_cast<uint32_t*>(left_.bytes);
    const int64_t row_quads = left_.depth / kQuad;
    for (const Outlier& outlier : std::span(left_.outliers, count_)) {
      quads[outlier.row * row_quads + outlier.quad] -= outlier.bytes;
    }
    left_.outlier_count = count_;
  }

 private:
  PairRows& left_;
  int64_t quads_;
  int64_t apart_;
  int64_t count_ = 0;
};

// The squares of each run's pairs: in each block of 128 bits, those of its first two quads and of its last two.
template <class D>
HWY_INLINE std::array<hn::Vec<D>, 2> squares_of(D sums, hn::Vec<hn::Repartition<uint8_t, D>> bytes) {
  constexpr hn::Repartition<uint8_t, D> kBytes;
  constexpr hn::Repartition<int16_t, D> kWide;
  const auto low = hn::BitCast(kWide, hn::InterleaveLower(kBytes, bytes, hn::Zero(kBytes)));
  const auto high = hn::BitCast(kWide, hn::InterleaveUpper(kBytes, bytes, hn::Zero(kBytes)));
  return {hn::WidenMulPairwiseAdd(sums, low, low), hn::WidenMulPairwiseAdd(sums, high, high)};
}

template <class Vector>
HWY_INLINE Vector sums_of(const std::array<Vector, 2>& squares) {
  return squares[0] + squares[1] + hn::Shuffle1032(squares[0] + squares[1]);
}

// Takes from the run's largest quad, until what is left is within the limits.
HWY_INLINE bool thin_run(const uint8_t* run, const int32_t* limits, int64_t first_quad, OutlierList& list) {
  constexpr hn::Full128<int32_t> kQuads;
  constexpr hn::Full128<uint8_t> kBytes;
  auto bytes = hn::LoadU(kBytes, run);
  while (true) {
    const auto squares = squares_of(kQuads, bytes);
    const auto exceeds = sums_of(squares) > hn::LoadU(kQuads, limits);
    if (hn::AllFalse(kQuads, exceeds)) return true;
    const auto low = hn::IfThenElseZero(exceeds, squares[0]);
    const auto high = hn::IfThenElseZero(exceeds, squares[1]);
    const auto sizes =
        hn::ShiftLeft<2>(hn::ConcatEven(kQuads, high, low) + hn::ConcatOdd(kQuads, high, low)) + hn::Iota(kQuads, 0);
    const auto largest = hn::MaxOfLanes(kQuads, sizes);
    const auto part = hn::IfThenElseZero(sizes == largest, hn::BitCast(kQuads, hn::Min(bytes, hn::Set(kBytes, 128))));
    if (!list.add(first_quad + (hn::GetLane(largest) & 3), hn::ReduceSum(kQuads, part))) return false;
    bytes -= hn::BitCast(kBytes, part);
  }
}

// Calls `visit(first quad of a vector, that quad's place in its row)` until that gives false.
template <class Visit>
HWY_INLINE bool for_each_vector(int64_t quads, int64_t row_quads, Visit visit) {
  const int64_t step = kLanes % row_quads;
  for (int64_t first = 0, in_row = 0; first < quads; first += kLanes) {
    if (!visit(first, in_row)) return false;
    in_row += in_row + step < row_quads ? step : step - row_quads;
  }
  return true;
}

bool fit_runs(int64_t rows, PairRows& left) {
  OutlierList list(rows, left);
  const uint8_t* all = left.bytes;
  const int32_t* limits = left.limits.runs;
  const bool fits = for_each_vector(list.quads(), left.depth / kQuad, [&](int64_t first, int64_t in_row) HWY_ATTR {
    const Integers sums = sums_of(squares_of(kIntegers, hn::LoadU(kUnsigned, all + first * kQuad)));
    uint64_t found = hn::BitsFromMask(kIntegers, sums > hn::LoadU(kIntegers, limits + in_row));
    while (HWY_UNLIKELY(found != 0)) {
      const int64_t lane = hwy::Num0BitsBelowLS1Bit_Nonzero64(found) / 4 * 4;
      if (!thin_run(all + (first + lane) * kQuad, limits + in_row + lane, first + lane, list)) return false;
      found &= ~(uint64_t{15} << lane);
    }
    return true;
  });
  if (fits) list.take_out();
  return fits;
}

bool fit_pairs(int64_t rows, PairRows& left) {
  OutlierList list(rows, left);
  const uint8_t* all = left.bytes;
  const int16_t* limits = left.limits.pairs;
  const bool fits = for_each_vector(list.quads(), left.depth / kQuad, [&](int64_t first, int64_t in_row) HWY_ATTR {
    const Words bytes = load_words(all + first * kQuad);
    const Words beyond = load_words(limits + 2 * in_row);
    // Half of the bound. It may reach 32768, which only a sum of negative products can.
    const Words half = hn::Max(sum_of_bytes(bytes, hn::ShiftLeft<8>(beyond) + hn::Set(kWords, 64)),
                               sum_of_bytes(bytes, beyond + hn::Set(kWords, 64 << 8)));
    const auto excess = hn::SaturatedSub(hn::BitCast(kUnsignedWords, half), hn::Set(kUnsignedWords, 16384));
    uint64_t found = hn::BitsFromMask(kIntegers, hn::BitCast(kIntegers, excess) > hn::Zero(kIntegers));
    if (HWY_LIKELY(found == 0)) return true;
    HWY_ALIGN int32_t parts[kLanes];
    hn::Store(hn::BitCast(kIntegers, hn::SaturatedSub(hn::BitCast(kUnsigned, bytes), hn::Set(kUnsigned, 128))),
              kIntegers, parts);
    for (; found != 0; found &= found - 1) {
      const size_t lane = hwy::Num0BitsBelowLS1Bit_Nonzero64(found);
      if (!list.add(first + lane, parts[lane])) return false;
    }
    return true;
  });
  if (fits) list.take_out();
  return fits;
}

void widen(int64_t count, uint8_t* bytes, uint8_t* odd_bytes) {
  for (int64_t at = 0; at < count; at += kVectorBytes) {
    const Words both = load_words(bytes + at);
    hn::StoreU(even_of_unsigned(both), kWords, reinterpret_cast<int16_t*>(bytes + at));
    hn::StoreU(odd_of_unsigned(both), kWords, reinterpret_cast<int16_t*>(odd_bytes + at));
  }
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

// As no u8 is negative, the positive weights bound a sum from above, and the negative ones from below.
void find_limits(const int8_t* panels, int64_t columns, int64_t depth, const Limits& limits) {
  const int64_t vectors = (columns + kLanes - 1) / kLanes;
  const int64_t quads = depth / kQuad;
  const auto half_of = [](Words both, int half) HWY_ATTR {
    const Integers lanes = hn::BitCast(kIntegers, both);
    return half == 0 ? hn::And(lanes, hn::Set(kIntegers, 0xffff)) : hn::ShiftRight<16>(lanes);
  };
  for (int64_t run = 0; run < quads; run += 4) {
    Integers largest_squares[2] = {hn::Set(kIntegers, 1), hn::Set(kIntegers, 1)};
    Words largest_pairs[4];
    for (Words& largest : largest_pairs) largest = hn::Set(kWords, 128);
    for (int64_t v = 0; v < vectors; ++v) {
      for (const int16_t sign : {1, -1}) {
        Integers squares[2] = {hn::Zero(kIntegers), hn::Zero(kIntegers)};
        for (int i = 0; i < 4; ++i) {
          const Words weights = load_weights(panels, vectors, depth, run + i, v);
          const Words even = hn::Max(even_of_signed(weights) * hn::Set(kWords, sign), hn::Zero(kWords));
          const Words odd = hn::Max(odd_of_signed(weights) * hn::Set(kWords, sign), hn::Zero(kWords));
          largest_pairs[i] = hn::Max(largest_pairs[i], even + odd);
          for (int half = 0; half < 2; ++half) squares[half] += half_of(even * even, half) + half_of(odd * odd, half);
        }
        for (int half = 0; half < 2; ++half) largest_squares[half] = hn::Max(largest_squares[half], squares[half]);
      }
    }
    for (int i = 0; i < 4; ++i) limits.runs[run + i] = 32767 * 32767 / hn::ReduceMax(kIntegers, largest_squares[i % 2]);
    for (int i = 0; i < 8; ++i) {
      limits.pairs[2 * run + i] = (hn::ReduceMax(kIntegers, half_of(largest_pairs[i / 2], i % 2)) - 127) / 2;
    }
  }
  for (int64_t i = 0; i < kLanes; ++i) limits.runs[quads + i] = limits.runs[i];
  for (int64_t i = 0; i < 2 * kLanes; ++i) limits.pairs[2 * quads + i] = limits.pairs[i];
}

void prepare_pairs(const RowTable& table, int64_t rows, PairRows& prepared) {
  gather(table, rows, prepared);
  prepared.quads = (table.segments * table.depth + kQuad - 1) / kQuad;
  prepared.outlier_count = 0;
  prepared.summing = !kMultipliesBytes           ? Summing::widened
                     : fit_runs(rows, prepared)  ? Summing::runs
                     : fit_pairs(rows, prepared) ? Summing::pairs
                                                 : Summing::widened;
  if (prepared.summing == Summing::widened) widen(rows * prepared.depth, prepared.bytes, prepared.odd_bytes);
}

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
HWY_EXPORT(find_limits);
HWY_EXPORT(prepare_pairs);
HWY_EXPORT(multiply_pairs);

int64_t widest_pair_panel() { return HWY_DYNAMIC_DISPATCH(widest_pair_panel)(); }
void find_limits(const int8_t* panels, int64_t columns, int64_t depth, const Limits& limits) {
  HWY_DYNAMIC_DISPATCH(find_limits)(panels, columns, depth, limits);
}
void prepare_pairs(const RowTable& table, int64_t rows, PairRows& prepared) {
  HWY_DYNAMIC_DISPATCH(prepare_pairs)(table, rows, prepared);
}
void multiply_pairs(const PairMultiplication& job) { HWY_DYNAMIC_DISPATCH(multiply_pairs)(job); }

}  // namespace cutaway::cpu::simd
#endif
