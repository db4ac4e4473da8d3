// Prepares the left operand of byte_pairs.h: finds how its sums can be taken, and takes the outliers out.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "backends/cpu/simd/byte_pairs.h"
#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/pair_rows.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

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

}  // namespace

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

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(find_limits);
HWY_EXPORT(prepare_pairs);

void find_limits(const int8_t* panels, int64_t columns, int64_t depth, const Limits& limits) {
  HWY_DYNAMIC_DISPATCH(find_limits)(panels, columns, depth, limits);
}
void prepare_pairs(const RowTable& table, int64_t rows, PairRows& prepared) {
  HWY_DYNAMIC_DISPATCH(prepare_pairs)(table, rows, prepared);
}

}  // namespace cutaway::cpu::simd
#endif
