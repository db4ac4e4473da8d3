#pragma once

#include <string>
#include <string_view>

#include "backends/cuda/kernel_source.h"

// Kernels whose sizes vary take their numbers as launch arguments. A kernel is still printed for one set of sizes, and
// is right for those. Other sizes share its compiled code exactly when they leave the same text.
namespace cutaway::cuda {

// An expression of an integer `type`, for code that can see `buffers`.
std::string size_argument(std::string_view type, int64_t value);

// Moves the values of those expressions from the text into `sizes`. A text that has none stays as it is.
KernelSource with_sizes_as_arguments(KernelSource source);

}  // namespace cutaway::cuda
