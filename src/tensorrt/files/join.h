#pragma once

#include "onnx/model.h"
#include "report/report.h"

namespace cutaway::tensorrt {

// Adds what `more` knows of the layers of the same names. A layer that the report lacks is added after the one that it
// follows in `more`, with a warning if there are many.
void join_layers(report::Report& report, const std::vector<report::Layer>& more);

// Gives each layer the model's nodes that its name tells of. If no layer has tensors, they get those of their nodes.
// With `names_one_node`, as ONNX Runtime's layers do, the nodes that no layer names go to their neighbours.
void connect_by_model(report::Report& report, const Model& model, bool names_one_node = false);

}  // namespace cutaway::tensorrt
