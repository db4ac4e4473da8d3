#pragma once

// Comes before any Highway header. Each target costs a compilation of every kernel, so there are only three:
// AVX-512, AVX2 and the baseline. Arm has only its baseline, NEON, as our vectors must have a fixed length.
#ifndef HWY_DISABLED_TARGETS
#if defined(__aarch64__)
#define HWY_DISABLED_TARGETS (HWY_ALL_SVE | HWY_NEON | HWY_NEON_BF16)
#else
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#endif
#endif

// Arrays of vectors stay in registers only if the loops over them are gone.
#define CUTAWAY_UNROLL _Pragma("GCC unroll 36")
