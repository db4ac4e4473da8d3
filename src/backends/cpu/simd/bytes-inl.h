// What the kernels for bytes share.
#if defined(CUTAWAY_CPU_BYTES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUTAWAY_CPU_BYTES_INL
#undef CUTAWAY_CPU_BYTES_INL
#else
#define CUTAWAY_CPU_BYTES_INL
#endif

#include <algorithm>

#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {

inline constexpr bool kMayHaveVnni = kLanes >= 8;
inline constexpr bool kMultipliesBytes = kLanes > 4;  // SSE2 cannot.
inline constexpr int64_t kVectorBytes = 4 * kLanes;
inline constexpr int kMostVectors = kLanes == 16 ? 4 : 2;  // In a panel.
inline constexpr hn::Repartition<uint8_t, decltype(kIntegers)> kUnsigned;
inline constexpr hn::Repartition<int8_t, decltype(kIntegers)> kSigned;
inline constexpr hn::Repartition<int16_t, decltype(kIntegers)> kWords;
inline constexpr hn::Repartition<uint16_t, decltype(kIntegers)> kUnsignedWords;
using Bytes = hn::Vec<decltype(kUnsigned)>;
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

// Highway has VNNI only in targets that need much else besides, which would leave out processors that have it.
template <bool kNative>
HWY_INLINE void add_quads(Integers& sum, Integers left, Integers right) {
  auto in_place = sum.raw;
  if constexpr (!kNative) {
    in_place =
        hn::SumOfMulQuadAccumulate(kIntegers, hn::BitCast(kUnsigned, left), hn::BitCast(kSigned, right), sum).raw;
  } else if constexpr (kLanes == 16) {
    asm("vpdpbusd %2, %1, %0" : "+v"(in_place) : "v"(left.raw), "v"(right.raw));
  } else {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(in_place) : "x"(left.raw), "x"(right.raw));
  }
  sum.raw = in_place;
}

// Rounds four vectors, which must be within i32's range or below it, and saturates. Each block of 16 bytes gets four
// from the same block of each.
HWY_INLINE Bytes to_bytes_by_blocks(const Floats (&x)[4]) {
#if HWY_TARGET <= HWY_AVX2
  const auto whole = [&](int i) HWY_ATTR { return hn::NearestIntInRange(kIntegers, x[i]).raw; };
#endif
#if HWY_TARGET <= HWY_AVX3
  return {_mm512_packus_epi16(_mm512_packs_epi32(whole(0), whole(1)), _mm512_packs_epi32(whole(2), whole(3)))};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_packus_epi16(_mm256_packs_epi32(whole(0), whole(1)), _mm256_packs_epi32(whole(2), whole(3)))};
#else
  const auto pair = [&](int i) { return hn::OrderedDemote2To(kWords, hn::NearestInt(x[i]), hn::NearestInt(x[i + 1])); };
  return hn::OrderedDemote2To(kUnsigned, pair(0), pair(2));
#endif
}

// The same, with one vector after another.
HWY_INLINE Bytes to_bytes(const Floats (&x)[4]) {
#if HWY_TARGET <= HWY_AVX3
  const auto order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return {_mm512_maskz_permutexvar_epi32(0xffff, order, to_bytes_by_blocks(x).raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_permutevar8x32_epi32(to_bytes_by_blocks(x).raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  return to_bytes_by_blocks(x);
#endif
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
