#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/kernel_source.h"
#include "base/tensor.h"

namespace cutaway::cuda {

// Runs generated kernels with no GPU: the host's compiler builds the same source, all of it in one library.
// An access that is misaligned, or that lies past the end of its buffer, ends the process.
class HostGpu {
 public:
  explicit HostGpu(std::vector<KernelSource> sources);

  // Returns whether the kernel raised its fault.
  bool run(size_t kernel, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const;

 private:
  std::vector<KernelSource> sources_;
  std::shared_ptr<void> library_;
};

}  // namespace cutaway::cuda
