#include "backends/cpu/simd/bytes.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/bytes.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr bool kMayBeNative = kLanes >= 8;
constexpr int kMostRows = 6;
constexpr int kMostVectors = kLanes == 16 ? 4 : 2;
constexpr hn::Repartition<uint8_t, decltype(kIntegers)> kUnsigned;
constexpr hn::Repartition<int8_t, decltype(kIntegers)> kSigned;
constexpr hn::Rebind<uint8_t, decltype(kFloats)> kBytes;

bool has_byte_instructions() {
#if HWY_ARCH_X86
  return kLanes == 16 ? __builtin_cpu_supports("avx512vnni") : kLanes == 8 && __builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

// Highway has VNNI only in targets that need much else besides, which would leave out processors that have it.
template <bool kNative>
HWY_INLINE void add_quads(Integers& sum, Integers left, Integers right) {
  if constexpr (!kNative) {
    sum = hn::SumOfMulQuadAccumulate(kIntegers, hn::BitCast(kUnsigned, left), hn::BitCast(kSigned, right), sum);
  } else if constexpr (kLanes == 16) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
  } else {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
  }
}

template <bool kNative, int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const ByteMultiplication& job, int64_t row, const char* ahead, int64_t ahead_step) {
  Integers sums[kRows][kVectors];
  CUTAWAY_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kIntegers);

  const auto* panel = reinterpret_cast<const int32_t*>(job.panel);
  const int64_t depth = job.left.depth;
  for (int64_t segment = 0; segment < job.left.segments; ++segment) {
    const uint8_t* last_quads[kRows];
    CUTAWAY_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const void* start = job.left.starts[segment * job.left.stride + row + r];
      last_quads[r] = static_cast<const uint8_t*>(start) + job.left.offset + depth - kQuad;
    }
    for (int64_t next = kQuad - depth; next < kQuad; next += kQuad, panel += kVectors * kLanes, ahead += ahead_step) {
      __builtin_prefetch(ahead, 0, 2);
      const int64_t k = std::min<int64_t>(next, 0);
      Integers right[kVectors];
      CUTAWAY_UNROLL
      for (int v = 0; v < kVectors; ++v) right[v] = hn::LoadU(kIntegers, panel + v * kLanes);
      CUTAWAY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        int32_t quad = 0;
        std::memcpy(&quad, last_quads[r] + k, kQuad);
        CUTAWAY_UNROLL
        for (int v = 0; v < kVectors; ++v) add_quads<kNative>(sums[r][v], hn::Set(kIntegers, quad), right[v]);
      }
    }
  }
  int32_t* out = job.out + row * kMostVectors * kLanes;
  CUTAWAY_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(sums[i / kVectors][i % kVectors], kIntegers,
               out + (i / kVectors * kMostVectors + i % kVectors) * kLanes);
  }
}

// Without the instruction, half of the registers hold the operands' even and odd bytes.
template <bool kNative>
constexpr int kTileRows = kNative        ? kMostRows
                          : kLanes == 16 ? 5
                                         : 4;

template <bool kNative, size_t... kShape>
void multiply_rows(const ByteMultiplication& job, std::index_sequence<kShape...> /*shapes*/) {
  constexpr int kRows = kTileRows<kNative>;
  static constexpr std::array kKernels{multiply_tile<kNative, kShape % kRows + 1, kShape / kRows + 1>...};
  const int64_t vectors = (job.columns + kLanes - 1) / kLanes;
  const int rows = static_cast<int>(job.rows);
  const int tiles = (rows + kRows - 1) / kRows;
  const int64_t steps = job.left.segments * ((job.left.depth + kQuad - 1) / kQuad);
  const int64_t ahead_step = std::min<int64_t>(64, (job.next.bytes + steps * tiles - 1) / (steps * tiles));
  const auto* ahead = static_cast<const char*>(job.next.bytes > 0 ? job.next.start : job.panel);
  const int lowest = rows / tiles;
  const int taller = rows % tiles;
  for (int tile = 0, row = 0; tile < tiles; ++tile, ahead += ahead_step * steps) {
    const int height = lowest + (tile < taller ? 1 : 0);
    kKernels[(vectors - 1) * kRows + height - 1](job, row, ahead, ahead_step);
    row += height;
  }
}

