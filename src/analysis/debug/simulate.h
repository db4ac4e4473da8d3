#pragma once

#include "analysis/debug/examination.h"
#include "analysis/debug/walk.h"
#include "engine/debug_tensor.h"
#include "engine/options.h"

namespace cutaway::debug {

constexpr double kHalfTolerance = 0.02;

struct Settings {
  std::optional<double> tolerance;  // By default it follows from the precision.
  bool reference_only = false;      // See Calculator.
  std::function<void(const Progress&)> progress;
};

// How the simulated value of a node's result departs from the right one, and whether it has gone wrong: it is NaN or
// infinite, off by more than `tolerance` of its largest value, or an integer that a Cast no longer keeps exact.
TensorError judge(Value value, const Lanes& lanes, const Conversion& conversion, double tolerance);

Conversion plain_conversion(const Graph& graph, DType half, const std::vector<std::string>& fp32_nodes);

// Compares a plain conversion of an imported graph with fp32. The listener gets the simulated values of `watched`.
Examination simulate(const Graph& graph, const std::vector<Tensor>& inputs, const Conversion& conversion,
                     const Settings& settings, const std::vector<std::string>& watched = {},
                     const DebugListener& listener = nullptr);

}  // namespace cutaway::debug
