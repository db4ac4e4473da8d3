#pragma once

#include <string>
#include <vector>

#include "kernel/index.h"

// Finds the accesses of one thread that make up aligned vectors.
namespace cutaway::cuda {

// One element that a thread wants. It lies at the same offset in each of several buffers, of which one is chosen.
struct Wanted {
  std::string context;         // Equal where the guards, and so the choice, are the same.
  std::vector<Index> indices;  // One for each buffer.
};

struct VectorAccess {
  int first = 0;  // A wanted element that is its lane 0.
  int width = 1;
  std::vector<std::pair<int, int>> members;  // Each wanted element that it serves, and the lane. Sorted by lane.
};

std::vector<VectorAccess> find_vectors(const std::vector<Wanted>& wanted, int widest);

}  // namespace cutaway::cuda
