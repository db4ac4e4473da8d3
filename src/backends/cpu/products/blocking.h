#pragma once

#include "backends/cpu/interpreter/program.h"
#include "backends/cpu/machine.h"
#include "kernel/group.h"

namespace cutaway::cpu {

// A MatMul or a convolution as independent products of matrices: one for each group of channels, or for each right
// operand of a batch.
struct Products {
  explicit Products(const Group& group);

  int64_t count = 1;
  int64_t rows = 0;  // Of each.
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t row_footprint = 0;  // The elements that one more row brings into the cache. Patches overlap.
  bool is_conv = false;       // Groups lie side by side in the result, and a batch's products one below the other.
};

// Cuts products into items of work, each a block of rows by a few panels.
class Blocking {
 public:
  struct Item {
    int64_t product = 0;
    Block block;   // In the whole result.
    Span columns;  // In its product.
  };

  // The depth is cut into `slices`, and each panel of an item is visited once for each. Tiles are as high as
  // those of f32, unless that is given.
  Blocking(const Products& products, const Machine& machine, int64_t panel_width, int64_t element_bytes, int64_t slices,
           std::optional<int64_t> tile_rows = std::nullopt);

  int64_t count() const { return products_.count * row_blocks_ * column_blocks_; }
  Item operator[](int64_t index) const;
  bool streams_rows() const { return streams_rows_; }  // Past weights that stay in the cache.
  int64_t most_rows() const;
  int64_t most_columns() const;

 private:
  Products products_;
  int64_t panel_width_;
  int64_t tile_rows_;
  bool streams_rows_ = false;
  int64_t row_blocks_ = 1;
  int64_t column_blocks_ = 1;
};

}  // namespace cutaway::cpu
