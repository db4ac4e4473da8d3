#pragma once

#include <cudnn_graph.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/cuda/driver/shared_library.h"
#include "base/text.h"

namespace cutaway::cuda {

struct CudnnApi {
  SharedLibrary library;

  CUTAWAY_IMPORT(cudnnGetVersion);
  CUTAWAY_IMPORT(cudnnGetErrorString);
  CUTAWAY_IMPORT(cudnnGetLastErrorString);
  CUTAWAY_IMPORT(cudnnCreate);
  CUTAWAY_IMPORT(cudnnSetStream);
  CUTAWAY_IMPORT(cudnnBackendCreateDescriptor);
  CUTAWAY_IMPORT(cudnnBackendDestroyDescriptor);
  CUTAWAY_IMPORT(cudnnBackendSetAttribute);
  CUTAWAY_IMPORT(cudnnBackendGetAttribute);
  CUTAWAY_IMPORT(cudnnBackendFinalize);
  CUTAWAY_IMPORT(cudnnBackendExecute);
};

const CudnnApi& cudnn();  // Throws missing-library.

// `action` completes "cuDNN cannot ...".
void check(cudnnStatus_t status, std::string_view action);

// A handle serves one thread at a time, and is slow to make, so each GPU has a pool of them.
class CudnnHandle {
 public:
  explicit CudnnHandle(int gpu_index);  // Makes that GPU's context current.
  ~CudnnHandle();
  CudnnHandle(const CudnnHandle&) = delete;
  CudnnHandle& operator=(const CudnnHandle&) = delete;

  cudnnHandle_t get() const { return handle_; }

 private:
  int gpu_index_;
  cudnnHandle_t handle_ = nullptr;
};

// An object of cuDNN's backend API: its attributes are set, it is finalised, and then they can be read.
// Copies share it, and it keeps alive the descriptors that it names.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Kind = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  Descriptor& set(Name name, Kind kind, const void* values, size_t count);
  template <class T>
  Descriptor& set(Name name, Kind kind, const T& value) {
    return set(name, kind, &value, 1);
  }
  Descriptor& set(Name name, const Ints& values) { return set(name, CUDNN_TYPE_INT64, values.data(), values.size()); }
  Descriptor& set(Name name, int64_t value) { return set(name, CUDNN_TYPE_INT64, value); }
  Descriptor& set(Name name, cudnnDataType_t value) { return set(name, CUDNN_TYPE_DATA_TYPE, value); }
  Descriptor& set(Name name, const Descriptor& other) { return set(name, std::vector{other}); }
  Descriptor& set(Name name, const std::vector<Descriptor>& others);

  bool is_accepted();  // Finalises it. The log says why cuDNN refuses, if it does.
  Descriptor& finalise();

  // Returns how many values there are, which is 0 if cuDNN will not say.
  int64_t get(Name name, Kind kind, void* values, size_t capacity) const;
  std::vector<Descriptor> get_all(Name name, cudnnBackendDescriptorType_t type, size_t most) const;

  cudnnBackendDescriptor_t raw() const { return shared_->raw; }

 private:
  struct Shared {
    ~Shared();
    cudnnBackendDescriptor_t raw = nullptr;
    std::vector<Descriptor> named;
  };

  cudnnBackendDescriptorType_t type_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace cutaway::cuda
