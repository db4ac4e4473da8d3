// Vector arithmetic that the kernels share. Like every -inl.h file, it is compiled once for each target.
#if defined(CUTAWAY_CPU_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUTAWAY_CPU_MATH_INL
#undef CUTAWAY_CPU_MATH_INL
#else
#define CUTAWAY_CPU_MATH_INL
#endif

#include "backends/cpu/simd/targets.h"
// The targets must be chosen first.
#include <hwy/highway.h>

#include <cstdint>
#include <limits>
#include <type_traits>

#include "backends/cpu/tile.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Integers = hn::Vec<hn::ScalableTag<int32_t>>;
inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<int32_t> kIntegers;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Floats x, float* to) { hn::StoreU(x, kFloats, to); }
HWY_INLINE void store_two(Floats first, Floats second, float* to) {
  store(first, to);
  store(second, to + kLanes);
}

// These touch only the first `count` lanes, if that is fewer than all. Without masks the code for that is long, so it
// stays out of line.
#if HWY_TARGET <= HWY_AVX2
#define CUTAWAY_PARTIAL HWY_INLINE
#else
#define CUTAWAY_PARTIAL HWY_NOINLINE inline
#endif
CUTAWAY_PARTIAL Floats load_some(const float* from, int64_t count) { return hn::LoadN(kFloats, from, count); }
CUTAWAY_PARTIAL void store_some(Floats x, float* to, int64_t count) { hn::StoreN(x, kFloats, to, count); }
#undef CUTAWAY_PARTIAL

// Only AVX-512 has kernels for bf16, and they run only where has_bf16(). Highway has its instructions only in targets
// that need much else besides. The other targets never reach these.
inline constexpr bool kMayHaveBf16 = kLanes == 16;
using Half = std::conditional_t<kMayHaveBf16, Bf16, float>;  // Saves the other targets a kernel for bf16.
#if HWY_TARGET <= HWY_AVX3
inline constexpr hn::Rebind<uint16_t, decltype(kFloats)> kHalves;
using Halves = hn::Vec<decltype(kHalves)>;

HWY_INLINE Floats widened(Halves x) { return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kIntegers, x))); }
HWY_INLINE Halves rounded(Floats x) {
  Halves result;
  asm("vcvtneps2bf16 %1, %0" : "=v"(result.raw) : "v"(x.raw));
  return result;
}
HWY_INLINE Floats load(const Bf16* from) {
  return widened(hn::LoadU(kHalves, reinterpret_cast<const uint16_t*>(from)));
}
HWY_INLINE Floats load_some(const Bf16* from, int64_t count) {
  return widened(hn::LoadN(kHalves, reinterpret_cast<const uint16_t*>(from), count));
}
HWY_INLINE void store(Floats x, Bf16* to) { hn::StoreU(rounded(x), kHalves, reinterpret_cast<uint16_t*>(to)); }
HWY_INLINE void store_some(Floats x, Bf16* to, int64_t count) {
  hn::StoreN(rounded(x), kHalves, reinterpret_cast<uint16_t*>(to), count);
}
HWY_INLINE void store_two(Floats first, Floats second, Bf16* to) {
  Floats both;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both.raw) : "v"(first.raw), "v"(second.raw));
  store(both, reinterpret_cast<float*>(to));
}
#else
HWY_INLINE Floats load(const Bf16* /*from*/) { __builtin_trap(); }
HWY_INLINE Floats load_some(const Bf16* /*from*/, int64_t /*count*/) { __builtin_trap(); }
HWY_INLINE void store(Floats /*x*/, Bf16* /*to*/) { __builtin_trap(); }
HWY_INLINE void store_some(Floats /*x*/, Bf16* /*to*/, int64_t /*count*/) { __builtin_trap(); }
HWY_INLINE void store_two(Floats /*first*/, Floats /*second*/, Bf16* /*to*/) { __builtin_trap(); }
#endif

template <class T>
HWY_INLINE Floats load(const T* from, int64_t count) {
  return HWY_LIKELY(count >= kLanes) ? load(from) : load_some(from, count);
}
template <class T>
HWY_INLINE void store(Floats x, T* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return store(x, to);
  store_some(x, to, count);
}

// Where either operand is NaN these give the second, as x86 does. Highway's own give the other on Arm.
HWY_INLINE Floats lesser(Floats a, Floats b) { return HWY_ARCH_X86 ? hn::Min(a, b) : hn::IfThenElse(a < b, a, b); }
HWY_INLINE Floats greater(Floats a, Floats b) { return HWY_ARCH_X86 ? hn::Max(a, b) : hn::IfThenElse(a > b, a, b); }

HWY_INLINE Floats clamped(Floats x, Floats low, Floats high) { return lesser(high, greater(low, x)); }  // NaN passes.

