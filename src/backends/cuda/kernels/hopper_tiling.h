#pragma once

#include <string>
#include <vector>

#include "backends/cuda/kernels/hopper_operands.h"

namespace cutaway::cuda {

// How product_hopper.cuh divides a product.
struct HopperTiling {
  int64_t teams = 1;       // They take a block's tiles in turn.
  int64_t warpgroups = 1;  // In a team, one above another.
  int64_t slabs = 1;       // Of 64 rows, for each warpgroup.
  int64_t columns = 64;    // Of a tile.
  int64_t pair = 1;        // 2 if two blocks, one above the other, each fetch half of the weights for both.
  int64_t split = 1;       // The blocks of a cluster that each sum over a part of the depth.
  // 2 if a block takes only half of a multiprocessor. The next kernel then starts beside it, and fetches its weights.
  int64_t blocks_per_sm = 1;
  int64_t slides = 1;  // The taps that one copy of the image serves: 1, or all those along a line. See can_slide().

  // These follow from the above.
  bool weights_stay = false;  // All of a block's tiles have the same columns, and it keeps their weights.
  int64_t stages = 0;
  int64_t grid = 0;
  int64_t shared_bytes = 0;
  int64_t threads = 0;
  int64_t consumer_registers = 0;
  int64_t producer_registers = 0;  // 0 unless the producer's warpgroup gives registers up to the others.

  int64_t rows() const { return 64 * warpgroups * slabs; }
  int64_t sums() const { return slabs * columns / 2; }  // For each thread.
  int64_t line_rows(const Product& product) const;
  int64_t spare_registers() const;  // What a thread has left for the epilogue's operands.
};

std::string to_string(const HopperTiling& tiling);

// Those worth timing, the likely fastest first.
std::vector<HopperTiling> hopper_tilings(const Product& product, const Target& target);

}  // namespace cutaway::cuda
