#pragma once

#include "backends/cpu/simd/bytes.h"

// Exact products of u8 by i8 without VNNI. The instruction that multiplies bytes adds each pair of products in 16 bits,
// and saturates. The weights' sizes show how large the activations may be before that can happen, and most are
// smaller. Where a quad of them is not, a part of it, an outlier, is taken out and multiplied on its own.
namespace cutaway::cpu::simd {

// Fastest first. A block of rows takes the first that leaves it few outliers.
enum class Summing : uint8_t {
  runs,     // The pairs of a run are added in 16 bits, which suits what a ReLU leaves.
  pairs,    // Each pair is widened at once.
  widened,  // The bytes are widened before they are multiplied, and there are no outliers.
};

constexpr int64_t kRun = 4 * kQuad;
constexpr int kPairTileRows = 6;
constexpr int64_t kFewestQuadsForEachOutlier = 8;

int64_t widest_pair_panel();  // In columns. Four vectors are a multiple of it.

// What the weights allow the activations. Each list has 32 bits for each quad, and then begins again for one vector.
struct Limits {
  // A run has two sums, of its quads' first pairs and of their second ones. These are the largest |x|^2 for each,
  // twice over, by Cauchy and Schwarz.
  int32_t* runs = nullptr;
  // For each pair, half of what the two weights' sizes may add up to beyond 128. The larger x meets the 128.
  int16_t* pairs = nullptr;
};
void find_limits(const int8_t* panels, int64_t columns, int64_t depth, const Limits& limits);

struct Outlier {
  int32_t row;
  int32_t quad;
  uint32_t bytes;  // None is above 128, so they saturate with no weights.
};

// Rows of the left operand, ready to be multiplied.
struct PairRows {
  uint8_t* bytes = nullptr;      // [rows, depth], with room for one more vector.
  uint8_t* odd_bytes = nullptr;  // The same room, which is used if they are widened.
  Outlier* outliers = nullptr;   // Room for one in every kFewestQuadsForEachOutlier.
  int64_t depth = 0;             // Of all segments together, rounded up to whole runs.
  int64_t columns = 0;           // That they will meet.
  Limits limits;

  int64_t quads = 0;  // In a row, but for that rounding.
  Summing summing = Summing::widened;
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
