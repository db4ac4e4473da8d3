#pragma once

#include "analysis/debug/reduce.h"
#include "analysis/debug/simulate.h"

namespace cutaway::debug {

struct Repair {
  std::vector<std::string> nodes;  // To keep in fp32.
  Model model;                     // In mixed precision, with explicit casts.

  // The worst among the outputs: of that model, with each result rounded to its declared type, and of an engine.
  double model_error = 0;
  double engine_error = 0;
};

// Searches for a small set of nodes with which no node of the plain conversion to `options.precision` goes wrong, and
// tries it both ways. Throws no-repair if there is none, or if either way fails.
Repair find_repair(const Case& given, const Graph& graph, BuildOptions options, const Settings& settings);

}  // namespace cutaway::debug
