#pragma once

#include "analysis/debug/oracle.h"
#include "analysis/debug/simulate.h"

namespace cutaway::debug {

// What rounding alone explains, for an engine of this graph.
double default_tolerance(const Graph& graph, Precision precision);

// Compares an engine's tensors with the oracle's, in two runs. The first is undisturbed, and gives each tensor's total
// error. In the second, each layer's results are replaced by the right ones, so that what remains is the next one's
// own.
Examination examine(const Engine& engine, const Graph& graph, const std::vector<Tensor>& inputs, Oracle& oracle,
                    const Settings& settings);

// The engine's graph for these inputs, as it was imported.
Graph graph_for(const Engine& engine, const std::vector<Tensor>& inputs);

// The same against fp32 on the host.
Examination examine(const Engine& engine, const std::vector<Tensor>& inputs, const Settings& settings);

struct Bisection {
  std::optional<int64_t> rewrites;  // The fewest with which the outputs are wrong. 0 if no rewrite is to blame.
  std::string rewrite;              // The last of those.
};

// Searches BuildOptions::most_rewrites. Empty if the outputs are right.
Bisection bisect(const std::function<Engine(std::optional<int64_t> most_rewrites)>& build,
                 const std::vector<Tensor>& inputs, const Settings& settings);

}  // namespace cutaway::debug
