#pragma once

#include <optional>
#include <string>

#include "onnx/model.h"

namespace cutaway {

struct Deviation {
  std::string output;
  double error = 0;    // Relative, in the L2 norm.
  std::string remark;  // Where a number does not tell it: the edited model failed, or its shape differs.
};

struct Equivalence {
  std::optional<Deviation> worst;
  std::string obstacle;  // Why there is no `worst`.
};

// Runs a model and its edited form on the same random inputs, on the CPU. Tensors are matched by name, so the edited
// model may be a part of the original. With `batch`, the symbol that an edit gave to axis 0, it is also run on two
// batches at once.
Equivalence compare_answers(const Model& original, const Model& edited, const std::string& batch = "");

}  // namespace cutaway
