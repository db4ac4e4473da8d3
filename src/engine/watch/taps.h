#pragma once

#include <map>
#include <vector>

#include "engine/compiled_plan.h"
#include "engine/watch/source_graph.h"

namespace cutaway {

// Where a plan keeps an ONNX tensor.
struct Tap {
  int buffer = 0;
  int layer = -1;  // The one that writes it, or -1 for an input of the plan.
  Type stored;
  std::vector<Op> views;  // From the buffer to the model's layout.
};

// The tensors that survive fusion, by their positions in `source`.
std::map<int, Tap> find_taps(const CompiledPlan& plan, const SourceGraph& source);

// The graph that applies `views` to one input of type `stored`, and casts the result.
Graph view_graph(const Type& stored, const std::vector<Op>& views, DType dtype, const Bindings& bindings);

// Puts `values`, which have the model's layout, where the tap would read them from `stored`.
void write_through(const Tap& tap, const Tensor& values, Tensor& stored, const Bindings& bindings);

}  // namespace cutaway
