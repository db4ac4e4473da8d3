#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <vector>

#include "base/tensor.h"

namespace cutaway {

// Seeded. Floats are uniform in [-1, 1), integers in [-8, 8] (from 0 if unsigned), and booleans are even.
Tensor random_tensor(DType dtype, const Ints& shape, uint64_t seed = 0);

// Uniform in [low, high). Integers are rounded down.
Tensor random_tensor(DType dtype, const Ints& shape, uint64_t seed, double low, double high);

// The relative L2 error that rounding to `dtype` and another order of summation explain. It is 0 for integers.
double default_tolerance(DType dtype);

// The same type and shape, and a relative L2 error of at most `tolerance`. A negative one means the default.
testing::Matcher<const Tensor&> IsCloseTo(Tensor expected, double tolerance = -1);
testing::Matcher<const std::vector<Tensor>&> AreCloseTo(const std::vector<Tensor>& expected, double tolerance = -1);

void PrintTo(const Tensor& tensor, std::ostream* stream);

}  // namespace cutaway
