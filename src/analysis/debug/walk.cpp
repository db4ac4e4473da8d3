#include "analysis/debug/walk.h"

#include <algorithm>

#include "analysis/debug/difference.h"
#include "base/codes.h"
#include "evaluate/binding.h"
#include "evaluate/control_flow.h"
#include "evaluate/evaluate.h"
#include "ops/builder.h"

namespace cutaway::debug {
namespace {

using Tensors = std::vector<Tensor>;

Tensor widened(const Tensor& tensor) { return is_half(tensor.dtype()) ? tensor.converted(DType::f32) : tensor; }
Lanes alike(const Tensor& tensor) { return {widened(tensor), tensor, tensor}; }

Tensors lane(const std::vector<Lanes>& values, Tensor Lanes::* which) {
  Tensors tensors;
  for (const Lanes& value : values) tensors.push_back(value.*which);
  return tensors;
}

}  // namespace

bool has_name(Value value) {
  return std::ranges::any_of(value.node().aliases(),
                             [&](const Alias& alias) { return alias.result == value.index() && alias.views.empty(); });
}

bool Conversion::keeps(const Node& node) const {
  return !half || (!is_kept.empty() && !node.origins().empty() && is_kept[node.origins().back()]);
}

struct Walk::Machine {
  std::vector<Lanes> run(const Graph& graph, const std::vector<Lanes>& inputs, const Bindings& bindings) const {
    return Walk(graph, inputs, rules, bindings).finish();
  }
  static Tensor to_host(const Lanes& value) { return value.right; }
  static Lanes from_host(const Tensor& tensor) { return alike(tensor); }
  Lanes stack(const std::vector<Lanes>& slices) const {
    const auto stacked = [&](Tensor Lanes::* which) {
      Ints shape = slices[0].shape();
      shape.insert(shape.begin(), 1);
      Tensors parts = lane(slices, which);
      for (Tensor& part : parts) part = part.reshaped(shape);
      return evaluate(Concat{0}, parts)[0];
    };
    if (!rules.conversion) return {stacked(&Lanes::right)};
    const Tensor simulated = stacked(&Lanes::simulated);
    return {stacked(&Lanes::right), simulated, rules.conversion->isolates ? stacked(&Lanes::isolated) : simulated};
  }

