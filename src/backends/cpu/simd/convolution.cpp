#include "backends/cpu/simd/convolution.h"

#include <algorithm>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/convolution.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kPixels = 7;  // With a row of seven taps, the sums just fit into AVX2's registers.

// A row, or every n-th pixel of one.
struct Pixels : DepthwiseRow {
  int64_t in_offset = 0;
  int64_t out_stride = 0;
};

// Adds one row of taps to the sums, loading each input once. Only `kAtEdge` tests which inputs are inside the image.
template <int kTaps, int kStride, bool kAtEdge, class T, class Read>
HWY_INLINE void add_taps(Floats (&sums)[kPixels], const DepthwiseRow& job, const T* in, const float* weights,
                         int64_t weight_stride, int64_t first, Read read) {
  if constexpr (kTaps == 0) {
    for (int64_t tap = 0; tap < job.taps_wide; ++tap) {
      const Floats weight = load(weights + tap * weight_stride);
      CUTAWAY_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const int64_t x = first + p * job.stride + tap * job.dilation;
        if (x >= 0 && x < job.in_width) sums[p] = hn::MulAdd(read(in + x * job.in_stride), weight, sums[p]);
      }
    }
  } else {
    Floats taps[kTaps];
    CUTAWAY_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) taps[tap] = load(weights + tap * weight_stride);
    const int64_t stride = job.in_stride;
    const T* pixel = in + first * stride;
    CUTAWAY_UNROLL
    for (int x = 0; x < (kPixels - 1) * kStride + kTaps; ++x, pixel += stride) {
      if (kAtEdge && static_cast<uint64_t>(first + x) >= static_cast<uint64_t>(job.in_width)) continue;
      const Floats value = read(pixel);
      CUTAWAY_UNROLL
      for (int tap = x % kStride; tap < kTaps; tap += kStride) {
        const int p = (x - tap) / kStride;
        if (tap <= x && p < kPixels) sums[p] = hn::MulAdd(value, taps[tap], sums[p]);
      }
    }
  }
}

enum class Groups : uint8_t { of_one, of_lanes, of_vectors };

// Adds one row of taps for the vector of channels from `c` on.
template <class T, Groups kGroups, int kTaps, int kStride, bool kAtEdge>
HWY_INLINE void add_row(Floats (&sums)[kPixels], const Pixels& job, int64_t row, int64_t c, int64_t first) {
  const T* in = static_cast<const T*>(job.inputs[row]) + job.in_offset;
  if constexpr (kGroups == Groups::of_one) {
    add_taps<kTaps, kStride, kAtEdge>(sums, job, in + c, job.weights + row * job.taps_wide * job.channels + c,
                                      job.channels, first, [](const T* at) HWY_ATTR { return load(at); });
  } else {
    const float* weights =
        job.weights + (((c + kLanes - 1) & -kLanes) * job.taps_high + row * kLanes) * job.group * kTaps;
    in += kGroups == Groups::of_lanes ? c : c & -job.group;
    for (int32_t i = 0; i < job.group; ++i, weights += kTaps * kLanes) {
      const Integers bytes_of_lane = hn::Set(kIntegers, 0x03020100 + i * 0x04040404);
      const auto lanes = hn::IndicesFromVec(
          kFloats, (hn::Iota(kIntegers, 0) & hn::Set(kIntegers, int32_t(-job.group))) + hn::Set(kIntegers, i % kLanes));
      add_taps<kTaps, kStride, kAtEdge>(sums, job, in, weights, kLanes, first, [&](const float* at) HWY_ATTR {
        if constexpr (kGroups == Groups::of_vectors) return splat(at[i]);
        if constexpr (kLanes == 16) return hn::TableLookupLanes(load(at), lanes);
        return hn::BitCast(kFloats, hn::TableLookupBytes(hn::BitCast(kIntegers, load(at)), bytes_of_lane));
      });
    }
  }
}

template <class T>
HWY_INLINE void add_residuals(Floats (&sums)[kPixels], int64_t count, const T* residual, int64_t stride) {
  CUTAWAY_UNROLL
  for (int p = 0; p < kPixels && p < count; ++p) sums[p] += load(residual + p * stride);
}

template <class T>
HWY_INLINE void store_pixels(const Floats (&sums)[kPixels], int64_t count, Floats low, Floats high, T* out,
                             int64_t stride) {
  CUTAWAY_UNROLL
  for (int p = 0; p < kPixels && p < count; ++p) store(clamped(sums[p], low, high), out + p * stride);
}

