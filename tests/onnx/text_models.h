#pragma once

#include <gmock/gmock.h>

#include <string>

#include "onnx/import.h"

namespace cutaway {

// The bytes of a model whose graph, and functions if any, are in ONNX's text form. The domain `acme` is declared.
std::string serialised(const std::string& graph, int opset = 17);

Imported imported(const std::string& graph, const ImportOptions& options = {}, int opset = 17);

// "error[code] at node: message"
std::vector<std::string> headlines(const Diagnostics& diagnostics);

std::vector<std::string> output_types(const Imported& result);

}  // namespace cutaway
