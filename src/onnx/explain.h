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
Diagnostic explained(Diagnostic fault, const OnnxNode& node, const std::vector<const Entry*>& operands, Target& target,
                     int first_new);

// Stands in for the results of an operator that cannot run, where the model states their types, so that the nodes
// after it are still checked.
Data annotated_results(const OnnxGraph& graph, const OnnxNode& node, Graph& target);

Error undefined_error(const std::string& name, const OnnxGraph& graph, const Scope& scope);

// The candidate that `name` is most likely a slip for.
std::optional<std::string> nearest_name(const std::string& name, const std::vector<std::string>& candidates);

}  // namespace cutaway::importer
