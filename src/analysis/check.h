#pragma once

#include <optional>

#include "engine/options.h"
#include "onnx/import.h"
#include "tensorrt/rules/dla.h"
#include "tensorrt/rules/version.h"

namespace cutaway {

struct CheckOptions {
  NamedShapes shapes;
  std::optional<tensorrt::Target> target;
  std::optional<tensorrt::Chip> dla;
};

struct Checked {
  Diagnostics diagnostics;
  std::optional<tensorrt::DlaVerdict> dla;  // Absent if the model itself has errors. It points into the model.
};

// Every fault of the model, what will bite later, and the verdicts that the options ask for. No weights are read.
Checked check_model(const Model& model, const CheckOptions& options = {});
Checked check_model(const Model& model, const Imported& imported, const CheckOptions& options);  // With its types.

// The warnings, each in the file of its name. The import must have kept its types.
Diagnostics rigid_axes(const Model& model, const Graph& graph);
Diagnostics fp16_hazards(const tensorrt::Network& network);
Diagnostics stale_annotations(const tensorrt::Network& network);

}  // namespace cutaway
