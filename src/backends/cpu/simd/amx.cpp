#include "backends/cpu/simd/amx.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/log.h"
#include "base/tensor.h"

#define CUTAWAY_AMX __attribute__((target("amx-tile,amx-int8,avx512bw,bmi2")))

namespace cutaway::cpu::simd {
namespace {

constexpr int64_t kSide = 16;  // A tile is so many rows of 64 bytes.
constexpr int64_t kSumsStride = 4 * kSide;

struct alignas(64) Configuration {
  uint8_t palette = 1;
  std::array<uint8_t, 15> reserved{};
  std::array<uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr Configuration kConfiguration;

CUTAWAY_AMX inline void copy(uint8_t* to, const uint8_t* from, int64_t bytes) {
  int64_t at = 0;
  for (; at + 64 <= bytes; at += 64) _mm512_storeu_si512(to + at, _mm512_loadu_si512(from + at));
  if (at == bytes) return;
  const __mmask64 rest = _bzhi_u64(~uint64_t{0}, bytes - at);
  _mm512_mask_storeu_epi8(to + at, rest, _mm512_maskz_loadu_epi8(rest, from + at));
}

// 32 rows by one or two tiles of columns. Tiles 0 to 3 are sums, 4 and 5 the left operand, and 6 and 7 the right.
template <bool kIsWide>
CUTAWAY_AMX void multiply_block(const EvenRows& left, const int8_t* right, int64_t right_stride, int32_t* out,
                                const char*& ahead, int64_t lines_ahead) {
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (int64_t k = 0; k < left.depth; k += kAmxDepth, right += kSide * right_stride) {
    _tile_loadd(4, left.data + k, left.stride);
    _tile_loadd(6, right, right_stride);
    _tile_dpbusd(0, 4, 6);
    _tile_loadd(5, left.data + kSide * left.stride + k, left.stride);
    _tile_dpbusd(1, 5, 6);
    if constexpr (kIsWide) {
      _tile_loadd(7, right + kSide * kQuad, right_stride);
      _tile_dpbusd(2, 4, 7);
      _tile_dpbusd(3, 5, 7);
    }
    for (int64_t line = 0; line < lines_ahead; ++line, ahead += 64) __builtin_prefetch(ahead, 0, 2);
  }
  _tile_stored(0, out, kSumsStride * sizeof(int32_t));
  _tile_stored(1, out + kSide * kSumsStride, kSumsStride * sizeof(int32_t));
  if constexpr (kIsWide) {
    _tile_stored(2, out + kSide, kSumsStride * sizeof(int32_t));
    _tile_stored(3, out + kSide * kSumsStride + kSide, kSumsStride * sizeof(int32_t));
  }
}

bool ask_for_tiles() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  if (syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0) return true;
  log_detail("the processor has AMX, but Linux refuses its use: {}", std::strerror(errno));
  return false;
}

bool is_forgone = false;

}  // namespace

bool has_amx() {
  if (is_forgone || widest_byte_panel() != kSumsStride || !__builtin_cpu_supports("amx-int8")) return false;
  static const bool is_allowed = ask_for_tiles();
  return is_allowed;
}

void forgo_amx() { is_forgone = true; }

CUTAWAY_AMX void gather_rows(const RowTable& table, int64_t rows, const EvenRows& to) {
  const int64_t whole = table.depth / kQuad * kQuad;
  for (int64_t row = 0; row < rows; ++row) {
    uint8_t* at = to.data + row * to.stride;
    _mm512_storeu_si512(at + to.depth - kAmxDepth, _mm512_setzero_si512());
    for (int64_t segment = 0; segment < table.segments; ++segment) {
      const auto* from = static_cast<const uint8_t*>(table.starts[segment * table.stride + row]) + table.offset;
      copy(at, from, whole);
      at += whole;
      if (whole == table.depth) continue;
      std::memcpy(at, from + table.depth - kQuad, kQuad);
      at += kQuad;
    }
  }
}

CUTAWAY_AMX void multiply_by_amx(const EvenRows& left, const ByteMultiplication& job) {
  const int64_t tiles = divide_up(job.columns, kSide);
  const int64_t steps = divide_up(job.rows, kAmxRows) * divide_up(tiles, 2) * (left.depth / kAmxDepth);
  const int64_t lines_ahead = std::min<int64_t>(16, divide_up(job.next.bytes, 64 * steps));
  const auto* ahead = static_cast<const char*>(job.next.start);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // The compiler does not know that tiles read memory.
  _tile_loadconfig(&kConfiguration);
  for (int64_t row = 0; row < job.rows; row += kAmxRows) {
    for (int64_t tile = 0; tile < tiles; tile += 2) {
      (tile + 1 < tiles ? multiply_block<true>
                        : multiply_block<false>)({left.data + row * left.stride, left.depth, left.stride},
                                                 job.panel + tile * kSide * kQuad, tiles * kSide * kQuad,
                                                 job.out + row * kSumsStride + tile * kSide, ahead, lines_ahead);
    }
  }
  _tile_release();
}

}  // namespace cutaway::cpu::simd

#else

#include <cstdlib>

namespace cutaway::cpu::simd {

bool has_amx() { return false; }
void forgo_amx() {}
void gather_rows(const RowTable& /*table*/, int64_t /*rows*/, const EvenRows& /*to*/) { std::abort(); }
void multiply_by_amx(const EvenRows& /*left*/, const ByteMultiplication& /*job*/) { std::abort(); }

}  // namespace cutaway::cpu::simd

#endif
