#pragma once

#include <string>
#include <vector>

#include "analysis/inputs.h"
#include "engine/engine.h"

namespace cutaway {

// Loads an engine file or builds a model, whichever `path` holds. An engine keeps its own precision.
Engine open_engine(const std::string& path, const BuildOptions& options);

// An engine, planned for the inputs that it is to run on.
struct Workload {
  Engine engine;
  std::vector<Tensor> inputs;        // In the engine's order.
  std::vector<std::string> made_up;  // The names of those that are random.
  Diagnostics notes;                 // On how the files were read.
};

// What to do when the files give some inputs, but not all. When they give none, all are made up.
enum class MissingInputs : uint8_t { refuse, make_up };

Workload open_workload(const std::string& path, BuildOptions options, const InputFiles& files, MissingInputs missing);

}  // namespace cutaway
