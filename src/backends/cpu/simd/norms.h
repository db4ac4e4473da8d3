#pragma once

#include "backends/cpu/tile.h"

// Normalisations of dense rows. Their `dtype` is that of `x` and `out`: f32, or bf16 where has_bf16().
namespace cutaway::cpu::simd {

// Layer normalisation, or RMS normalisation where `bias` is null.
void normalise_row(DType dtype, const void* x, const float* scale, const float* bias, float epsilon, int64_t count,
                   void* out);

void softmax_row(const float* x, int64_t count, bool log, float* out);

// Writes exp(score * scale + mask - the largest) to `out`, and returns their sum. `mask` may be null. The scores are
// overwritten, `out` may begin where they do, and both must have room for whole pairs of vectors. Where every score is
// -infinity, the weights and their sum are zero.
float attention_weights(DType dtype, float* scores, const float* mask, float scale, int64_t count, void* out);

// For each column, its mean and the sum of its squared distances from that.
void column_moments(DType dtype, const void* x, int64_t rows, int64_t columns, float* means, float* squares);

// out = (x - centre) * scale + bias, with one of each for a column.
void standardise_columns(DType dtype, const void* x, const float* centre, const float* scale, const float* bias,
                         int64_t rows, int64_t columns, void* out);

}  // namespace cutaway::cpu::simd
