#pragma once

#include <mutex>
#include <optional>

#include "engine/engine.h"
#include "engine/inputs.h"
#include "engine/variant.h"
#include "onnx/model.h"

namespace cutaway {

// What the copies of an engine and its contexts share. Later members use earlier ones, and so go first.
struct Engine::State {
  explicit State(const BuildOptions& given) : options(given), compiler(given) {}

  BuildOptions options;
  std::optional<Model> model;
  Compiler compiler;
  std::shared_ptr<const Variant> variant;  // For `sizes`. It may be null if `deferred` is set.
  std::optional<DeferredVariants> deferred;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<std::string> debug_tensors;
  PlannedSizes sizes;
  StagePlans plans;                // For those sizes.
  std::optional<Error> unplanned;  // Why the model fails at `sizes`, which were then only assumed.
  double seconds = 0;

  std::mutex pool_mutex;
  std::vector<Context> pool;  // These do not keep the engine alive.
};

}  // namespace cutaway
