#pragma once

#include <cstddef>

#include "base/text.h"

namespace cutaway {

// Fills the dense array `to`, of shape `sizes`, from `from[dot(position, strides)]`. No size may be zero.
void strided_copy(const std::byte* from, std::byte* to, size_t element_bytes, const Ints& sizes, const Ints& strides);

}  // namespace cutaway
