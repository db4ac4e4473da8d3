#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/precision.h"
#include "base/text.h"

namespace cutaway {

class Backend;

// Shapes for some of a model's inputs, by name.
using NamedShapes = std::vector<std::pair<std::string, Ints>>;

struct Progress {
  std::string_view phase;  // "importing", "optimising", "compiling", "timing", "planning" or "refining"
  int done = 0;
  int total = 0;  // Zero where it is not known.
};

struct BuildOptions {
  std::string device = "auto";  // "auto", "cpu", "cuda", "cuda:N" or "reference"
  Precision precision = Precision::fp32;
  int threads = 0;  // For the CPU; 0 means all available cores.

  // The sizes to tune for. Other sizes still run. A dynamic size that is not given is assumed, with a note.
  NamedShapes shapes;
  // The ends of the range to expect. They are checked and tuned for too, so that a size between finds a near choice.
  NamedShapes min_shapes;
  NamedShapes max_shapes;

  // Tuning stops after about this long, and keeps what it has measured. With 0, each layer takes its first tactic.
  double tuning_seconds = 20;
  bool use_cache = true;  // Whether to read and write the cache on disk.

  // Nodes, by name or glob, that compute in the model's own types whatever the precision is.
  std::vector<std::string> fp32_nodes;

  // Tensors, by name or glob, that a context's debug listener receives. Marks change no kernel.
  std::vector<std::string> debug_tensors;

  // For finding a wrong rewrite: optimising stops after this many.
  std::optional<int64_t> most_rewrites;

  // For tests: each layer takes the first tactic whose name contains this, if it has one. Nothing is tuned.
  std::string forced_tactic;
  // For tests: puts another back end in front of the device's own.
  std::function<std::unique_ptr<Backend>(std::unique_ptr<Backend>)> wrap_backend;

  // Calls come one at a time, from any thread. An exception from it stops the build, and reaches the caller.
  std::function<void(const Progress&)> progress;
};

// What may differ from the options that an engine was saved with.
struct LoadOptions {
  std::string device;  // Empty: the kind it was built for if this machine has one, else "auto".
  int threads = 0;     // 0: as it was built.
  NamedShapes shapes;  // The sizes to plan for at once. Empty: those it was built for.
  bool use_cache = true;
  std::function<void(const Progress&)> progress;
};

}  // namespace cutaway
