#include "backends/cuda/libraries/cudnn_api.h"

#include <algorithm>
#include <map>

#include "backends/cuda/driver/context.h"
#include "backends/cuda/libraries/installed.h"
#include "base/codes.h"
#include "base/log.h"

namespace cutaway::cuda {
namespace {

// The builds for CUDA 12 and 13 have one soname.
std::string objection_to(const SharedLibrary& library) {
  const auto major = static_cast<int>(library.function<size_t (*)()>("cudnnGetCudartVersion")() / 1000);
  if (std::ranges::count(usable_cuda_versions(), major) > 0) return "";
  return formatted("it is built for CUDA {}, which this driver does not run", major);
}

std::string describe(cudnnStatus_t status) {
  std::array<char, 1024> reason{};
  cudnn().cudnnGetLastErrorString(reason.data(), reason.size() - 1);
  return formatted("{}{}{}", cudnn().cudnnGetErrorString(status), reason[0] != '\0' ? ": " : "", reason.data());
}

struct HandlePool {
  std::mutex mutex;
  std::multimap<int, cudnnHandle_t> idle;
};

HandlePool& handle_pool() {
  static HandlePool& pool = *new HandlePool;
  return pool;
}

}  // namespace

const CudnnApi& cudnn() {
  static const CudnnApi& api = *new CudnnApi{SharedLibrary(cudnn_name(), objection_to)};
  return api;
}

LoadedLibrary load_cudnn() {
  const size_t version = cudnn().cudnnGetVersion();
  return {cudnn().library.path(), formatted("{}.{}.{}", version / 10000, version / 100 % 100, version % 100)};
}

void check(cudnnStatus_t status, std::string_view action) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  throw Error(
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ? codes::out_of_memory : codes::device_failure,
      "cuDNN cannot {}: {}", action, describe(status))
      .note("it was loaded from {}", cudnn().library.path())
      .help("to do without it, set CUTAWAY_NO_LIBRARIES=1");
}

CudnnHandle::CudnnHandle(int gpu_index) : gpu_index_(gpu_index) {
  Context::of(gpu_index).enter();
  const std::lock_guard lock(handle_pool().mutex);
  if (const auto idle = handle_pool().idle.extract(gpu_index)) {
    handle_ = idle.mapped();
    // The stream that it last served may be gone.
    check(cudnn().cudnnSetStream(handle_, nullptr), "leave a stream");
  } else {
    check(cudnn().cudnnCreate(&handle_), "start");
  }
}

CudnnHandle::~CudnnHandle() {
  const std::lock_guard lock(handle_pool().mutex);
  handle_pool().idle.emplace(gpu_index_, handle_);
}

Descriptor::Shared::~Shared() {
  if (raw != nullptr) cudnn().cudnnBackendDestroyDescriptor(raw);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : type_(type) {
  check(cudnn().cudnnBackendCreateDescriptor(type, &shared_->raw), "make a descriptor");
}

Descriptor& Descriptor::set(Name name, Kind kind, const void* values, size_t count) {
  const cudnnStatus_t status = cudnn().cudnnBackendSetAttribute(raw(), name, kind, static_cast<int64_t>(count), values);
  if (status != CUDNN_STATUS_SUCCESS) check(status, formatted("set attribute {}", static_cast<int>(name)));
  return *this;
}

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& others) {
  std::vector<cudnnBackendDescriptor_t> raws;
  for (const Descriptor& other : others) {
    raws.push_back(other.raw());
    shared_->named.push_back(other);
  }
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<const void*>(raws.data()), raws.size());
}

bool Descriptor::is_accepted() {
  const cudnnStatus_t status = cudnn().cudnnBackendFinalize(raw());
  if (status != CUDNN_STATUS_SUCCESS) {
    log_detail("cuDNN refuses a descriptor of type {}: {}", static_cast<int>(type_), describe(status));
  }
  return status == CUDNN_STATUS_SUCCESS;
}

Descriptor& Descriptor::finalise() {
  const cudnnStatus_t status = cudnn().cudnnBackendFinalize(raw());
  if (status != CUDNN_STATUS_SUCCESS)
    check(status, formatted("accept a descriptor of type {}", static_cast<int>(type_)));
  return *this;
}

int64_t Descriptor::get(Name name, Kind kind, void* values, size_t capacity) const {
  int64_t count = 0;
  const cudnnStatus_t status =
      cudnn().cudnnBackendGetAttribute(raw(), name, kind, static_cast<int64_t>(capacity), &count, values);
  if (status == CUDNN_STATUS_SUCCESS) return count;
  log_detail("cuDNN withholds attribute {}: {}", static_cast<int>(name), describe(status));
  return 0;
}

std::vector<Descriptor> Descriptor::get_all(Name name, cudnnBackendDescriptorType_t type, size_t most) const {
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> raws;
  for (size_t i = 0; i < most; ++i) {
    raws.push_back(found.emplace_back(type).raw());
    found.back().shared_->named.push_back(*this);
  }
  const int64_t count = get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<void*>(raws.data()), most);
  found.erase(found.begin() + std::min(count, std::ssize(found)), found.end());
  return found;
}

}  // namespace cutaway::cuda