template <size_t... kBlock>
HWY_INLINE void store_blocks(Integers x, int32_t* to, std::index_sequence<kBlock...> /*blocks*/) {
  (hn::StoreU(hn::ExtractBlock<kBlock>(x), hn::Full128<int32_t>(), to + 16 * kBlock), ...);
}

using UnsignedBytes = hn::Vec<decltype(kUnsigned)>;
constexpr hn::Repartition<uint16_t, decltype(kIntegers)> kWords;

template <bool kNative>
HWY_INLINE void add_taps(Integers (&sums)[4], const UnsignedBytes (&x)[kQuad], const int32_t* weights) {
  CUTAWAY_UNROLL
  for (int v = 0; v < 4; ++v) {
    const auto first = v < 2 ? hn::ZipLower(kWords, x[0], x[1]) : hn::ZipUpper(kWords, x[0], x[1]);
    const auto second = v < 2 ? hn::ZipLower(kWords, x[2], x[3]) : hn::ZipUpper(kWords, x[2], x[3]);
    const auto quads =
        v % 2 == 0 ? hn::InterleaveLower(kWords, first, second) : hn::InterleaveUpper(kWords, first, second);
    add_quads<kNative>(sums[v], hn::BitCast(kIntegers, quads), hn::LoadU(kIntegers, weights + v * kLanes));
  }
}

template <bool kNative>
HWY_INLINE void add_taps(Integers (&sums)[4], const UnsignedBytes (&x)[2], const int32_t* weights) {
  constexpr hn::RebindToSigned<decltype(kWords)> kSignedWords;
  CUTAWAY_UNROLL
  for (int v = 0; v < 4; ++v) {
    const auto bytes = v < 2 ? hn::InterleaveLower(kUnsigned, x[0], x[1]) : hn::InterleaveUpper(kUnsigned, x[0], x[1]);
    const auto zero = hn::Zero(kUnsigned);
    const auto pairs = v % 2 == 0 ? hn::ZipLower(kWords, bytes, zero) : hn::ZipUpper(kWords, bytes, zero);
    sums[v] += hn::WidenMulPairwiseAdd(kIntegers, hn::BitCast(kSignedWords, pairs),
                                       hn::BitCast(kSignedWords, hn::LoadU(kIntegers, weights + v * kLanes)));
  }
}

// A `kSteps` of 0 stands for any number.
template <bool kNative, int kTaps, int kSteps, bool kIsCut>
void depthwise_channels(const ByteDepthwise job, int64_t c) {
  const int64_t count = job.channels - c;
  const int64_t steps = kSteps > 0 ? kSteps : job.steps;
  const int32_t* weights = static_cast<const int32_t*>(job.weights) + c * steps;
  for (int64_t pixel = 0, at = c; pixel < job.pixels; ++pixel, at += job.tap_step) {
    Integers sums[4] = {hn::Zero(kIntegers), hn::Zero(kIntegers), hn::Zero(kIntegers), hn::Zero(kIntegers)};
    const auto add_step = [&](int64_t step) HWY_ATTR {
      UnsignedBytes x[kTaps];
      CUTAWAY_UNROLL
      for (int i = 0; i < kTaps; ++i) {
        const uint8_t* tap = job.taps[step * kTaps + i] + at;
        x[i] = kIsCut ? hn::LoadN(kUnsigned, tap, count) : hn::LoadU(kUnsigned, tap);
      }
      add_taps<kNative>(sums, x, weights + step * 4 * kLanes);
    };
    if constexpr (kSteps > 0) {
      CUTAWAY_UNROLL
      for (int step = 0; step < kSteps; ++step) add_step(step);
    } else {
      for (int64_t step = 0; step < steps; ++step) add_step(step);
    }
    CUTAWAY_UNROLL
    for (int v = 0; v < 4; ++v) {
      store_blocks(sums[v], job.out + pixel * job.out_stride + c + 4 * v, std::make_index_sequence<kLanes / 4>());
    }
  }
}

