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
#include "backends/cpu/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<uint8_t, decltype(kFloats)> kBytes;

// The result, but for the last lower bound.
template <bool kHasSecond>
HWY_INLINE Floats rescaled(const Rescaling& job, Integers sums, Floats scale, Floats bias, int64_t at, int64_t lanes) {
  Floats x = hn::Min(splat(job.first.high), hn::MulAdd(hn::ConvertTo(kFloats, sums), scale, bias));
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

template <bool kHasSecond>
HWY_FLATTEN void rescale_columns(const Rescaling job) {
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
        x[v] = rescaled<kHasSecond>(job, hn::LoadU(kIntegers, job.sums.row<int32_t>(r) + c + v * kLanes), scales[v],
                                    biases[v], at + v * kLanes, kLanes);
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
        x[i] = rescaled<kHasSecond>(job, hn::LoadU(kIntegers, job.sums.row<int32_t>(r) + c), scale, bias, at[i], lanes);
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

// Stores rows of a tile, from `row` on, as bytes.
template <bool kHasSecond, int kRows, int kVectors>
HWY_INLINE void store_bytes(const Integers (&sums)[kRows][kVectors], const Rescaling& job, int64_t row) {
  constexpr hn::CappedTag<uint8_t, (kVectors == 3 ? 4 : kVectors) * kLanes> kRow;
  const Bounds bounds = kHasSecond ? job.second : job.first;
  const auto low = hn::Set(kRow, static_cast<uint8_t>(bounds.low));
  const auto high = hn::Set(kRow, static_cast<uint8_t>(bounds.high));
  const int64_t columns = job.columns;
  const int64_t stride = job.out.row_stride;
  auto* out = job.out.row<uint8_t>(0);
  const float* scale = job.scale;
  const float* bias = job.bias;
  Bytes rows[kRows];  // Stores come last, or the compiler would read the job again after each.
  CUTAWAY_UNROLL
  for (int r = 0; r < kRows; ++r) {
    Floats x[4];
    CUTAWAY_UNROLL
    for (int v = 0; v < 4; ++v) {
      const int64_t c = v * kLanes;
      if (v >= kVectors) {
        x[v] = x[v % kVectors];
      } else if (kHasSecond) {
        x[v] = rescaled<true>(job, sums[r][v], load(scale + c), load(bias + c), (row + r) * stride + c,
                              v + 1 < kVectors ? kLanes : columns - c);
      } else {
        x[v] = hn::MulAdd(hn::ConvertTo(kFloats, sums[r][v]), load(scale + c), load(bias + c));
      }
    }
    rows[r] = to_bytes(x);
  }
  out += row * stride;
  CUTAWAY_UNROLL
  for (int r = 0; r < kRows; ++r, out += stride) {
    const auto bytes = hn::Min(high, hn::Max(low, hn::ResizeBitCast(kRow, rows[r])));
    columns == int64_t{hn::MaxLanes(kRow)} ? hn::StoreU(bytes, kRow, out) : hn::StoreN(bytes, kRow, out, columns);
  }
}

HWY_INLINE void keep_in_register([[maybe_unused]] Integers& x) {
#if HWY_TARGET <= HWY_AVX2
  auto raw = x.raw;
  asm volatile("" : "+v"(raw));
  x.raw = raw;
#endif
}

template <bool kNative, int kRows, int kVectors>
HWY_INLINE void multiply_tile(const ByteMultiplication& job, int64_t row, const char*& ahead, int64_t ahead_step) {
  Integers sums[kRows][kVectors];
  CUTAWAY_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kIntegers);

  const Rescaling* rescaling = job.rescaling;
  if (rescaling != nullptr) {
    const int64_t stride = rescaling->out.row_stride;
    const auto fetch_next_tile = [&](const uint8_t* matrix) {
      matrix += (row + kRows) * stride;
      CUTAWAY_UNROLL
      for (int r = 0; r < kRows; ++r, matrix += stride) {
        asm volatile("" : "+r"(matrix));  // Or the compiler keeps every address, and spills them.
        __builtin_prefetch(matrix);
      }
    };
    fetch_next_tile(rescaling->out.row<uint8_t>(0));
    if (rescaling->residual != nullptr) fetch_next_tile(rescaling->residual);
  }

  const auto* panel = reinterpret_cast<const int32_t*>(job.panel);
  const int64_t depth = job.left.depth;
  HWY_ASSUME(job.left.segments > 0 && depth >= kQuad);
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
  // Or what follows claims registers beforehand, and the sums spill.
  asm volatile("" : "+r"(rescaling));
  CUTAWAY_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) keep_in_register(sums[i / kVectors][i % kVectors]);
  if (rescaling != nullptr) {
    return rescaling->has_second ? store_bytes<true>(sums, *rescaling, row) : store_bytes<false>(sums, *rescaling, row);
  }
  int32_t* out = job.out + row * kMostVectors * kLanes;
  CUTAWAY_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(sums[i / kVectors][i % kVectors], kIntegers,
               out + (i / kVectors * kMostVectors + i % kVectors) * kLanes);
  }
}

