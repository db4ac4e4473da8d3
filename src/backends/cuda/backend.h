#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"

namespace cutaway::cuda {

// Throws no-device, missing-library or unsupported-precision, with what to do about it.
std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options);

// Why GPU `index` cannot be used, or nothing if it can. It creates no context, and loads only the driver and NVRTC.
// The code is no-device where there is no such GPU, and missing-library where there is one but NVRTC is absent.
std::optional<Diagnostic> why_no_gpu(int index = 0);

// A note for each of cuBLASLt and cuDNN that is not installed. It loads neither.
Diagnostics missing_libraries();

struct GpuReport {
  int index = 0;
  std::string name;
  int architecture = 0;  // 10 * major + minor
  int multiprocessors = 0;
  size_t memory_bytes = 0;
};

struct LibraryReport {
  std::string name;     // "driver", "NVRTC", "cuBLASLt" or "cuDNN"
  std::string purpose;  // "compiles kernels"
  bool required = false;
  std::string path;
  std::string version;
  std::optional<Diagnostic> fault;  // If it is set, the path and the version are empty.
};

struct Survey {
  std::vector<LibraryReport> libraries;  // The driver comes first.
  std::vector<GpuReport> gpus;
};

// What this machine has. It loads every library, which can take a second, and never throws.
Survey survey();

}  // namespace cutaway::cuda
