#include "backends/cuda/libraries/installed.h"

#include <sys/stat.h>

#include "backends/cuda/driver/api.h"
#include "base/log.h"

namespace cutaway::cuda {
namespace {

bool has_cuda_13() { return usable_cuda_versions().front() >= 13; }

bool is_installed(const LibraryName& name) {
  if (!locate(name).empty()) return true;
  log_detail("{} is not installed; to add its kernels, {}", name.title, name.remedy);
  return false;
}

// Wheels name their files by the major version alone, so the size stands in for the rest.
std::string identity_of(const LibraryName& name) {
  const std::vector<std::string> paths = locate(name);
  struct stat file{};
  if (paths.empty() || stat(paths.front().c_str(), &file) != 0) return "no " + name.title;
  return formatted("{} of {} bytes", name.title, file.st_size);
}

}  // namespace

LibraryName cublas_name() {
  return {"cuBLASLt", usable_sonames("libcublasLt.so"),
          formatted("run `pip install {}`, or install the CUDA toolkit",
                    has_cuda_13() ? "'nvidia-cublas==13.*'" : "nvidia-cublas-cu12")};
}

LibraryName cudnn_name() {
  return {"cuDNN",
          {"libcudnn.so.9"},
          formatted("run `pip install nvidia-cudnn-cu{}`", usable_cuda_versions().front()),
          "libcudnn_graph.so.9"};
}

Libraries installed_libraries() {
  if (is_switched_on("CUTAWAY_NO_LIBRARIES")) return {};
  static const Libraries found{is_installed(cublas_name()), is_installed(cudnn_name())};
  return found;
}

std::string identify(Libraries libraries) {
  // libcudnn itself is a thin front, whose size seldom changes.
  static const std::string cublas = identity_of(cublas_name());
  static const std::string cudnn = identity_of({"cuDNN", {cudnn_name().companion}, ""});
  return formatted("{}, {}", libraries.cublas ? cublas : "no cuBLASLt", libraries.cudnn ? cudnn : "no cuDNN");
}

}  // namespace cutaway::cuda
