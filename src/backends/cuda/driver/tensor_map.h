#pragma once

#include "backends/cuda/driver/context.h"
#include "backends/cuda/driver/gpu.h"

namespace cutaway::cuda {

TensorMap encode_tensor_map(const Context& context, const TensorMapLayout& layout, void* address);

}  // namespace cutaway::cuda
