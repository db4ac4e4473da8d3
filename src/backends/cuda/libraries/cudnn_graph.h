#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/cuda/libraries/cudnn_api.h"
#include "backends/cuda/libraries/route.h"

namespace cutaway::cuda {

cudnnDataType_t cudnn_type(DType dtype);

// A tensor of a cuDNN graph, in cuDNN's order of axes.
struct Port {
  Ints sizes;
  Ints strides;
  cudnnDataType_t type = CUDNN_DATA_FLOAT;

  Port as(cudnnDataType_t other) const { return {sizes, strides, other}; }
};

struct CudnnTensor {
  Descriptor descriptor;
  Port port;
};

// Where a tensor of the graph lies when it runs.
struct Binding {
  int64_t id = 0;
  int input = -1;  // Of the step. Without this or `scalar`, it is the step's output.
  int64_t offset_bytes = 0;
  std::optional<float> scalar = std::nullopt;
};

// Operations for cuDNN to run as one. All of them compute in f32.
class CudnnGraph {
 public:
  CudnnTensor input(const Port& port, int position, int64_t offset_bytes = 0);
  CudnnTensor output(const Port& port);
  CudnnTensor between(const Port& port);  // It is never stored.
  CudnnTensor scalar(float value, size_t rank);

  // The descriptor of a function, for `map`. More attributes may be set on it.
  static Descriptor function(cudnnPointwiseMode_t mode, cudnnDataType_t computed_in = CUDNN_DATA_FLOAT);

  // These return `result`. A second and third operand broadcast to the first.
  CudnnTensor map(Descriptor function, const std::vector<CudnnTensor>& operands, CudnnTensor result);
  CudnnTensor reduce(cudnnReduceTensorOp_t reduction, const CudnnTensor& x, CudnnTensor result);
  CudnnTensor multiply(const CudnnTensor& a, const CudnnTensor& b, CudnnTensor result);
  void add(Descriptor operation) { operations_.push_back(operation.finalise()); }

  const std::vector<Descriptor>& operations() const { return operations_; }
  const std::vector<Binding>& bindings() const { return bindings_; }

 private:
  CudnnTensor tensor(const Port& port, std::optional<Binding> binding);

  std::vector<Descriptor> operations_;
  std::vector<Binding> bindings_;
  int64_t last_id_ = 0;
};

// Plans `graph`, which computes `call`, or takes its plan from the cache. Null if cuDNN has no engine for it that
// gives the same bits on every run and keeps the precision asked for.
std::unique_ptr<Step> cudnn_step(const CudnnGraph& graph, const Call& call, const LibrarySettings& settings);

}  // namespace cutaway::cuda
