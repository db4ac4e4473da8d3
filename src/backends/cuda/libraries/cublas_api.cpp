#include "backends/cuda/libraries/cublas_api.h"

#include <map>

#include "backends/cuda/driver/context.h"
#include "backends/cuda/libraries/installed.h"
#include "base/codes.h"

namespace cutaway::cuda {

const CublasApi& cublas() {
  static const CublasApi& api = *new CublasApi{SharedLibrary(cublas_name())};
  return api;
}

LoadedLibrary load_cublas() {
  const size_t version = cublas().cublasLtGetVersion();
  return {cublas().library.path(), formatted("{}.{}.{}", version / 10000, version / 100 % 100, version % 100)};
}

cublasLtHandle_t cublas_handle(int gpu_index) {
  static std::mutex mutex;
  static std::map<int, cublasLtHandle_t> handles;
  Context::of(gpu_index).enter();
  const std::lock_guard lock(mutex);
  cublasLtHandle_t& handle = handles[gpu_index];
  if (handle == nullptr) check(cublas().cublasLtCreate(&handle), "start");
  return handle;
}

void check(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(status == CUBLAS_STATUS_ALLOC_FAILED ? codes::out_of_memory : codes::device_failure,
              "cuBLASLt cannot {}: {}", action, cublas().cublasLtGetStatusString(status))
      .note("it was loaded from {}", cublas().library.path())
      .help("to do without it, set CUTAWAY_NO_LIBRARIES=1");
}

}  // namespace cutaway::cuda
