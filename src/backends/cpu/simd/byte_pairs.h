#pragma once

#include "backends/cpu/simd/bytes.h"

// Exact products of u8 by i8 without VNNI. The instruction that multiplies bytes adds each pair of products in 16 bits,
// and saturates. That cannot happen where the pair of u8 sums to at most 256, as nearly all do after a ReLU. So a quad
// with a larger pair, an outlier, is taken out and multiplied on its own. Where there are many, as about a zero point
// of 128, all bytes are widened to 16 bits first, which is slower.
namespace cutaway::cpu::simd {

constexpr int kPairTileRows = 6;
constexpr int64_t kQuadsForEachOutlier = 16;  // With more outliers, widening is faster.

int64_t widest_pair_panel();  // In columns. Four vectors are a multiple of it.

struct Outlier {
  int32_t row;
  int32_t quad;
  uint32_t bytes;
};

// Rows of the left operand, ready to be multiplied.
struct PairRows {
  uint8_t* bytes = nullptr;      // [rows, depth], with room for one more vector.
  uint8_t* odd_bytes = nullptr;  // The same room, which is used if they are widened.
  Outlier* outliers = nullptr;   // Room for one in every kQuadsForEachOutlier.
  int64_t depth = 0;             // Of all segments together, rounded up to whole quads.

  bool is_widened = false;
  int64_t outlier_count = 0;  // They are in the order of their rows.
};
void prepare_pairs(const RowTable& table, int64_t rows, PairRows& prepared);

// Some of those rows, times up to four vectors of columns.
struct PairMultiplication {
  const PairRows* left = nullptr;
  int64_t first_row = 0;
  int64_t rows = 0;
  const int8_t* panels = nullptr;  // Each is [quad, its columns rounded up to whole vectors, kQuad].
  int64_t columns = 0;             // Whole vectors of them are written.
  int32_t* out = nullptr;          // With rows of four vectors.
  Prefetch next;
};
void multiply_pairs(const PairMultiplication& job);

}  // namespace cutaway::cpu::simd
