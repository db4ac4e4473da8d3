#pragma once

#include <string>
#include <vector>

#include "backends/cuda/kernel_source.h"
#include "kernel/group.h"

// Prints kernels as CUDA source.
namespace cutaway::cuda {

struct BufferCounts {
  int inputs = 0;
  int outputs = 0;
};

struct GeneratedKernel {
  std::string name;  // Of this way to map the loops onto threads: "rows 32x8".
  KernelSource source;
};

// A few ways to run the kernel, the likely fastest first. There is always at least one.
std::vector<GeneratedKernel> generate(const Kernel& kernel, BufferCounts buffers, const Target& target);

// What every kernel begins with: kernels/prelude.cuh, and `struct Buffers`.
std::string preamble(BufferCounts buffers);

// An anchor's epilogue, for the hand-written kernels. It handles `lanes` neighbouring columns of one row, with vector
// accesses where it can. `lanes` divides the number of columns, and `column` is a multiple of it.
//   struct Epilogue {
//     struct Loaded { ... };  // As stored, not yet widened: it is held in registers while the product is computed.
//     static __device__ Loaded load(const Buffers&, int row, int column);
//     static __device__ void finish(const Buffers&, int row, int column, const float (&anchor)[lanes], const Loaded&);
//   };
std::string print_epilogue(const Group& group, int lanes);

}  // namespace cutaway::cuda
