#pragma once

#include "onnx/edit/graphs.h"

namespace cutaway::edit {

// Appends the body of the model's own function, or of the standard's definition, that `node` stands for.
// False if there is none.
bool append_definition(Draft& draft, const onnx::NodeProto& node, const Imported& analysis, Nodes& nodes);

}  // namespace cutaway::edit