template <class T, Groups kGroups, int kTaps, int kStride, bool kAtEdge>
HWY_NOINLINE void depthwise_pixels(const Pixels job, int64_t x) {
  const int64_t count = kAtEdge ? std::min<int64_t>(kPixels, job.out_width - x) : kPixels;
  const Finish& finish = job.finish;
  const Floats low = splat(finish.clamps ? finish.low : -kInfinity);
  const Floats high = splat(finish.high);
  for (int64_t next = 0; next < job.channels; next += kLanes) {
    const int64_t c = std::min(next, job.channels - kLanes);  // The last vector overlaps the one before.
    Floats sums[kPixels];
    const Floats bias = load_bias(finish, c, kLanes);
    CUTAWAY_UNROLL
    for (Floats& sum : sums) sum = bias;
    for (int64_t row = 0; row < job.taps_high; ++row) {
      if (job.inputs[row] == nullptr) continue;
      add_row<T, kGroups, kTaps, kStride, kAtEdge>(sums, job, row, c, x * job.stride - job.pad);
    }
    const int64_t at = x * job.out_stride + c;
    if (finish.residual != nullptr) add_residuals(sums, count, finish.residual + at, job.out_stride);
    if (kMayHaveBf16 && finish.halves.residual != nullptr) {
      add_residuals(sums, count, finish.halves.residual + at, job.out_stride);
    }
    if (rounds_at_once(finish)) {
      store_pixels(sums, count, low, high, finish.halves.out + at, job.out_stride);
    } else {
      store_pixels(sums, count, low, high, job.out + at, job.out_stride);
    }
  }
  const int64_t runs = job.out_stride == job.channels ? 1 : count;
  activate(finish, job.out + x * job.out_stride, job.out_stride, x, runs, count / runs * job.channels);
}

template <class T, int kTaps, int kStride, Groups kGroups = Groups::of_one>
void depthwise_with(const Pixels& job) {
  for (int64_t x = 0; x < job.out_width; x += kPixels) {
    const int64_t first = x * kStride - job.pad;
    if (first >= 0 && first + (kPixels - 1) * kStride + kTaps <= job.in_width && x + kPixels <= job.out_width) {
      depthwise_pixels<T, kGroups, kTaps, kStride, kTaps == 0>(job, x);
    } else {
      depthwise_pixels<T, kGroups, kTaps, kStride, true>(job, x);
    }
  }
}

template <class T>
void depthwise_of(const Pixels& job) {
  const auto is = [&](int taps, int stride) {
    return job.taps_wide == taps && job.stride == stride && job.dilation == 1;
  };
  if (is(3, 1)) return depthwise_with<T, 3, 1>(job);
  if (is(3, 2)) return depthwise_with<T, 3, 2>(job);
  if (is(5, 1)) return depthwise_with<T, 5, 1>(job);
  if (is(5, 2)) return depthwise_with<T, 5, 2>(job);
  if (is(7, 1)) return depthwise_with<T, 7, 1>(job);
  depthwise_with<T, 0, 1>(job);
}

template <Groups kGroups>
void groups_of(const Pixels& job) {
  (job.stride == 1 ? depthwise_with<float, 3, 1, kGroups> : depthwise_with<float, 3, 2, kGroups>)(job);
}

void depthwise_any(const Pixels& job) {
  if (job.group >= kLanes) return groups_of<Groups::of_vectors>(job);
  if (job.group > 1) return groups_of<Groups::of_lanes>(job);
  if (job.dtype == DType::bf16) return depthwise_of<Half>(job);
  depthwise_of<float>(job);
}

constexpr float kRootHalf = 0.707106781F;
constexpr float kRootTwo = 1.41421356F;

HWY_INLINE void to_points(const Floats (&d)[4], Floats (&r)[4]) {
  r[0] = d[2] - d[0];
  r[1] = d[2] + d[1];
  r[2] = d[2] - d[1];
  r[3] = d[3] - d[1];
}

HWY_INLINE void to_points(const Floats (&d)[6], Floats (&r)[6]) {
  const Floats near_even = hn::NegMulAdd(splat(2), d[2], d[4]);
  const Floats near_odd = hn::NegMulAdd(splat(2), d[1], d[3]);
  const Floats far_even = hn::NegMulAdd(splat(0.5F), d[2], d[4]);
  const Floats far_odd = hn::NegMulAdd(splat(0.5F), d[1], d[3]);
  r[0] = hn::NegMulAdd(splat(2.5F), d[2], d[0] + d[4]);
  r[1] = hn::MulAdd(splat(kRootHalf), near_odd, near_even);
  r[2] = hn::NegMulAdd(splat(kRootHalf), near_odd, near_even);
  r[3] = hn::MulAdd(splat(kRootTwo), far_odd, far_even);
  r[4] = hn::NegMulAdd(splat(kRootTwo), far_odd, far_even);
  r[5] = hn::NegMulAdd(splat(2.5F), d[3], d[1] + d[5]);
}

HWY_INLINE void from_points(const Floats (&m)[4], Floats (&y)[2]) {
  y[0] = m[0] + m[1] + m[2];
  y[1] = m[1] - m[2] + m[3];
}

HWY_INLINE void from_points(const Floats (&m)[6], Floats (&y)[4]) {
  const Floats near_even = m[1] + m[2];
  const Floats near_odd = m[1] - m[2];
  const Floats far_even = m[3] + m[4];
  const Floats far_odd = m[3] - m[4];
  y[0] = m[0] + near_even + far_even;
  y[1] = hn::MulAdd(splat(kRootHalf), near_odd, splat(kRootTwo) * far_odd);
  y[2] = hn::MulAdd(splat(0.5F), near_even, far_even + far_even);
  y[3] = hn::MulAdd(splat(kRootHalf / 2), near_odd, hn::MulAdd(splat(2 * kRootTwo), far_odd, m[5]));
}

