#pragma once

#include <memory>
#include <string>

#include "backends/cuda/driver/context.h"
#include "backends/cuda/driver/gpu.h"

namespace cutaway::cuda {

// Loads `image`, which is `source` compiled. Throws device-failure if the GPU cannot run it in that shape.
std::shared_ptr<const Function> load_function(const Context& context, const KernelSource& source,
                                              const std::string& image);

}  // namespace cutaway::cuda
