#pragma once

#include <string>

#include "base/dtype.h"

namespace cutaway::cuda {

enum class LeftFactor : uint8_t {
  shared,     // Both factors are descriptors, of matrices whose rows run along the depth.
  registers,  // The left is a `uint4`, and the right one's rows run along the columns.
};

// `multiply_async(float (&sums)[columns / 2], left, right, add)`: 64 rows by a depth of 16, on Hopper's tensor cores.
// The instruction names each register of the sums, so no template can spell it.
std::string print_wgmma(DType dtype, int64_t columns, LeftFactor left);

}  // namespace cutaway::cuda
