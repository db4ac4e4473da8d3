#pragma once

#include <memory>
#include <string>

#include "backends/cuda/driver/context.h"
#include "backends/cuda/driver/gpu.h"

namespace cutaway::cuda {

// Loads `image`, which is `source` compiled. Throws device-failure if the GPU cannot run it in that shape.
std::shared_ptr<const Function> load_function(const Context& context, const KernelSource& source,
                                              const std::string& image);

// The same loaded code, for a source that differs only in its grid and its sizes.
std::shared_ptr<const Function> with_other_sizes(const std::shared_ptr<const Function>& loaded,
                                                 const KernelSource& source);

}  // namespace cutaway::cuda
