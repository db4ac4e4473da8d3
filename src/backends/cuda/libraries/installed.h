#pragma once

#include <string>

#include "backends/cuda/backend_on.h"
#include "backends/cuda/driver/shared_library.h"

// Which of NVIDIA's libraries this machine has. Each takes about a second to load, so that waits for a step to need it.
namespace cutaway::cuda {

LibraryName cublas_name();
LibraryName cudnn_name();

// These two look at files only. CUTAWAY_NO_LIBRARIES hides both libraries.
Libraries installed_libraries();
std::string identify(Libraries libraries);  // It changes when one of them is replaced.

struct LoadedLibrary {
  std::string path;
  std::string version;
};

// They throw missing-library.
LoadedLibrary load_cublas();
LoadedLibrary load_cudnn();

}  // namespace cutaway::cuda
