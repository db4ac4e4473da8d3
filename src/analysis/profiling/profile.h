#pragma once

#include <string>

#include "analysis/benchmark.h"
#include "analysis/inputs.h"
#include "analysis/profiling/worker.h"
#include "report/report.h"

namespace cutaway {

struct ProfileRequest {
  std::string path;  // Of a model or an engine.
  BuildOptions engine;
  InputFiles inputs;
  BenchmarkOptions timing;
  bool with_source = false;
  bool use_cupti = true;
};

// Builds or loads the engine, and times it whole and by layer, in this process.
report::Report profile_engine(const ProfileRequest& request, Whereabouts& whereabouts);

// What the device of `options` can do at best, measured with our own kernels and kept in the cache for an hour.
// Nothing for the reference device.
std::optional<report::Ceilings> ceilings_of(BuildOptions options);

std::vector<TensorInfo> declared_inputs(const Model& model);  // With no import.

// The given inputs, and valid random ones for the rest, for another runtime. The model need not be one that we can run.
NamedTensors inputs_for(const Model& model, const ProfileRequest& request, Diagnostics& notes);

}  // namespace cutaway
