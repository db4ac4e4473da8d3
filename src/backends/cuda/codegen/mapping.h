#pragma once

#include <string>
#include <vector>

#include "backends/cuda/kernel_source.h"
#include "kernel/kernel.h"

namespace cutaway::cuda {

// How a kernel's loops are spread over threads. The loops are cut into tiles, and a thread handles whole tiles.
struct Mapping {
  Ints tile;   // For each axis. It divides the extent.
  Ints patch;  // For each parallel axis, the tiles along it that neighbouring threads take before they move on.
  int64_t threads = 128;
  int64_t repeats = 1;  // Parallel tiles for each thread.

  int64_t partners = 1;         // Threads that share a parallel tile, and divide the domain's tiles among them.
  bool partners_apart = false;  // Neighbouring threads then take neighbouring parallel tiles, not the domain's.
  int64_t unroll = 1;  // Domain tiles that a thread has at once. If those are all of its own, it loads them only once.

  // All blocks run at once, so latency counts and registers are free. Otherwise they limit the threads in flight.
  bool is_one_wave = true;

  int64_t teams() const { return threads / partners; }
  bool operator==(const Mapping&) const = default;
};

int64_t parallel_tiles(const Kernel& kernel, const Mapping& mapping);  // With those that fill up the last patches.
int64_t domain_tiles(const Kernel& kernel, const Mapping& mapping);

// The likely fastest first.
std::vector<Mapping> choose_mappings(const Kernel& kernel, const Target& target);

// One that stays the same while each extent stays between two powers of two, and does or does not hold whole vectors.
Mapping mapping_for_similar_sizes(const Kernel& kernel, const Target& target);

std::string to_string(const Mapping& mapping);

}  // namespace cutaway::cuda
