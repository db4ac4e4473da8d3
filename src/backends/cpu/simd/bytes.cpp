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

constexpr int kMostRows = 6;
constexpr int kMostVectors = kLanes == 16 ? 4 : 2;
constexpr hn::Repartition<uint8_t, decltype(kIntegers)> kUnsigned;
constexpr hn::Repartition<int8_t, decltype(kIntegers)> kSigned;
constexpr hn::Rebind<uint8_t, decltype(kFloats)> kBytes;

bool has_byte_instructions() {
  return kLanes == 16 ? __builtin_cpu_supports("avx512vnni") : kLanes == 8 && __builtin_cpu_supports("avxvnni");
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
  int32_t* out = job.out + row * job.out_stride;
  const int64_t stride = job.out_stride;
  CUTAWAY_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(sums[i / kVectors][i % kVectors], kIntegers, out + i / kVectors * stride + i % kVectors * kLanes);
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
  for (int tile = 0, row = 0; tile < tiles; ++tile, ahead += ahead_step * steps) {
    const int height = rows / tiles + (tile < rows % tiles ? 1 : 0);
    kKernels[(vectors - 1) * kRows + height - 1](job, row, ahead, ahead_step);
    row += height;
  }
}

template <bool kHasSecond>
void rescale_columns(const Rescaling job) {
  const bool from_integers = job.sums.dtype == DType::i32;
  const bool to_bytes = job.out.dtype == DType::u8;
  for (int64_t c = 0; c < job.columns; c += kLanes) {
    const int64_t lanes = std::min(kLanes, job.columns - c);
    const Floats scale = load(job.scale + c);
    const Floats bias = load(job.bias + c);
    for (int64_t r = 0, at = c; r < job.rows; ++r, at += job.out.row_stride) {
      Floats x = load(job.sums.row<float>(r) + c);
      if (from_integers) x = hn::ConvertTo(kFloats, hn::BitCast(kIntegers, x));
      x = clamped(hn::MulAdd(x, scale, bias), splat(job.first.low), splat(job.first.high));
      if constexpr (kHasSecond) {
        x = hn::MulAdd(job.rounds ? hn::Round(x) : x, splat(job.factor), splat(job.offset));
        if (job.residual != nullptr) {
          const auto bytes =
              lanes == kLanes ? hn::LoadU(kBytes, job.residual + at) : hn::LoadN(kBytes, job.residual + at, lanes);
          x = hn::MulAdd(hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, bytes)), splat(job.residual_factor), x);
        }
        x = clamped(x, splat(job.second.low), splat(job.second.high));
      }
      if (!to_bytes) {
        store(x, job.out.row<float>(0) + at, lanes);
        continue;
      }
      const auto bytes = hn::TruncateTo(kBytes, hn::BitCast(hn::ScalableTag<uint32_t>(), x + splat(0x1p23F)));
      if (lanes == kLanes) {
        hn::StoreU(bytes, kBytes, job.out.row<uint8_t>(0) + at);
      } else {
        hn::StoreN(bytes, kBytes, job.out.row<uint8_t>(0) + at, lanes);
      }
    }
  }
}

}  // namespace

int64_t widest_byte_panel() { return kMostVectors * kLanes; }

void multiply_bytes(const ByteMultiplication& job) {
  if (has_byte_instructions()) {
    constexpr bool kNative = kLanes >= 8;
    return multiply_rows<kNative>(job, std::make_index_sequence<kTileRows<kNative> * kMostVectors>());
  }
  multiply_rows<false>(job, std::make_index_sequence<kTileRows<false> * kMostVectors>());
}

void rescale(const Rescaling& job) { (job.has_second ? rescale_columns<true> : rescale_columns<false>)(job); }

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(widest_byte_panel);
HWY_EXPORT(multiply_bytes);
HWY_EXPORT(rescale);

int64_t widest_byte_panel() { return HWY_DYNAMIC_DISPATCH(widest_byte_panel)(); }
void multiply_bytes(const ByteMultiplication& job) { HWY_DYNAMIC_DISPATCH(multiply_bytes)(job); }
void rescale(const Rescaling& job) { HWY_DYNAMIC_DISPATCH(rescale)(job); }

}  // namespace cutaway::cpu::simd
#endif
