// The parts of a Finish that kernels share.
#if defined(CUTAWAY_CPU_FINISH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUTAWAY_CPU_FINISH_INL
#undef CUTAWAY_CPU_FINISH_INL
#else
#define CUTAWAY_CPU_FINISH_INL
#endif

#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {

HWY_INLINE Floats load_bias(const Finish& finish, int64_t column, int64_t count) {
  if (finish.bias != nullptr) return load(finish.bias + column, count);
  return kMayHaveBf16 && finish.halves.bias != nullptr ? load(finish.halves.bias + column, count) : splat(0);
}

// Whether sums go from the registers to bf16. An activation wants them in memory first.
HWY_INLINE bool rounds_at_once(const Finish& finish) {
  return kMayHaveBf16 && finish.halves.out != nullptr && finish.activation == nullptr;
}

// Applies the activation to rows in `out`. A result in bf16 then gets them from its row `first_row` on.
HWY_INLINE void activate(const Finish& finish, float* out, int64_t stride, int64_t first_row, int64_t rows,
                         int64_t columns) {
  if (finish.activation == nullptr) return;
  finish.activation({{out, stride}, {Tile{out, stride}}, rows, columns});
  if (!kMayHaveBf16 || finish.halves.out == nullptr) return;
  Bf16* to = finish.halves.out + first_row * finish.halves.stride;
  for (int64_t r = 0, to_stride = finish.halves.stride; r < rows; ++r, out += stride, to += to_stride) {
    int64_t c = 0;
    for (; c + 2 * kLanes <= columns; c += 2 * kLanes) store_two(load(out + c), load(out + c + kLanes), to + c);
    for (; c < columns; c += kLanes) store(load(out + c, columns - c), to + c, columns - c);
  }
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
