#include "backends/cpu/simd/byte_depthwise.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/byte_depthwise.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

template <size_t... kBlock>
HWY_INLINE void store_blocks(Integers x, int32_t* to, std::index_sequence<kBlock...> /*blocks*/) {
  (hn::StoreU(hn::ExtractBlock<kBlock>(x), hn::Full128<int32_t>(), to + 16 * kBlock), ...);
}

// Vector `v` of the quads that four taps make.
HWY_INLINE Integers quads_of(const Bytes (&x)[kQuad], int v) {
  const auto first = v < 2 ? hn::ZipLower(kUnsignedWords, x[0], x[1]) : hn::ZipUpper(kUnsignedWords, x[0], x[1]);
  const auto second = v < 2 ? hn::ZipLower(kUnsignedWords, x[2], x[3]) : hn::ZipUpper(kUnsignedWords, x[2], x[3]);
  return hn::BitCast(kIntegers, v % 2 == 0 ? hn::InterleaveLower(kUnsignedWords, first, second)
                                           : hn::InterleaveUpper(kUnsignedWords, first, second));
}

template <bool kNative>
HWY_INLINE void add_taps(Integers (&sums)[4], const Bytes (&x)[kQuad], const int32_t* weights) {
  CUTAWAY_UNROLL
  for (int v = 0; v < 4; ++v) add_quads<kNative>(sums[v], quads_of(x, v), hn::LoadU(kIntegers, weights + v * kLanes));
}

