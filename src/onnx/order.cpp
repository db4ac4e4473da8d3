#include "onnx/order.h"

#include <algorithm>
#include <unordered_map>

#include "base/codes.h"
#include "onnx/explain.h"

namespace cutaway::importer {
namespace {

using Producers = std::unordered_map<std::string_view, const OnnxNode*>;  // Null for inputs and initializers.

Diagnostic at(const OnnxNode& node, Error error, std::vector<std::string> origins) {
  error.primary().node = source_node(node);
  error.primary().origins = std::move(origins);
  return error.primary();
}

Producers find_producers(const OnnxGraph& graph, Diagnostics& diagnostics) {
  Producers producers;
  const auto define_all = [&](const auto& list, std::string_view what) {
    Producers listed;
    for (const auto& each : list) {
      if (listed.emplace(each.name, nullptr).second) continue;
      diagnostics.push_back(Error(codes::duplicate_name, "two {} are named `{}`", what, each.name)
                                .help("rename or remove one")
                                .primary());
    }
    producers.merge(listed);
  };
  define_all(graph.inputs, "inputs");
  define_all(graph.initializers, "initializers");
  for (const OnnxNode& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      const auto [first, is_new] = producers.emplace(name, &node);
      if (is_new) continue;
      const std::string other = first->second ? first->second->display_name() : name;
      diagnostics.push_back(
          at(node,
             Error(codes::duplicate_name, "the name `{}` is given to two tensors", name)
                 .note(first->second ? "node `{}` also writes it" : "`{}` is also an input or an initializer", other)
                 .help("rename one of them, in its readers too"),
             {other}));
    }
  }
  return producers;
}

const std::string& name_read(const OnnxNode& node, size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : node.captures[position - node.inputs.size()];
}

// A depth-first walk, with a stack of its own since graphs can be deep.
class Sorter {
 public:
  Sorter(const OnnxGraph& graph, NodeOrder& order)
      : order_(order), producers_(find_producers(graph, order.diagnostics)), states_(graph.nodes.size()) {}

  void visit(const OnnxNode& root) {
    for (enter(root); !path_.empty();) {
      auto& [node, next] = path_.back();
      if (next == node->inputs.size() + node->captures.size()) {
        if (states_[node->index] == State::open) order_.nodes.push_back(node);
        states_[node->index] = State::done;
        path_.pop_back();
      } else if (const OnnxNode* producer = producer_of(name_read(*node, next++))) {
        if (states_[producer->index] == State::open) report_cycle(*producer);
        enter(*producer);
      }
    }
  }

  void report_late_producers(const OnnxNode& node, Severity severity) {
    for (size_t position = 0; position < node.inputs.size() + node.captures.size(); ++position) {
      const std::string& name = name_read(node, position);
      const OnnxNode* producer = producer_of(name);
      if (!producer || producer->index <= node.index) continue;
      order_.diagnostics.push_back(
          at(node,
             Error(codes::nodes_out_of_order, "`{}` is read before the node that writes it", name)
                 .note("this is node {}, and `{}`, which writes `{}`, is node {}", node.index, producer->display_name(),
                       name, producer->index)
                 .help("sort the nodes topologically: Cutaway runs them sorted, but other tools refuse the model"),
             {producer->display_name()}));
      order_.diagnostics.back().severity = severity;
      return;
    }
  }

 private:
  enum class State : uint8_t { unseen, open, in_cycle, done };

  const OnnxNode* producer_of(const std::string& name) const {
    const auto found = producers_.find(name);
    return found == producers_.end() ? nullptr : found->second;
  }

  void enter(const OnnxNode& node) {
    if (states_[node.index] != State::unseen) return;
    states_[node.index] = State::open;
    path_.emplace_back(&node, 0);
  }

  void report_cycle(const OnnxNode& first) {
    std::vector<std::string> names;
    constexpr size_t kMostNamed = 32;
    auto step = path_.rbegin();
    for (; step->first != &first && names.size() < kMostNamed; ++step) names.push_back(step->first->display_name());
    states_[first.index] = State::in_cycle;
    order_.in_cycles.push_back(&first);
    Error error = Error(codes::cycle, "`{}` depends on its own result", first.display_name())
                      .help("connect one of the inputs on the way to the tensor that was meant, or use a Loop");
    if (!names.empty())
      error.primary().notes.push_back(formatted("the result comes back through {}{}", joined(names, ", "),
                                                step->first == &first ? "" : ", and more"));
    order_.diagnostics.push_back(at(first, std::move(error), names));
  }

  NodeOrder& order_;
  Producers producers_;
  std::vector<State> states_;
  std::vector<std::pair<const OnnxNode*, size_t>> path_;
};

}  // namespace

NodeOrder order_nodes(const OnnxGraph& graph, Purpose purpose) {
  NodeOrder order;
  Sorter sorter(graph, order);
  for (const OnnxNode& node : graph.nodes) sorter.visit(node);
  if (!order.in_cycles.empty() || std::ranges::is_sorted(order.nodes, {}, &OnnxNode::index)) return order;
  const size_t before = order.diagnostics.size();
  for (const OnnxNode& node : graph.nodes) {
    sorter.report_late_producers(node, purpose == Purpose::check ? Severity::error : Severity::warning);
    if (purpose == Purpose::run && order.diagnostics.size() > before) break;  // One warning is enough.
  }
  return order;
}

}  // namespace cutaway::importer
