#pragma once

#include <memory>

#include "backends/cuda/driver/gpu.h"

namespace cutaway::cuda {

// NVIDIA's libraries that a back end may call.
struct Libraries {
  bool cublas = false;
  bool cudnn = false;
};

// The back end on a given GPU. Tests pass one that only compiles, and no libraries.
std::unique_ptr<Backend> make_backend_on(std::shared_ptr<Gpu> gpu, Libraries libraries, const BackendOptions& options);

}  // namespace cutaway::cuda
