#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnx/model.h"

namespace cutaway {

enum class Change : uint8_t { same, changed, removed, added };

std::string_view to_string(Change change);

struct ModelDifference {
  Change change = Change::same;
  std::string subject;  // "node", "input", "output", "opset" or "function"
  std::string a;        // Its name in each model. Empty where it has none there.
  std::string b;
  std::vector<std::string> details;  // "strides: 1, 1 -> 2, 2"

  const std::string& name() const { return a.empty() ? b : a; }
};

// One entry for each node, input and output. Nodes are paired by name, else by their place in the graph, and weights
// by their reader, so that two exports compare equal whatever they call things. Weights whose relative L2 distance is
// within `tolerance` count as equal.
std::vector<ModelDifference> diff_models(const Model& a, const Model& b, double tolerance = 0);

}  // namespace cutaway
