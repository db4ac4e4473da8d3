#pragma once

#include <map>
#include <string>

#include "onnx/model.h"

namespace cutaway {

// "/layer1/layer1.0" for "['', 'layer1', 'layer1.0', 'conv2d']", which holds the modules, and then the call.
std::string module_path(std::string_view scopes);

// The module that each node was exported from, as "/layer1/layer1.0/layer1.0.conv1", by the node's name. It holds only
// the nodes for which the exporter recorded that apart from the name, as PyTorch's newer one does.
std::map<std::string, std::string> module_paths(const Model& model);

}  // namespace cutaway
