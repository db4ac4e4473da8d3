#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "engine/options.h"
#include "onnx/model.h"

// Edits of an ONNX model, each checked and then verified against the original by running both.
namespace cutaway {

// They are applied in the order of these fields.
struct EditRequest {
  bool sort = false;
  std::vector<std::string> extract_from;  // Tensors that become inputs.
  std::vector<std::string> extract_to;    // Tensors that become the only outputs.
  std::vector<std::string> add_outputs;
  std::vector<std::string> remove_outputs;
  std::string dynamic_batch;  // The name for axis 0 of the inputs.
  NamedShapes shapes;
  std::optional<int64_t> opset;
  std::string fix_for;  // "tensorrt:8.5", "jetpack:5.1.1" or "dla:orin"
  bool fold = false;
  bool fp16 = false;
  std::vector<std::string> keep_fp32;  // Nodes, by name or glob.
  bool prune = false;

  bool verify = true;
  std::optional<double> tolerance;  // Of the relative L2 error. By default 1e-4, and 2e-2 for fp16.
};

struct Edited {
  Model model;
  std::vector<std::string> changes;
  std::optional<double> error;  // The worst output's. Absent if it was not verified, which a warning then explains.
  Diagnostics diagnostics;
};

// Throws where an edit cannot be made, breaks the model, or changes its answers.
Edited edit_model(const Model& model, const EditRequest& request);

std::vector<std::string> summary_of(const Edited& edited);  // The changes, and then the verification.

}  // namespace cutaway
