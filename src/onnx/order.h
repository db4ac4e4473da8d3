#pragma once

#include <vector>

#include "onnx/import.h"
#include "onnx/syntax.h"

namespace cutaway::importer {

struct NodeOrder {
  std::vector<const OnnxNode*> nodes;      // Each after those that it reads from, and otherwise as listed.
  std::vector<const OnnxNode*> in_cycles;  // The rest: one node of each cycle.
  Diagnostics diagnostics;                 // Duplicate names, cycles, and nodes out of order.
};

NodeOrder order_nodes(const OnnxGraph& graph, Purpose purpose);

}  // namespace cutaway::importer
