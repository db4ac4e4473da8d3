#include "evaluate/evaluate.h"

#include "base/codes.h"
#include "evaluate/binding.h"
#include "evaluate/control_flow.h"
#include "evaluate/operators.h"

namespace cutaway {
namespace {

using namespace evaluation;

struct HostMachine {
  static Tensors run(const Graph& graph, const Tensors& inputs, const Bindings& bindings) {
    return evaluate(graph, inputs, bindings);
  }
  static Tensor to_host(const Tensor& tensor) { return tensor; }
  static Tensor from_host(const Tensor& tensor) { return tensor; }
  static Tensor stack(Tensors slices) {
    Ints shape = slices[0].shape();
    shape.insert(shape.begin(), 1);
    for (Tensor& slice : slices) slice = slice.reshaped(shape);
    shape[0] = std::ssize(slices);
    return compute(Concat{0}, slices, shape);
  }
};

Tensors evaluate_dynamic(const Op& op, const Tensors& operands, const Bindings& bindings) {
  HostMachine host;
  if (const auto* branch = op.as<If>()) return run_if(host, *branch, operands, bindings);
  if (const auto* loop = op.as<Loop>()) return run_loop(host, *loop, operands, bindings);
  if (const auto* call = op.as<HostCall>()) return call->function(operands);
  if (const auto* suppression = op.as<NonMaxSuppression>()) return {non_max_suppression(*suppression, operands)};
  if (op.is<NonZero>()) return {non_zero(operands[0])};
  ensure(op.is<ReadSizes>(), "{} cannot be evaluated", op.name());
  return {operands[0]};
}

template <class... Ops>
Tensor compute_one_of(const Op& op, const Tensors& operands, const Ints& shape) {
  Tensor result;
  const bool known = ((op.is<Ops>() && (result = compute(*op.as<Ops>(), operands, shape), true)) || ...);
  ensure(known, "{} cannot be evaluated", op.name());
  return result;
}

// Binds what the node's results tell.
Tensors evaluate_node(const Node& node, const Tensors& operands, Bindings& bindings) {
  if (node.op().role() != Role::dynamic) {
    return evaluate(bindings.entries().empty() ? node.op() : node.op().substituted(bindings), operands);
  }
  if (node.op().is<ReadSizes>()) bind_read_sizes(node, operands[0], bindings);
  Tensors results = evaluate_dynamic(node.op(), operands, bindings);
  ensure(results.size() == node.types().size(), "{} gave {} results", node.op().name(), results.size());
  for (const Value value : node.results()) {
    bind_sizes(value, results[value.index()].dtype(), results[value.index()].shape(), bindings);
  }
  return results;
}

}  // namespace

Tensors evaluate(const Op& op, const Tensors& operands) {
  if (const auto* constant = op.as<Constant>()) return {constant->tensor};
  if (op.role() == Role::dynamic) return evaluate_dynamic(op, operands, {});

  Graph graph;
  Values values;
  for (const Tensor& operand : operands) values.push_back(constant(graph, operand));
  const Ints shape = to_ints(op.infer(values).at(0).shape);
  // Its other axes may be too long to loop over.
  if (product(shape) == 0 && !op.is<Scatter>()) return {Tensor(op.infer(values).at(0).dtype, shape)};
  if (op.is_composite()) {
    graph.add_output("result", op.expand(values));
    return evaluate(graph, {});
  }
  return {compute_one_of<Map, Cast, Reshape, Transpose, Broadcast, Slice, Pad, Concat, Gather, GatherElements, Scatter,
                         Sort, Reduce, Scan, Fourier, MatMul, Conv, ConvTranspose, Pool, Sizes, Iota, Random>(
      op, operands, shape)};
}

Tensors evaluate(const Graph& graph, const Tensors& inputs, Bindings bindings) {
  if (inputs.size() != graph.inputs().size()) {
    throw Error(codes::input_name, "the graph takes {} inputs, but got {}", graph.inputs().size(), inputs.size());
  }
  std::vector<Tensors> results(graph.id_limit());
  for (size_t i = 0; i < inputs.size(); ++i) {
    bind_sizes(graph.inputs()[i], inputs[i].dtype(), inputs[i].shape(), bindings);
    results[graph.inputs()[i].node().id()] = {inputs[i]};
  }

  const std::vector<Node*> nodes = graph.nodes();
  std::vector<int> reads_left(graph.id_limit());
  for (const Output& output : graph.outputs()) ++reads_left[output.value.node().id()];
  for (const Node* node : nodes) {
    for (const Value operand : node->operands()) ++reads_left[operand.node().id()];
  }
  const auto take = [&](Value value) {
    const int id = value.node().id();
    Tensor tensor = results[id][value.index()];
    if (--reads_left[id] == 0) results[id].clear();
    return tensor;
  };

  for (const Node* node : nodes) {
    if (node->op().is<Input>()) continue;
    Tensors operands;
    for (const Value operand : node->operands()) operands.push_back(take(operand));
    try {
      results[node->id()] = evaluate_node(*node, operands, bindings);
    } catch (Error& error) {
      attribute_to(*node, error);
      throw;
    }
  }
  Tensors outputs;
  for (const Output& output : graph.outputs()) outputs.push_back(take(output.value));
  return outputs;
}

}  // namespace cutaway
