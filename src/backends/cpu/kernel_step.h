#pragma once

#include "backends/cpu/interpreter/program.h"
#include "backends/cpu/machine.h"

namespace cutaway::cpu {

// A kernel that runs on all threads, as a step or as a part of one.
class ParallelKernel {
 public:
  ParallelKernel(const Kernel& kernel, CpuStep& step);
  void run(const Launch& launch) const;

 private:
  Machine* machine_;
  std::vector<Program> pieces_;
  int64_t most_tiles_ = 0;
  int64_t work_ = 0;
  Region scratch_;
};

std::unique_ptr<Step> make_kernel_step(const Kernel& kernel, SharedMachine machine);

}  // namespace cutaway::cpu
