#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/diagnostic.h"
#include "ir/graph.h"
#include "onnx/model.h"

// The import, which is also the check: building the graph runs every rule.
namespace cutaway {

enum class Purpose : uint8_t {
  run,    // Nodes out of order are sorted, with a warning. An operator that cannot run is an error.
  check,  // Nodes out of order are an error. An operator that cannot run is a warning.
};

struct ImportOptions {
  Purpose purpose = Purpose::run;
  // Sizes for some inputs, by name. They replace the symbols that they meet, in every input.
  std::vector<std::pair<std::string, Ints>> shapes;
};

struct Imported {
  // Absent if there is an error, or an operator that cannot run. Inputs and outputs are in the model's order, without
  // the inputs that have an initializer. Each size of an input is a number or a bare symbol.
  std::optional<Graph> graph;
  Diagnostics diagnostics;  // Every independent fault, in the order of the nodes.
};

// Reports the model's faults in the result, and never throws them.
Imported import_model(const Model& model, const ImportOptions& options = {});

}  // namespace cutaway