template <bool kNative>
HWY_INLINE void add_taps(Integers (&sums)[4], const Bytes (&x)[2], const int32_t* weights) {
  CUTAWAY_UNROLL
  for (int v = 0; v < 4; ++v) {
    const auto bytes = v < 2 ? hn::InterleaveLower(kUnsigned, x[0], x[1]) : hn::InterleaveUpper(kUnsigned, x[0], x[1]);
    const auto zero = hn::Zero(kUnsigned);
    const auto pairs =
        v % 2 == 0 ? hn::ZipLower(kUnsignedWords, bytes, zero) : hn::ZipUpper(kUnsignedWords, bytes, zero);
    sums[v] += sum_of_words(hn::BitCast(kWords, pairs), load_words(weights + v * kLanes));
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
      Bytes x[kTaps];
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

// The weights of a block's three columns of taps. Without VNNI, their even and odd bytes are widened.
template <bool kNative>
class Columns {
 public:
  HWY_INLINE explicit Columns(const int8_t* weights) {
    CUTAWAY_UNROLL
    for (int i = 0; i < 12; ++i) {
      const Words quads = load_words(weights + i * kQuad * kLanes);
      even_[i] = kNative ? quads : even_of_signed(quads);
      if (!kNative) odd_[i] = odd_of_signed(quads);
    }
  }

  HWY_INLINE Integers added(Integers sum, Integers quads, int column, int v) const {
    const Words x = hn::BitCast(kWords, quads);
    const int i = 4 * column + v;
    if (!kNative) return sum + sum_of_words(even_of_unsigned(x), even_[i]) + sum_of_words(odd_of_unsigned(x), odd_[i]);
    add_quads<kNative>(sum, quads, hn::BitCast(kIntegers, even_[i]));
    return sum;
  }

 private:
  Words even_[12];
  Words odd_[12];
};

template <bool kNative, int kStride, bool kIsCut>
void slide_block(const ByteWindows& job, int64_t block) {
  constexpr int64_t kWidth = 4 * kLanes;
  const int64_t channels = job.channels;
  const int64_t c = kIsCut ? 0 : std::min(block * kWidth, channels - kWidth);
  const Columns<kNative> taps(job.weights + block * 3 * kWidth * kQuad);
  const float* scale = job.scale + block * kWidth;
  const float* bias = job.bias + block * kWidth;
  const Bytes low = hn::Set(kUnsigned, static_cast<uint8_t>(job.bounds.low));
  const Bytes high = hn::Set(kUnsigned, static_cast<uint8_t>(job.bounds.high));
  const Integers zero = hn::Zero(kIntegers);

  // Calls `take(v, its quads)` for the next column of the input.
  const uint8_t* const inputs[3] = {job.inputs[0] + c, job.inputs[1] + c, job.inputs[2] + c};
  int64_t x = -job.pad;
  const auto with_column = [&, width = job.in_width, stride = job.in_stride](const auto& take) HWY_ATTR {
    Bytes rows[kQuad] = {hn::Zero(kUnsigned), hn::Zero(kUnsigned), hn::Zero(kUnsigned)};
    if (HWY_LIKELY(static_cast<uint64_t>(x) < static_cast<uint64_t>(width))) {
      CUTAWAY_UNROLL
      for (int y = 0; y < 3; ++y) {
        rows[y] = kIsCut ? hn::LoadN(kUnsigned, inputs[y] + x * stride, channels)
                         : hn::LoadU(kUnsigned, inputs[y] + x * stride);
      }
    }
    rows[3] = rows[2];
    ++x;
    CUTAWAY_UNROLL
    for (int v = 0; v < 4; ++v) take(v, quads_of(rows, v));
  };

  Integers begun[4];   // The sums that have one column of taps,
  Integers almost[4];  // and those that have two.
  const auto advance = [&](int v, Integers quads) HWY_ATTR {
    almost[v] = taps.added(begun[v], quads, 1, v);
    if (kStride == 1) begun[v] = taps.added(zero, quads, 0, v);
  };
  with_column([&](int v, Integers quads) HWY_ATTR { begun[v] = taps.added(zero, quads, 0, v); });
  if (kStride == 1) with_column(advance);
  uint8_t* out = job.out + c;
  for (int64_t left = job.out_width; left > 0; --left, out += channels) {
    if (kStride == 2) with_column(advance);
    Floats results[4];
    with_column([&](int v, Integers quads) HWY_ATTR {
      const Floats sums = hn::ConvertTo(kFloats, taps.added(almost[v], quads, 2, v));
      results[v] = hn::MulAdd(sums, load(scale + v * kLanes), load(bias + v * kLanes));
      if (kStride == 1) return advance(v, quads);
      begun[v] = taps.added(zero, quads, 0, v);
    });
    const Bytes bytes = hn::Min(high, hn::Max(low, to_bytes_by_blocks(results)));
    kIsCut ? hn::StoreN(bytes, kUnsigned, out, channels) : hn::StoreU(bytes, kUnsigned, out);
  }
}

template <bool kNative, int kStride>
HWY_FLATTEN void slide_blocks(const ByteWindows& job) {
  if (job.channels < 4 * kLanes) return slide_block<kNative, kStride, true>(job, 0);
  for (int64_t block = 0; block * 4 * kLanes < job.channels; ++block) slide_block<kNative, kStride, false>(job, block);
}

}  // namespace

void depthwise_bytes(const ByteDepthwise& job) {
  if (job.taps_at_once != kQuad) return depthwise_pixels<false, 2>(job);
  if (simd::has_vnni()) return depthwise_pixels<kMayHaveVnni, kQuad>(job);
  depthwise_pixels<false, kQuad>(job);
}

void slide_windows(const ByteWindows& job) {
  if (job.with_vnni) return (job.stride == 1 ? slide_blocks<kMayHaveVnni, 1> : slide_blocks<kMayHaveVnni, 2>)(job);
  (job.stride == 1 ? slide_blocks<false, 1> : slide_blocks<false, 2>)(job);
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(depthwise_bytes);
HWY_EXPORT(slide_windows);

void depthwise_bytes(const ByteDepthwise& job) { HWY_DYNAMIC_DISPATCH(depthwise_bytes)(job); }
void slide_windows(const ByteWindows& job) { HWY_DYNAMIC_DISPATCH(slide_windows)(job); }

}  // namespace cutaway::cpu::simd
#endif
