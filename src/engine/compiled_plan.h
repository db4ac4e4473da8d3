#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/choice.h"
#include "runtime/executor.h"
#include "runtime/plan.h"

namespace cutaway {

// What one layer computes, and by which tactic.
struct Work {
  Group group;
  std::string title;
  Choice choice;
  Value internal;  // If two groups were joined, the input that passes between them, which is not read from memory.
};

using Steps = std::vector<std::shared_ptr<const Step>>;

struct Assembly : Plan {
  std::map<Value, int> buffer_of;
};

// Makes the buffers and the layers from the work and its steps. `outputs` are the schedule's.
Assembly assemble(const Graph& graph, const std::vector<Work>& work, const Values& outputs, const Steps& steps,
                  WeightStore& weights);

// A plan, with what it was made from.
struct CompiledPlan : Assembly {
  Graph graph;
  std::vector<Work> work;  // One for each layer.
};

Arrays allocate_outputs(const CompiledPlan& plan, Executor& executor);

// The ONNX node behind a layer's fault code.
std::optional<SourceNode> node_of_fault(const Provenance& provenance, int32_t code);

}  // namespace cutaway
