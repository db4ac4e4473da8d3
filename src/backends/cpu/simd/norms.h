#pragma once

#include <cstdint>

// Normalisations of dense rows of f32.
namespace cutaway::cpu::simd {

// Layer normalisation, or RMS normalisation where `bias` is null.
void normalise_row(const float* x, const float* scale, const float* bias, float epsilon, int64_t count, float* out);

void softmax_row(const float* x, int64_t count, bool log, float* out);

// Turns scores into exp(score * scale + mask - the largest), and returns their sum. `mask` may be null. The row must
// have room for whole vectors. Where every score is -infinity, the weights and their sum are zero.
float attention_weights(float* scores, const float* mask, float scale, int64_t count);

// For each column, its mean and the sum of its squared distances from that.
void column_moments(const float* x, int64_t rows, int64_t columns, float* means, float* squares);

// out = (x - centre) * scale + bias, with one of each for a column.
void standardise_columns(const float* x, const float* centre, const float* scale, const float* bias, int64_t rows,
                         int64_t columns, float* out);

}  // namespace cutaway::cpu::simd
