#pragma once

#include <optional>

#include "onnx/scope.h"

namespace cutaway::importer {

// Where one size came from.
struct SizeTrail {
  Size size;
  const Entry* end = nullptr;             // The tensor furthest upstream that it can be followed to.
  std::optional<int> axis;                // Of `end`. Empty if the size is one of its elements.
  const OnnxNode* last_step = nullptr;    // The node on the trail that reads `end`.
  const OnnxNode* computed_by = nullptr;  // The nearest node that made it from another size, as a stride does.
};

SizeTrail size_trail(const Entry& entry, int axis);             // The entry must be a tensor.
SizeTrail element_trail(const Entry& entry, const Size& size);  // For an element of a list of sizes.

}  // namespace cutaway::importer