template <bool kNative, int kRows, int kVectors>
HWY_FLATTEN void multiply_tiles(const ByteMultiplication& job, int64_t first, int64_t end, const char*& ahead,
                                int64_t ahead_step) {
  const char* next = ahead;
  for (int64_t row = first; row < end; row += kRows)
    multiply_tile<kNative, kRows, kVectors>(job, row, next, ahead_step);
  ahead = next;
}

// Only tests run these kernels without the instruction, so there two heights will do.
template <bool kNative>
constexpr int kTileRows = kNative ? 6 : 2;

template <bool kNative, size_t... kShape>
void multiply_rows(const ByteMultiplication& job, std::index_sequence<kShape...> /*shapes*/) {
  constexpr int kRows = kTileRows<kNative>;
  static constexpr std::array kKernels{multiply_tiles<kNative, kShape % kRows + 1, kShape / kRows + 1>...};
  const int64_t vectors = (job.columns + kLanes - 1) / kLanes;
  const int rows = static_cast<int>(job.rows);
  const int tiles = (rows + kRows - 1) / kRows;
  const int64_t steps = job.left.segments * ((job.left.depth + kQuad - 1) / kQuad);
  const int64_t ahead_step = std::min<int64_t>(64, (job.next.bytes + steps * tiles - 1) / (steps * tiles));
  const auto* ahead = static_cast<const char*>(job.next.bytes > 0 ? job.next.start : job.panel);
  const int lowest = rows / tiles;
  const int in_taller = rows % tiles * (lowest + 1);
  if (in_taller > 0) kKernels[(vectors - 1) * kRows + lowest](job, 0, in_taller, ahead, ahead_step);
  kKernels[(vectors - 1) * kRows + lowest - 1](job, in_taller, rows, ahead, ahead_step);
}

}  // namespace

bool has_vnni() {
#if HWY_ARCH_X86
  return kLanes == 16 ? __builtin_cpu_supports("avx512vnni") : kLanes == 8 && __builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

int64_t widest_byte_panel() { return kMostVectors * kLanes; }

void multiply_bytes(const ByteMultiplication& job) {
  if (has_vnni()) {
    return multiply_rows<kMayHaveVnni>(job, std::make_index_sequence<kTileRows<kMayHaveVnni> * kMostVectors>());
  }
  multiply_rows<false>(job, std::make_index_sequence<kTileRows<false> * kMostVectors>());
}

void rescale(const Rescaling& job) { (job.has_second ? rescale_columns<true> : rescale_columns<false>)(job); }

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(has_vnni);
HWY_EXPORT(widest_byte_panel);
HWY_EXPORT(multiply_bytes);
HWY_EXPORT(rescale);

bool has_vnni() { return HWY_DYNAMIC_DISPATCH(has_vnni)(); }
int64_t widest_byte_panel() { return HWY_DYNAMIC_DISPATCH(widest_byte_panel)(); }
void multiply_bytes(const ByteMultiplication& job) { HWY_DYNAMIC_DISPATCH(multiply_bytes)(job); }
void rescale(const Rescaling& job) { HWY_DYNAMIC_DISPATCH(rescale)(job); }

}  // namespace cutaway::cpu::simd
#endif
