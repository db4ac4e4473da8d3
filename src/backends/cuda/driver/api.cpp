#include "backends/cuda/driver/api.h"

#include <cstdlib>

#include "base/codes.h"
#include "base/environment.h"

namespace cutaway::cuda {
namespace {

constexpr int kOldestDriver = 12000;

std::string describe(const DriverApi& api, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS || api.cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
    return formatted("error {}", static_cast<int>(result));
  }
  return formatted("{} ({})", meaning, name);
}

int version_of(const SharedLibrary& library) {
  int version = 0;
  const auto get_version = library.function<decltype(&cuDriverGetVersion)>("cuDriverGetVersion");
  return get_version(&version) == CUDA_SUCCESS ? version : 0;
}

SharedLibrary open_driver() {
  const LibraryName name{"NVIDIA's driver",
                         {"libcuda.so.1"},
                         "install NVIDIA's driver, release 525 or later; start a container with `--gpus all`"};
  return SharedLibrary(name, [](const SharedLibrary& library) {
    const int version = version_of(library);
    return version >= kOldestDriver ? "" : formatted("it runs CUDA {}, and 12.0 is needed", cuda_version_text(version));
  });
}

DriverApi load_driver() {
  try {
    const SharedLibrary library = open_driver();
    return {library, version_of(library)};
  } catch (Error& error) {
    error.primary().code = codes::no_device;
    throw std::move(error).help("or use `--device cpu`");
  }
}

DriverApi start_driver() {
  DriverApi api = load_driver();
  const CUresult result = api.cuInit(0);
  if (result == CUDA_SUCCESS) return api;

  Error error(codes::no_device, "NVIDIA's driver offers no GPU: {}", describe(api, result));
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    error.primary().notes.push_back(formatted("CUDA_VISIBLE_DEVICES is `{}`", visible));
  }
  throw std::move(error)
      .help("see whether `nvidia-smi` lists the GPU; after an update of the driver, restart the machine")
      .help("or use `--device cpu`");
}

// After these, the driver refuses all further work in this process.
bool is_kernel_fault(CUresult result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_ILLEGAL_INSTRUCTION ||
         result == CUDA_ERROR_MISALIGNED_ADDRESS || result == CUDA_ERROR_LAUNCH_FAILED ||
         result == CUDA_ERROR_HARDWARE_STACK_ERROR || result == CUDA_ERROR_INVALID_ADDRESS_SPACE ||
         result == CUDA_ERROR_INVALID_PC || result == CUDA_ERROR_ASSERT;
}

}  // namespace

const DriverApi& driver() {
  // Never destroyed: streams and memory that static objects hold are released through it.
  static const DriverApi& api = *new DriverApi(start_driver());
  return api;
}

void check(CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return;
  const std::string message = formatted("cannot {}: {}", action, describe(driver(), result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    throw Error(codes::out_of_memory, "{}", message).help("`nvidia-smi` shows what else holds the GPU's memory");
  }
  if (result == CUDA_ERROR_LAUNCH_TIMEOUT) {
    throw Error(codes::device_failure, "{}", message)
        .note("a GPU that drives a display, or runs under WSL2, stops a kernel after a few seconds")
        .help("start the program again with a smaller batch, or on a GPU with no display");
  }
  if (is_kernel_fault(result)) {
    throw Error(codes::device_failure, "{}", message)
        .note("a kernel faulted, perhaps an earlier one, and this process cannot use the GPU again")
        .help("to find it, run again under `compute-sanitizer` with CUTAWAY_NO_POOL=1, and please report it");
  }
  throw Error(codes::device_failure, "{}", message).help("`cutaway doctor` shows the driver and the libraries in use");
}

const std::vector<int>& usable_cuda_versions() {
  static const std::vector<int> versions = []() -> std::vector<int> {
    try {
      if (version_of(open_driver()) < 13000) return {12};
    } catch (const Error&) {
      // Kernels can be compiled with no driver.
    }
    return {13, 12};
  }();
  return versions;
}

std::vector<std::string> usable_sonames(std::string_view stem) {
  std::vector<std::string> sonames;
  for (const int major : usable_cuda_versions()) sonames.push_back(formatted("{}.{}", stem, major));
  return sonames;
}

std::string cuda_version_text(int version) { return formatted("{}.{}", version / 1000, version % 1000 / 10); }

bool is_switched_on(const char* variable) { return environment(variable, "0") != "0"; }

}  // namespace cutaway::cuda