// first + x * (rest...)
HWY_INLINE Floats polynomial(Floats /*x*/, float last) { return splat(last); }
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  return hn::MulAdd(polynomial(x, rest...), x, splat(first));
}

// x * 2^n, for a whole n from -126 to 127. With 128 it may be infinite too early.
HWY_INLINE Floats times_power_of_two(Floats x, Floats n) {
#if HWY_TARGET <= HWY_AVX3
  return hn::MulByFloorPow2(x, n);
#else
  constexpr float kIntoLowBits = 0x1p23F + 127;
  return x * hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kIntegers, n + splat(kIntoLowBits))));
#endif
}

// The polynomials below are minimax fits. Each function is within about 2e-7 of the truth, relative or absolute.

// 2^x, for x from -0.5 to 0.5.
HWY_INLINE Floats exp2_near_zero(Floats x) {
  return polynomial(x, 1.0F, 0.693147004F, 0.240222424F, 0.0555073395F, 0.00967152044F, 0.00132647459F);
}

// 2^x, for x from -125 to 127.
HWY_INLINE Floats exp2_in_range(Floats x) {
  const Floats n = hn::Round(x);
  return times_power_of_two(exp2_near_zero(x - n), n);
}

// Results that would be subnormal are zero.
HWY_INLINE Floats exp(Floats x) {
  const Floats safe = clamped(x, splat(-86.6F), splat(89.0F));
  const Floats n = hn::Round(safe * splat(1.44269504F));
  const Floats r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), safe));
  const Floats twice =
      polynomial(r, 2.0F, 2.0F, 0.99999988F, 0.333330392F, 0.0833367928F, 0.0167376008F, 0.00276288948F);
  return hn::IfThenZeroElse(x < splat(-86.6F), times_power_of_two(twice, n - splat(1)));
}

// The standard normal distribution's mass beyond x, for x from 0 to 12.
HWY_INLINE Floats normal_tail(Floats x) {
  return exp2_in_range(polynomial(x, -1.0F, -1.15112627F, -0.459005952F, -0.0531129725F, 0.00790674891F,
                                  -0.00072414265F, 2.90124663e-05F));
}

HWY_INLINE Floats gelu(Floats x) {
  const Floats size = hn::Min(hn::Abs(x), splat(12));
  return hn::NegMulAdd(size, normal_tail(size), greater(splat(0), x));
}

HWY_INLINE Floats erf(Floats x) {
  const Floats size = lesser(splat(8), hn::Abs(x));
  const Floats near = polynomial(x * x, 1.12837911F, -0.376125157F, 0.11281053F, -0.0266497005F, 0.00451611029F);
  const Floats far = hn::NegMulAdd(splat(2), normal_tail(size * splat(1.41421356F)), splat(1));
  return hn::IfThenElse(size < splat(0.6F), x * near, hn::CopySignToAbs(far, x));
}

// With AVX-512 a division takes as long as twenty other operations, and one of Newton's steps does as well.
// It is for x of at least 1.
HWY_INLINE Floats reciprocal(Floats x) {
  if constexpr (kLanes < 16) return splat(1) / x;
  const Floats guess = hn::ApproximateReciprocal(x);
  return hn::IfThenElse(x < splat(kInfinity), hn::MulAdd(guess, hn::NegMulAdd(x, guess, splat(1)), guess), guess);
}

// Beside the 1, the power needs none of exp's care for small results. At the lower bound it is infinite.
HWY_INLINE Floats sigmoid(Floats x) {
  const Floats safe = clamped(x, splat(-88.9F), splat(80));
  const Floats factor = splat(-1.44269504F);
  const Floats n = hn::Round(safe * factor);
  return reciprocal(splat(1) + times_power_of_two(exp2_near_zero(hn::MulSub(safe, factor, n)), n));
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats near = polynomial(x * x, 1.0F, -0.333329588F, 0.133209407F, -0.0526840352F, 0.0164585449F);
  const Floats far = hn::NegMulAdd(splat(2), reciprocal(exp(size + size) + splat(1)), splat(1));
  return hn::IfThenElse(size < splat(0.55F), x * near, hn::CopySignToAbs(far, x));
}

// Of a square matrix, one row a vector.
HWY_INLINE void transpose(Floats (&rows)[kLanes]) {
  CUTAWAY_UNROLL
  for (int round = 1; round < kLanes; round *= 2) {
    Floats next[kLanes];
    CUTAWAY_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = hn::InterleaveWholeLower(kFloats, rows[i], rows[i + kLanes / 2]);
      next[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, rows[i], rows[i + kLanes / 2]);
    }
    CUTAWAY_UNROLL
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
