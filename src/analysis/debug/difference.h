#pragma once

#include "base/tensor.h"

namespace cutaway::debug {

// How a tensor departs from its right values.
struct Difference {
  // The largest difference, as a share of the largest right value. Infinite where only one side of an element is
  // finite, or where the shapes differ.
  double error = 0;
  double largest = 0;  // The largest finite magnitude among the right values.

  // The element that is furthest off.
  int64_t position = 0;
  double actual = 0;
  double expected = 0;

  int64_t count = 0;
  int64_t new_nans = 0;
  int64_t new_infinities = 0;
  int64_t new_zeros = 0;
  int64_t shared_nans = 0;  // The right values have these too.
  bool shape_differs = false;
};

Difference compare(const Tensor& actual, const Tensor& expected);

// To the nearest value of `half`, with no clamping, but still as f32. Other types stay as they are.
Tensor rounded(const Tensor& tensor, DType half);

}  // namespace cutaway::debug