template <bool kNative, int kTaps>
void depthwise_pixels(const ByteDepthwise& job) {
  constexpr int kUsualSteps = (9 + kTaps - 1) / kTaps;
  const auto whole = job.steps == kUsualSteps ? depthwise_channels<kNative, kTaps, kUsualSteps, false>
                                              : depthwise_channels<kNative, kTaps, 0, false>;
  for (int64_t c = 0; c < job.channels; c += 4 * kLanes) {
    (c + 4 * kLanes <= job.channels ? whole : depthwise_channels<kNative, kTaps, 0, true>)(job, c);
  }
}

// The result, but for the last lower bound.
template <bool kHasSecond>
HWY_INLINE Floats rescaled(const Rescaling& job, const int32_t* sums, Floats scale, Floats bias, int64_t at,
                           int64_t lanes) {
  Floats x =
      hn::Min(splat(job.first.high), hn::MulAdd(hn::ConvertTo(kFloats, hn::LoadU(kIntegers, sums)), scale, bias));
  if constexpr (!kHasSecond) return x;
  x = hn::Max(splat(job.first.low), x);
  x = hn::MulAdd(job.rounds ? hn::Round(x) : x, splat(job.factor), splat(job.offset));
  if (job.residual != nullptr) {
    const auto bytes =
        lanes == kLanes ? hn::LoadU(kBytes, job.residual + at) : hn::LoadN(kBytes, job.residual + at, lanes);
    x = hn::MulAdd(hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, bytes)), splat(job.residual_factor), x);
  }
  return hn::Min(splat(job.second.high), x);
}

#if HWY_TARGET <= HWY_AVX2
HWY_INLINE auto whole(Floats x) { return hn::NearestIntInRange(kIntegers, x).raw; }
#endif

// Four vectors make one of bytes. The packing instructions work within blocks, so one permutation follows.
HWY_INLINE hn::Vec<decltype(kUnsigned)> to_bytes(const Floats (&x)[4]) {
#if HWY_TARGET <= HWY_AVX3
  const auto mixed =
      _mm512_packus_epi16(_mm512_packs_epi32(whole(x[0]), whole(x[1])), _mm512_packs_epi32(whole(x[2]), whole(x[3])));
  return {_mm512_maskz_permutexvar_epi32(
      0xffff, _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), mixed)};
#elif HWY_TARGET == HWY_AVX2
  const auto mixed =
      _mm256_packus_epi16(_mm256_packs_epi32(whole(x[0]), whole(x[1])), _mm256_packs_epi32(whole(x[2]), whole(x[3])));
  return {_mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  const hn::Repartition<int16_t, decltype(kIntegers)> shorts;
  const auto pair = [&](int i) { return hn::OrderedDemote2To(shorts, hn::NearestInt(x[i]), hn::NearestInt(x[i + 1])); };
  return hn::OrderedDemote2To(kUnsigned, pair(0), pair(2));
#endif
}

