#pragma once

#include "onnx/call.h"
#include "onnx/schema.h"

// The rules that an operator's schema states. Each function throws an Error for the first that is broken.
namespace cutaway::importer {

// That the operator exists in this opset, with these attributes and with so many operands and results.
void check_node(const OnnxNode& node, const Schema* schema, int64_t opset, bool is_implemented);

// That the operands have element types that the operator takes.
void check_operands(const Call& call, const Schema& schema);

}  // namespace cutaway::importer
