#pragma once

#include <set>
#include <string>

#include "support/graphs.h"

namespace cutaway::cpu {

using Names = std::set<std::string>;

// Runs every tactic for every group of the graph, with each instruction set, and compares it with the reference
// evaluator. Returns the names of the tactics that ran with the widest one. Empty `inputs` are random.
Names check_tactics(const Graph& graph, std::vector<Tensor> inputs = {}, double tolerance = -1);

// The same, for a graph with the one output that `build` returns.
Names check_tactics(const std::function<Value(Graph&)>& build, double tolerance = -1);

Value input(Graph& graph, const Ints& shape, DType dtype = DType::f32);

// The same stride, dilation and padding along each of `rank` axes.
Window window(int rank, int64_t stride, int64_t pad, int64_t dilation = 1);

// The fault word that the graph's groups leave.
int32_t fault_after(const Graph& graph, const std::vector<Tensor>& inputs);

}  // namespace cutaway::cpu
