#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// NVIDIA's tools for watching a GPU, loaded at run time.
namespace cutaway::cuda {

struct TracedKernel {
  std::string name;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  std::pair<uint32_t, uint64_t> position;  // The call that launched it, and its node if that launched a graph.
};

// While it lives, CUPTI records every kernel of the process, also within graphs. There may be one at a time.
class KernelTrace {
 public:
  KernelTrace();  // Throws missing-library, or device-failure if another profiler holds CUPTI.
  ~KernelTrace();
  KernelTrace(const KernelTrace&) = delete;
  KernelTrace& operator=(const KernelTrace&) = delete;

  std::vector<TracedKernel> take();  // Those that have ended since the last call, in the order of their issue.
};

// NVTX ranges, for Nsight. They do nothing unless such a tool has started the process, and NVTX is installed.
void push_range(const std::string& name);
void pop_range();

}  // namespace cutaway::cuda
