#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace cutaway::cuda {

// What code generation needs to know of a GPU. Tests make one up, so that kernels compile with no GPU at hand.
struct Target {
  int architecture = 90;  // 10 * major + minor
  int multiprocessors = 132;
  size_t shared_bytes = 232448;  // The most that one block may ask for.
};

// A kernel for NVRTC, with its sizes built in. It includes no header, and its first parameter is
//   struct Buffers { void* at[N]; int* fault; int fault_code; int backwards; };
// which holds the group's inputs, then its outputs, then the workspace.
//
// From Hopper on, a kernel may start while the one before it still runs. So every thread that touches anything but
// constants calls `wait_for_inputs()` first, at least one thread of each block calls it, and no load of such memory
// goes through `__restrict__` or `__ldg`.
struct KernelSource {
  std::string text;
  std::string entry;  // An `extern "C"` name, which profilers show.
  std::array<uint32_t, 3> grid{1, 1, 1};
  uint32_t threads = 1;
  std::array<uint32_t, 3> cluster{1, 1, 1};
  size_t shared_bytes = 0;  // Dynamic shared memory.

  // Numbers that are not built in. `Buffers` then ends with `long long sizes[N]`, which holds them.
  std::vector<int64_t> sizes = {};
};

}  // namespace cutaway::cuda