  const Rules& rules;
};

Walk::Walk(const Graph& graph, const Tensors& inputs, const Rules& rules)
    : Walk(graph,
           [&] {
             std::vector<Lanes> lanes;
             std::ranges::transform(inputs, std::back_inserter(lanes), alike);
             return lanes;
           }(),
           rules, {}) {}

Walk::Walk(const Graph& graph, const std::vector<Lanes>& inputs, const Rules& rules, Bindings bindings)
    : graph_(graph),
      rules_(rules),
      bindings_(std::move(bindings)),
      nodes_(graph.nodes()),
      results_(graph.id_limit()),
      is_done_(graph.id_limit()),
      reads_left_(graph.id_limit()) {
  std::ranges::sort(nodes_, {}, &Node::id);
  for (const Output& output : graph.outputs()) ++reads_left_[output.value.node().id()];
  for (const Node* node : nodes_) {
    for (const Value operand : node->operands()) ++reads_left_[operand.node().id()];
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph.inputs().at(i);
    bind_sizes(input, input.dtype(), inputs[i].shape(), bindings_);
    results_[input.node().id()] = {inputs[i]};
    is_done_[input.node().id()] = true;
  }
}

void Walk::advance_to(const Node& node) {
  // Older dynamic nodes tell sizes that this one may need.
  for (; next_dynamic_ < nodes_.size() && nodes_[next_dynamic_]->id() < node.id(); ++next_dynamic_) {
    if (nodes_[next_dynamic_]->op().role() == Role::dynamic) compute_with_operands(*nodes_[next_dynamic_]);
  }
  compute_with_operands(node);
}

void Walk::compute_with_operands(const Node& node) {
  for (std::vector<const Node*> pending{&node}; !pending.empty();) {
    const Node& next = *pending.back();
    const size_t before = pending.size();
    for (const Value operand : next.operands()) {
      if (!is_done_[operand.node().id()]) pending.push_back(&operand.node());
    }
    if (pending.size() > before) continue;
    pending.pop_back();
    try {
      if (!is_done_[next.id()]) compute(next);
    } catch (Error& error) {
      attribute_to(next, error);
      throw;
    }
  }
}

std::vector<Lanes> Walk::finish() {
  for (const Node* node : nodes_) advance_to(*node);
  std::vector<Lanes> outputs;
  for (const Output& output : graph_.outputs()) outputs.push_back(take(output.value, nullptr));
  return outputs;
}

// A converted node rounds what it reads from other nodes. Subgraphs see to that for themselves.
Lanes Walk::take(Value value, const Node* reader) {
  const int id = value.node().id();
  Lanes lanes = results_[id][value.index()];
  if (--reads_left_[id] == 0) results_[id].clear();
  const Conversion* conversion = rules_.conversion;
  if (!conversion || !reader || conversion->keeps(*reader) || !subgraphs_of(*reader).empty()) return lanes;
  if (!has_name(value) && !value.as<Input>()) return lanes;

  const bool is_shared = lanes.isolated.data() == lanes.simulated.data();
  const bool is_rounded = value.node().op().role() != Role::source && !conversion->keeps(value.node());
  if (!is_rounded) lanes.simulated = rounded(lanes.simulated, *conversion->half);
  if (conversion->isolates) lanes.isolated = is_shared ? lanes.simulated : rounded(lanes.isolated, *conversion->half);
  return lanes;
}

std::vector<Lanes> Walk::results_of(const Node& node, const std::vector<Lanes>& operands) {
  const Machine machine{rules_};
  if (const auto* branch = node.op().as<If>()) return run_if(machine, *branch, operands, bindings_);
  if (const auto* loop = node.op().as<Loop>()) return run_loop(machine, *loop, operands, bindings_);
  if (const auto* constant = node.op().as<Constant>()) return {alike(constant->tensor)};
  if (node.op().is<ReadSizes>()) bind_read_sizes(node, operands[0].right, bindings_);
  const Op op = node.op().role() == Role::dynamic ? node.op() : node.op().substituted(bindings_);
  if (operands.empty()) return {alike(evaluate(op, {})[0])};

  const bool narrows = op.is<Cast>() && is_half(op.as<Cast>()->to);
  std::vector<Lanes> results;
  for (const Tensor& right : rules_.calculator(narrows ? Op(Cast{DType::f32}) : op, lane(operands, &Lanes::right))) {
    results.push_back({widened(right)});
  }
  const auto fill = [&](Tensor Lanes::* which) {
    try {
      const Tensors tensors = rules_.calculator(op, lane(operands, which));
      for (size_t i = 0; i < results.size(); ++i) results[i].*which = tensors[i];
    } catch (const Error& error) {
      if (error.primary().code.name != codes::index_out_of_range.name) throw;
      for (const Value value : node.results()) results[value.index()].*which = Tensor(value.dtype(), {0});
    }
  };
  if (rules_.conversion) fill(&Lanes::simulated);
  if (rules_.conversion && rules_.conversion->isolates) fill(&Lanes::isolated);
  return results;
}

void Walk::compute(const Node& node) {
  std::vector<Lanes> operands;
  for (const Value operand : node.operands()) operands.push_back(take(operand, &node));
  std::vector<Lanes> results = results_of(node, operands);
  operands.clear();

  const Conversion* conversion = rules_.conversion;
  for (const Value value : node.results()) {
    Lanes& lanes = results.at(value.index());
    if (node.op().role() == Role::dynamic) bind_sizes(value, value.dtype(), lanes.shape(), bindings_);
    if (node.op().role() == Role::source) continue;
    const bool is_named = has_name(value);
    if (is_named && conversion && !conversion->keeps(node)) {
      lanes.simulated = rounded(lanes.simulated, *conversion->half);
      if (conversion->isolates) lanes.isolated = rounded(lanes.isolated, *conversion->half);
    }
    // A result of another shape, as from another count of boxes, is reported and then cannot be followed.
    const bool went_astray = conversion && lanes.simulated.shape() != lanes.shape();
    if (rules_.visit && (is_named || went_astray)) rules_.visit(value, lanes);
    if (went_astray) lanes.simulated = lanes.right.converted(value.dtype());
    if (conversion && (is_named || lanes.isolated.shape() != lanes.shape())) {
      lanes.isolated = lanes.right.converted(value.dtype());
    }
  }
  is_done_[node.id()] = true;
  if (reads_left_[node.id()] > 0) results_[node.id()] = std::move(results);
}

}  // namespace cutaway::debug
