#pragma once

#include <vector>

#include "onnx/scope.h"

namespace cutaway::importer {

// Follows what each label objects to (a size, an element, a rank or an element type) upstream to where it arose, and
// adds that to the fault's notes and origins. The labels are by position among `operands`, which may hold nulls.
void trace_upstream(Diagnostic& fault, const std::vector<Label>& blamed, const std::vector<const Entry*>& operands);

}  // namespace cutaway::importer
