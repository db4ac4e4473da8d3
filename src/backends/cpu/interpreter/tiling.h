#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "kernel/kernel.h"

namespace cutaway::cpu {

constexpr int64_t kTileElements = 2048;  // A few tiles of this size stay in the first-level cache.

// How one axis is cut into tiles. No tile crosses a multiple of `run`, where strides may change.
struct Loop {
  int64_t extent = 1;
  int64_t run = 1;
  int64_t tile = 1;

  int64_t tile_count() const { return extent / run * divide_up(run, tile) + divide_up(extent % run, tile); }
  int64_t start_of(int64_t index) const {
    const int64_t in_run = divide_up(run, tile);
    return index / in_run * run + index % in_run * tile;
  }
  int64_t size_at(int64_t start) const {
    return std::min({tile, extent - start, run >= extent ? tile : run - start % run});
  }
};

// The two axes of a kernel that tiles span. Along the others a tile has one position.
struct Tiling {
  std::vector<Loop> loops;  // The kernel's axes, then two of extent 1, for kernels that have too few.
  int row_axis = 0;
  int column_axis = 1;
};

Tiling choose_tiling(const Kernel& kernel);
Tiling tiling_along(const Kernel& kernel, int row_axis, int column_axis);

// How a kernel's indices move along one of its axes.
class AxisSteps {
 public:
  AxisSteps(const Kernel& kernel, int axis);

  int64_t run() const { return run_; }
  bool varies(int instruction) const { return varies_[instruction]; }
  std::optional<int64_t> stride(const Index& index) const;  // Within a run. Empty if it is irregular.
  bool is_regular(const Instruction& access) const;         // Whether its index and its guards all have strides.

 private:
  int axis_;
  int64_t run_ = 1;
  std::vector<bool> varies_;
};

// Whether a load has no stride along the columns, but addresses that one row can work out for all, as in a resize.
bool loads_by_columns(const Instruction& access, const AxisSteps& rows, const AxisSteps& columns);

// The `position` instructions that an instruction's index and guards read.
std::vector<int> positions_of(const Instruction& instruction);

}  // namespace cutaway::cpu