template <class T, int kSide>
void transform_input(const void* const* pixels, int64_t channels, float* points, int64_t point_stride) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t c = std::min(next, channels - kLanes);
    Floats across[kSide][kSide];
    Floats line[kSide];
    for (int y = 0; y < kSide; ++y) {
      CUTAWAY_UNROLL
      for (int x = 0; x < kSide; ++x) line[x] = load(static_cast<const T*>(pixels[y * kSide + x]) + c);
      to_points(line, across[y]);
    }
    for (int x = 0; x < kSide; ++x) {
      Floats down[kSide];
      CUTAWAY_UNROLL
      for (int y = 0; y < kSide; ++y) line[y] = across[y][x];
      to_points(line, down);
      CUTAWAY_UNROLL
      for (int y = 0; y < kSide; ++y) store(down[y], points + (y * kSide + x) * point_stride + c);
    }
  }
}

template <int kSize>
void transform_output(const WinogradOutput job) {
  constexpr int kSide = kSize + 2;
  const Finish& finish = job.finish;
  const Floats low = splat(finish.clamps ? finish.low : -kInfinity);
  const Floats high = splat(finish.high);
  for (int64_t c = 0; c < job.channels; c += kLanes) {
    const int64_t lanes = job.channels - c;
    const Floats bias = load_bias(finish, c, lanes);
    Floats down[kSide][kSize];
    Floats line[kSide];
    for (int x = 0; x < kSide; ++x) {
      CUTAWAY_UNROLL
      for (int y = 0; y < kSide; ++y) line[y] = load(job.points + (y * kSide + x) * job.point_stride + c);
      from_points(line, down[x]);
    }
    for (int y = 0; y < job.height; ++y) {
      Floats row[kSize];
      CUTAWAY_UNROLL
      for (int x = 0; x < kSide; ++x) line[x] = down[x][y];
      from_points(line, row);
      CUTAWAY_UNROLL
      for (int x = 0; x < kSize; ++x) {
        if (x >= job.width) break;
        const int64_t at = (y * job.row_pixels + x) * job.pixel_stride + c;
        const int64_t half_at = (y * job.row_pixels + x) * finish.halves.stride + c;
        if (finish.residual != nullptr) row[x] += load(finish.residual + at, lanes);
        if (kMayHaveBf16 && finish.halves.residual != nullptr) row[x] += load(finish.halves.residual + half_at, lanes);
        const Floats result = clamped(row[x] + bias, low, high);
        rounds_at_once(finish) ? store(result, finish.halves.out + half_at, lanes) : store(result, job.out + at, lanes);
      }
    }
  }
  for (int64_t y = 0, first = 0; y < job.height; ++y, first += job.row_pixels) {
    activate(finish, job.out + first * job.pixel_stride, job.pixel_stride, first, job.width, job.channels);
  }
}

}  // namespace

void depthwise_row(const DepthwiseRow& job) {
  if (job.dilation == 1 || job.stride > 1) return depthwise_any({job, 0, job.channels});
  // The pixels that lie a dilation apart are a convolution of their own, with none.
  const int64_t apart = job.dilation;
  for (int64_t first = 0; first < std::min(apart, job.out_width); ++first) {
    const int64_t first_in = ((first - job.pad) % apart + apart) % apart;
    Pixels part{job, first_in * job.in_stride, apart * job.channels};
    part.out += first * job.channels;
    part.finish = job.finish.shifted(first, 0, job.channels);
    part.finish.halves.stride *= apart;
    part.in_stride *= apart;
    part.in_width = (job.in_width - first_in + apart - 1) / apart;
    part.out_width = (job.out_width - first + apart - 1) / apart;
    part.pad = (job.pad + first_in - first) / apart;
    part.dilation = 1;
    depthwise_any(part);
  }
}

void winograd_input(int size, DType dtype, const void* const* pixels, int64_t channels, float* points,
                    int64_t point_stride) {
  const auto of_floats = size == 2 ? transform_input<float, 4> : transform_input<float, 6>;
  const auto of_halves = size == 2 ? transform_input<Half, 4> : transform_input<Half, 6>;
  (dtype == DType::bf16 ? of_halves : of_floats)(pixels, channels, points, point_stride);
}

void winograd_output(int size, const WinogradOutput& job) {
  (size == 2 ? transform_output<2> : transform_output<4>)(job);
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(depthwise_row);
HWY_EXPORT(winograd_input);
HWY_EXPORT(winograd_output);

void depthwise_row(const DepthwiseRow& job) { HWY_DYNAMIC_DISPATCH(depthwise_row)(job); }
void winograd_input(int size, DType dtype, const void* const* pixels, int64_t channels, float* points,
                    int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(winograd_input)(size, dtype, pixels, channels, points, point_stride);
}
void winograd_output(int size, const WinogradOutput& job) { HWY_DYNAMIC_DISPATCH(winograd_output)(size, job); }

}  // namespace cutaway::cpu::simd
#endif