template <bool kHasSecond>
void rescale_columns(const Rescaling job) {
  const float low = kHasSecond ? job.second.low : job.first.low;
  const bool gives_bytes = job.out.dtype == DType::u8;
  const auto lowest = hn::Set(kUnsigned, static_cast<uint8_t>(gives_bytes ? low : 0));
  int64_t c = 0;
  for (; gives_bytes && c + 4 * kLanes <= job.columns; c += 4 * kLanes) {
    Floats scales[4];
    Floats biases[4];
    CUTAWAY_UNROLL
    for (int v = 0; v < 4; ++v) {
      scales[v] = load(job.scale + c + v * kLanes);
      biases[v] = load(job.bias + c + v * kLanes);
    }
    for (int64_t r = 0, at = c; r < job.rows; ++r, at += job.out.row_stride) {
      Floats x[4];
      CUTAWAY_UNROLL
      for (int v = 0; v < 4; ++v) {
        x[v] = rescaled<kHasSecond>(job, job.sums.row<int32_t>(r) + c + v * kLanes, scales[v], biases[v],
                                    at + v * kLanes, kLanes);
      }
      hn::StoreU(hn::Max(lowest, to_bytes(x)), kUnsigned, job.out.row<uint8_t>(0) + at);
    }
  }
  for (; c < job.columns; c += kLanes) {
    const int64_t lanes = std::min(kLanes, job.columns - c);
    const Floats scale = load(job.scale + c);
    const Floats bias = load(job.bias + c);
    for (int64_t top = 0; top < job.rows; top += 4) {  // Here the four vectors come from four rows.
      Floats x[4];
      int64_t at[4];
      CUTAWAY_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int64_t r = std::min(top + i, job.rows - 1);
        at[i] = r * job.out.row_stride + c;
        x[i] = rescaled<kHasSecond>(job, job.sums.row<int32_t>(r) + c, scale, bias, at[i], lanes);
      }
      HWY_ALIGN uint8_t bytes[4 * kLanes];
      hn::Store(hn::Max(lowest, to_bytes(x)), kUnsigned, bytes);
      CUTAWAY_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (!gives_bytes) {
          store(hn::Max(splat(low), x[i]), job.out.row<float>(0) + at[i], lanes);
        } else if (lanes == kLanes) {
          std::memcpy(job.out.row<uint8_t>(0) + at[i], bytes + i * kLanes, kLanes);
        } else {
          hn::StoreN(hn::Load(kBytes, bytes + i * kLanes), kBytes, job.out.row<uint8_t>(0) + at[i], lanes);
        }
      }
    }
  }
}

}  // namespace

bool has_vnni() { return has_byte_instructions(); }
int64_t widest_byte_panel() { return kMostVectors * kLanes; }

void multiply_bytes(const ByteMultiplication& job) {
  if (has_byte_instructions()) {
    return multiply_rows<kMayBeNative>(job, std::make_index_sequence<kTileRows<kMayBeNative> * kMostVectors>());
  }
  multiply_rows<false>(job, std::make_index_sequence<kTileRows<false> * kMostVectors>());
}

void depthwise_bytes(const ByteDepthwise& job) {
  if (job.taps_at_once != kQuad) return depthwise_pixels<false, 2>(job);
  if (has_byte_instructions()) return depthwise_pixels<kMayBeNative, kQuad>(job);
  depthwise_pixels<false, kQuad>(job);
}

void rescale(const Rescaling& job) { (job.has_second ? rescale_columns<true> : rescale_columns<false>)(job); }

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(has_vnni);
HWY_EXPORT(widest_byte_panel);
HWY_EXPORT(multiply_bytes);
HWY_EXPORT(depthwise_bytes);
HWY_EXPORT(rescale);

bool has_vnni() { return HWY_DYNAMIC_DISPATCH(has_vnni)(); }
int64_t widest_byte_panel() { return HWY_DYNAMIC_DISPATCH(widest_byte_panel)(); }
void multiply_bytes(const ByteMultiplication& job) { HWY_DYNAMIC_DISPATCH(multiply_bytes)(job); }
void depthwise_bytes(const ByteDepthwise& job) { HWY_DYNAMIC_DISPATCH(depthwise_bytes)(job); }
void rescale(const Rescaling& job) { HWY_DYNAMIC_DISPATCH(rescale)(job); }

}  // namespace cutaway::cpu::simd
#endif
