#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/codegen/generate.h"
#include "backends/cuda/driver/gpu.h"

namespace cutaway::cuda {

// One launch of a kernel that takes nothing but its `Buffers`.
std::unique_ptr<Step> kernel_step(Gpu& gpu, const KernelSource& source);

// The way to run `kernel` that is likely the fastest.
std::unique_ptr<Step> generated_step(Gpu& gpu, const Kernel& kernel, BufferCounts buffers);

}  // namespace cutaway::cuda
