#pragma once

#include <string>

#include "base/dtype.h"

namespace cutaway::cuda {

enum class LeftFactor : uint8_t { shared, registers };  // A descriptor, or a `uint4`.

// `multiply_async(float (&sums)[columns / 2], left, right, add)`: 64 rows by a depth of 16, on Hopper's tensor cores.
// The instruction names each register of the sums, so no template can spell it.
// The lines of a factor in shared memory run along the depth, unless it is transposed.
std::string print_wgmma(DType dtype, int64_t columns, LeftFactor left, bool is_right_transposed = false);

}  // namespace cutaway::cuda
