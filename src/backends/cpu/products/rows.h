#pragma once

#include <algorithm>
#include <vector>

#include "backends/cpu/simd/gemm.h"
#include "kernel/group.h"

namespace cutaway::cpu {

// Finds the rows of a product's left operand. Row r of a convolution is the patch of its r-th output pixel.
class RowFinder {
 public:
  // `strides` are those of the group's first operand as it will be read. Its last axis must have a step of 1.
  RowFinder(const Group& group, const Ints& strides, int64_t element_bytes);

  int64_t segments() const { return std::ssize(taps_); }
  int64_t depth() const { return depth_; }
  int64_t padding_elements() const { return padding_elements_; }

  // The rows of a transposed convolution that lie this far apart meet the same taps, and padding for all others. So a
  // table lists them together: rows 0, phases(), 2 * phases() and so on, then those from row 1 on.
  int64_t phases() const { return axes_.back().spread; }
  // Of `count` rows from `first` on, those before the next line, if that meets other taps and is worth tiles of its
  // own.
  int64_t alike(int64_t first, int64_t count) const {
    const int64_t line = axes_.back().extent;
    return phases() > 1 && line >= 4 * phases() ? std::min(count, line - first % line) : count;
  }

  size_t scratch_bytes(int64_t rows) const;

  // Builds the table for `count` rows from `first` on. `padding` stands for all that lies outside the image.
  simd::RowTable find(const void* operand, const void* padding, int64_t first, int64_t count, void* scratch) const;

 private:
  // Output position p, at tap offset t, reads input position (p * step + t) / spread, if that is whole.
  struct Axis {
    int64_t extent = 1;
    int64_t step = 1;
    int64_t size = 1;
    int64_t stride = 0;  // In bytes.
    int64_t spread = 1;  // The stride of a transposed convolution.
  };

  void describe_product(const Group& group, const Ints& strides);
  void describe_convolution(const Group& group, const Ints& strides);

  int64_t element_bytes_;
  std::vector<Axis> axes_;
  std::vector<Ints> taps_;  // For each segment, its offset along each axis.
  int64_t depth_ = 0;
  int64_t pixels_ = 1;  // The neighbours along the last axis that one segment spans.
  int64_t padding_elements_ = 0;
};

}  // namespace cutaway::cpu
