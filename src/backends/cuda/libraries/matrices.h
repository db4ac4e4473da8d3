#pragma once

#include <optional>

#include "kernel/group.h"

namespace cutaway::cuda {

// Equally spaced matrices, each contiguous along its rows or along its columns: all that BLAS can address.
struct Matrices {
  int64_t count = 1;
  int64_t spacing = 0;  // Zero where one matrix serves the whole batch.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t leading = 0;  // From one row to the next, or if `by_columns`, from one column to the next.
  bool by_columns = false;
};

// The view's last two axes are the rows and the columns.
std::optional<Matrices> as_matrices(const View& view);

// The same as one tall matrix, if the rows are equally spaced throughout.
std::optional<Matrices> stacked(const Matrices& matrices);

}  // namespace cutaway::cuda
