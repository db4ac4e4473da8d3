#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx/scope.h"

// Puts faults into the terms of the model's author.
namespace cutaway::importer {

SourceNode source_node(const OnnxNode& node);

// Completes a fault that was raised while importing `node`, whose first core node has the id `first_new`: it labels
// each ONNX operand, and traces those at fault upstream.
Diagnostic explained(Diagnostic fault, const OnnxNode& node, const std::vector<const Entry*>& operands,
                     const Scope& scope, int first_new);

Error undefined_error(const std::string& name, const OnnxGraph& graph, const Scope& scope);

// The candidate that `name` is most likely a slip for.
std::optional<std::string> nearest_name(const std::string& name, const std::vector<std::string>& candidates);

}  // namespace cutaway::importer
