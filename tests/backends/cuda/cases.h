#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernel/fuse.h"

namespace cutaway::cuda {

// A small graph that fuses into a group or a few.
struct Case {
  std::string name;
  std::function<Value(Graph& graph)> build;  // Adds the inputs, and returns the one output.
};

// Products, convolutions, attention, generated kernels and the other anchors, in f16, bf16 and f32.
const std::vector<Case>& all_cases();

struct FusedCase {
  std::unique_ptr<Graph> graph;
  std::vector<Group> groups;
};

FusedCase fuse_case(const Case& which, const FusionPolicy& policy);

}  // namespace cutaway::cuda
