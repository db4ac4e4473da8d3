#include "backends/cpu/products/panels.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/simd/tiles.h"

namespace cutaway::cpu {

int64_t best_panel_width(int64_t columns) {
  const simd::VectorUnit unit = simd::vector_unit();
  const int64_t vectors = divide_up(columns, unit.lanes);
  if (vectors <= unit.widest_panel) return std::max<int64_t>(vectors, 1) * unit.lanes;
  // The two best shapes are about as fast, but a narrow last panel waits for its loads.
  const int64_t first = unit.registers == 32 ? 4 : 2;
  const auto last_width = [&](int64_t width) { return (vectors - 1) % width + 1; };
  return (last_width(first) <= first / 2 && last_width(3) > last_width(first) ? 3 : first) * unit.lanes;
}

void pack_panel(const Tile& matrix, int64_t rows, int64_t columns, float* panel, int64_t stride) {
  const int64_t padded = round_up(columns, simd::vector_unit().lanes);
  for (int64_t row = 0; padded > columns && row < panel_rows(matrix.dtype, rows); ++row) {
    std::fill(panel + row * stride + columns, panel + row * stride + padded, 0.0F);
  }
  const TileFunction copy_words = simd::find_conversion(DType::f32, DType::f32);
  if (matrix.dtype == DType::f32) return copy_words({{panel, stride}, {matrix}, rows, columns});

  int64_t row = 0;
  if (matrix.row_stride == 1 && matrix.step % 2 == 0 && rows > 1) {  // The pairs are there already.
    copy_words({{panel, stride}, {Tile{matrix.data, 1, matrix.step / 2}}, rows / 2, columns});
    row = rows / 2 * 2;
  }
  for (; row < rows; row += 2) {
    const Bf16* first = matrix.row<Bf16>(row);
    const Bf16* second = row + 1 < rows ? matrix.row<Bf16>(row + 1) : nullptr;
    float* words = panel + row / 2 * stride;
    if (matrix.step == 1) simd::interleave_rows(first, second, columns, words);
    for (int64_t c = 0; matrix.step != 1 && c < columns; ++c) {
      const std::array pair{first[c * matrix.step], second != nullptr ? second[c * matrix.step] : Bf16{}};
      std::memcpy(words + c, pair.data(), sizeof(float));
    }
  }
}

Tensor dense_elements(const Tensor& constant, const View& view) {
  const bool is_whole = view.is_dense() && product(view.sizes) == constant.count();
  return is_whole ? constant : constant.strided(view.offset, view.sizes, view.strides);
}

Tensor dense_floats(const Tensor& constant, const View& view) {
  return dense_elements(constant, view).converted(DType::f32);
}

}  // namespace cutaway::cpu
