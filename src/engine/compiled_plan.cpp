#include "engine/compiled_plan.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "ops/indexing.h"

namespace cutaway {
namespace {

constexpr int32_t kFirstNodeCode = 2;  // 0 is no fault, and 1 one of no known node.

// Names the ONNX node in the group that takes indices.
int32_t fault_code(const Group& group) {
  std::vector<const Node*> seen;
  for (Values pending = group.outputs; !pending.empty();) {
    const Value value = pending.back();
    const Node& node = value.node();
    pending.pop_back();
    if (std::ranges::count(group.inputs, value) > 0 || std::ranges::count(seen, &node) > 0) continue;
    const bool takes_indices = node.op().is<Gather>() || node.op().is<GatherElements>() || node.op().is<Scatter>();
    if (takes_indices && !node.origins().empty()) return kFirstNodeCode + node.origins().front();
    seen.push_back(&node);
    pending.insert(pending.end(), node.operands().begin(), node.operands().end());
  }
  return 1;
}

}  // namespace

Assembly assemble(const Graph& graph, const std::vector<Work>& work, const Values& outputs, const Steps& steps,
                  WeightStore& weights) {
  Assembly plan;
  using Place = Buffer::Place;
  const auto buffer_for = [&](Value value, Place place, size_t position = 0) {
    const auto [entry, is_new] = plan.buffer_of.try_emplace(value, plan.buffers.size());
    if (is_new) plan.buffers.push_back({place, value.type().bytes(), position});
    return entry->second;
  };
  const int nothing = 0;
  plan.buffers.push_back({Place::constant});
  for (size_t i = 0; i < graph.inputs().size(); ++i) buffer_for(graph.inputs()[i], Place::input, i);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i]) buffer_for(outputs[i], Place::output, i);
  }

  Values constants;
  for (const Work& one : work) {
    Layer layer{.step = steps[plan.layers.size()], .fault_code = fault_code(one.group)};
    for (const Value input : one.group.inputs) {
      const bool is_constant = input.as<Constant>() != nullptr;
      const bool is_packed = is_constant && !layer.step->reads_input(static_cast<int>(layer.inputs.size()));
      if (is_packed || input == one.internal || input.type().bytes() == 0) {
        layer.inputs.push_back(nothing);
        continue;
      }
      if (is_constant && !plan.buffer_of.contains(input)) constants.push_back(input);
      layer.inputs.push_back(buffer_for(input, is_constant ? Place::constant : Place::arena));
    }
    for (const Value output : one.group.outputs) layer.outputs.push_back(buffer_for(output, Place::arena));
    plan.layers.push_back(std::move(layer));
  }
  ThreadPool::shared().for_each(std::ssize(constants), [&](int64_t i, int /*thread*/) {
    plan.buffers[plan.buffer_of.at(constants[i])].constant = weights.plain(constants[i].as<Constant>()->tensor);
  });
  lay_out_arena(plan, weights.device().is_host() ? LayerOrder::in_turn : LayerOrder::side_by_side);
  return plan;
}

Arrays allocate_outputs(const CompiledPlan& plan, Executor& executor) {
  Arrays outputs;
  for (const Output& output : plan.graph.outputs()) {
    outputs.push_back(executor.allocate(output.value.dtype(), to_ints(output.value.shape())));
  }
  return outputs;
}

std::optional<SourceNode> node_of_fault(const Provenance& provenance, int32_t code) {
  if (code < kFirstNodeCode || code - kFirstNodeCode >= std::ssize(provenance.nodes())) return std::nullopt;
  return provenance.nodes()[code - kFirstNodeCode];
}

}  // namespace cutaway
