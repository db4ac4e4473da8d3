#include "backends/cuda/libraries/matrices.h"

namespace cutaway::cuda {

std::optional<Matrices> as_matrices(const View& view) {
  const size_t row_axis = view.sizes.size() - 2;
  Matrices matrices{.rows = view.sizes[row_axis], .columns = view.sizes.back()};
  for (size_t axis = row_axis; axis-- > 0;) {
    if (view.sizes[axis] == 1) continue;
    if (matrices.count == 1) matrices.spacing = view.strides[axis];
    if (view.strides[axis] != matrices.spacing * matrices.count) return std::nullopt;
    matrices.count *= view.sizes[axis];
  }

  // The stride of an axis of size 1 means nothing.
  const int64_t row_stride = view.strides[row_axis];
  const int64_t column_stride = view.strides.back();
  if ((matrices.columns == 1 || column_stride == 1) && (matrices.rows == 1 || row_stride >= matrices.columns)) {
    matrices.leading = matrices.rows == 1 ? matrices.columns : row_stride;
    return matrices;
  }
  if ((matrices.rows == 1 || row_stride == 1) && column_stride >= matrices.rows) {
    matrices.leading = column_stride;
    matrices.by_columns = true;
    return matrices;
  }
  return std::nullopt;
}

std::optional<Matrices> stacked(const Matrices& matrices) {
  if (matrices.count == 1) return matrices;
  const int64_t leading = matrices.rows == 1 ? matrices.spacing : matrices.leading;
  if (matrices.by_columns || leading < matrices.columns || matrices.spacing != matrices.rows * leading)
    return std::nullopt;
  return Matrices{.rows = matrices.count * matrices.rows, .columns = matrices.columns, .leading = leading};
}

}  // namespace cutaway::cuda
