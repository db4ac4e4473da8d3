#include "backends/cpu/products/blocking.h"

#include <numeric>

#include "backends/cpu/simd/gemm.h"
#include "ops/linear.h"

namespace cutaway::cpu {

Products::Products(const Group& group) : rows(group.kernel.extents[0]), columns(group.kernel.extents[1]) {
  const View& right = group.operands[1];
  if (!group.anchor->is<MatMul>()) {
    count = group.operands[0].sizes.back() / right.sizes.back();
    columns /= count;
    depth = product(std::span(right.sizes).subspan(1));
    row_footprint = std::min(depth, divide_up(product(group.operands[0].sizes), rows * count));
    is_conv = true;
    return;
  }
  row_footprint = depth = right.sizes[right.sizes.size() - 2];
  for (size_t axis = 0; axis + 2 < right.sizes.size(); ++axis) {
    if (right.sizes[axis] > 1 && right.strides[axis] != 0) count = rows / group.anchor_type.dim(-2).value();
  }
  rows /= count;
}

Blocking::Blocking(const Products& products, const Machine& machine, int64_t panel_width, int64_t element_bytes,
                   int64_t slices, std::optional<int64_t> tile_rows)
    : products_(products), panel_width_(panel_width) {
  const simd::VectorUnit unit = simd::vector_unit();
  tile_rows_ = tile_rows.value_or(unit.tile_rows(static_cast<int>(panel_width / unit.lanes)));
  const int64_t cache = machine.cache_bytes();
  const int64_t threads = divide_up(machine.threads(), products.count);
  const int64_t panels = divide_up(products.columns, panel_width);
  const int64_t tiles = divide_up(products.rows, tile_rows_);
  const int64_t row_bytes = products.row_footprint * element_bytes;
  const int64_t weight_bytes = products.depth * products.columns * element_bytes;

  if (weight_bytes <= cache / 3 && products.rows >= products.columns) {
    // The weights stay in the cache, and the rows stream past them in small blocks.
    constexpr int64_t kBlockBytes = 24 << 10;  // Of both the rows and their results.
    const int64_t tile_bytes = tile_rows_ * (row_bytes + products.columns * element_bytes);
    const int64_t tiles_in_block = std::clamp<int64_t>(kBlockBytes / tile_bytes, 8, 32);
    streams_rows_ = true;
    row_blocks_ = round_up(divide_up(tiles, tiles_in_block), threads);
  } else {
    // A block of rows stays in the cache, and the weights stream past it. Few blocks mean few trips to memory.
    constexpr int64_t kEnoughRows = 256;
    const int64_t fitting = std::max(cache / 2 / row_bytes, std::min(kEnoughRows, cache / 2 * slices / row_bytes));
    row_blocks_ = divide_up(products.rows, std::clamp<int64_t>(fitting, 8 * tile_rows_, 1024));
    if (row_blocks_ > 1 || products.rows * row_bytes > weight_bytes) row_blocks_ = round_up(row_blocks_, threads);
    column_blocks_ = tiles > 1 ? panels : 4 * threads;  // One tile is too little work for an item.
    if (slices > 1) {                                   // The partial sums must stay in the cache too.
      const int64_t sum_bytes = divide_up(products.rows, row_blocks_) * products.columns * 4;
      column_blocks_ = round_up(divide_up(sum_bytes, cache / 6), row_blocks_ % threads == 0 ? 1 : threads);
    }
  }
  column_blocks_ = std::min(column_blocks_, panels);

  // A few items that do not divide evenly would leave threads idle.
  const int64_t items = row_blocks_ * column_blocks_;
  if (items % threads != 0 && items < 6 * threads) row_blocks_ *= threads / std::gcd(items, threads);
  row_blocks_ = std::min(row_blocks_, tiles);
}

Blocking::Item Blocking::operator[](int64_t index) const {
  const int64_t product = index / column_blocks_ / row_blocks_;
  const Span rows = part_of(products_.rows, row_blocks_, index / column_blocks_ % row_blocks_, tile_rows_);
  const Span columns = part_of(products_.columns, column_blocks_, index % column_blocks_, panel_width_);
  return {product,
          {rows.first + (products_.is_conv ? 0 : product * products_.rows),
           columns.first + (products_.is_conv ? product * products_.columns : 0), rows.count, columns.count},
          columns};
}

int64_t Blocking::most_rows() const {
  return divide_up(divide_up(products_.rows, tile_rows_), row_blocks_) * tile_rows_;
}

int64_t Blocking::most_columns() const {
  return divide_up(divide_up(products_.columns, panel_width_), column_blocks_) * panel_width_;
}

}  // namespace cutaway::cpu
