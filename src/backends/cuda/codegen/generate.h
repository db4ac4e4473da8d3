#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backends/cuda/kernel_source.h"
#include "kernel/group.h"

// Prints kernels as CUDA source.
namespace cutaway::cuda {

struct BufferCounts {
  int inputs = 0;
  int outputs = 0;
  std::vector<bool> constants;  // Inputs that no kernel writes, which are loaded early. It may be shorter than they.
  bool sizes_vary = false;      // As in Group.

  bool is_constant(int input) const { return input < std::ssize(constants) && constants[input]; }
};

BufferCounts buffer_counts(const Group& group);

struct GeneratedKernel {
  std::string name;  // Of this way to map the loops onto threads: "rows 32x8".
  std::function<KernelSource()> source;
};

// A few ways to run the kernel, the likely fastest first. There is always at least one. Listing them prints
// nothing yet, so the kernel must outlive them.
std::vector<GeneratedKernel> generate(const Kernel& kernel, const BufferCounts& buffers, const Target& target);

// What every kernel begins with: kernels/prelude.cuh, the namespace `fused`, and `struct Buffers`.
std::string preamble(const BufferCounts& buffers);

struct EpilogueOptions {
  // finish() stores nothing, and takes one more parameter, `float (&result)[lanes]`. The result is not yet rounded.
  bool returns = false;
};

// Whether the kernel has no reduction and one store, which is dense and of a float type up to f32.
bool can_return(const Group& group);

// An anchor's epilogue, for the hand-written kernels. It handles `lanes` neighbouring columns of one row, with vector
// accesses where it can. `lanes` divides the number of columns, and `column` is a multiple of it.
//   struct Epilogue {
//     struct Loaded { ... };  // As stored, not yet widened: it is held in registers while the product is computed.
//     static __device__ Loaded load(const Buffers&, int row, int column);
//     static __device__ void finish(const Buffers&, int row, int column, const float (&anchor)[lanes], const Loaded&);
//   };
std::string print_epilogue(const Group& group, int lanes, const EpilogueOptions& options = {});

// A group with no anchor that can_return(), for a hand-written kernel that reads its result as a matrix of `columns`
// columns. It computes `lanes` neighbouring columns of several rows, and stores nothing.
//   struct Prologue {
//     struct Loaded { ... };
//     static __device__ Loaded load(const Buffers&, const int (&rows)[rows], int column);
//     static __device__ void finish(const int (&rows)[rows], int column, const Loaded&, float (&result)[rows * lanes]);
//   };
struct Prologue {
  std::string text;
  int loaded_bytes = 0;
};
Prologue print_prologue(const Group& group, int64_t columns, int rows, int lanes);

}  // namespace cutaway::cuda
