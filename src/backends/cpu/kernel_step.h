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
  Program program_;
  Region scratch_;
};

std::unique_ptr<Step> make_kernel_step(const Kernel& kernel, SharedMachine machine);

}  // namespace cutaway::cpu
