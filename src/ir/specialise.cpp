#include "ir/graph.h"

namespace cutaway {

Node& copy_node(const Node& node, Graph& graph, Values operands, const Bindings& bindings) {
  const auto substituted = [&](const Op& op) { return bindings.entries().empty() ? op : op.substituted(bindings); };
  const Origins outer = graph.current_origins();
  graph.set_current_origins(node.origins());
  try {
    Node& copy = graph.add(substituted(node.op()), std::move(operands));
    graph.set_current_origins(outer);
    for (Alias alias : node.aliases()) {
      for (Op& view : alias.views) view = substituted(view);
      graph.add_alias(copy.result(alias.result), std::move(alias.tensor), std::move(alias.views));
    }
    return copy;
  } catch (Error& error) {
    Diagnostic& diagnostic = error.primary();
    if (!node.origins().empty()) diagnostic.node = node.graph().provenance().nodes()[node.origins().front()];
    if (!bindings.entries().empty()) {
      diagnostic.notes.push_back(formatted("this is with {}", bindings));
      diagnostic.help.emplace_back("give input sizes that the model can work with");
    }
    throw;
  }
}

Graph specialise(const Graph& graph, const Bindings& bindings) {
  Graph result(std::make_shared<Provenance>(graph.provenance().continued()));
  std::vector<Node*> copies(graph.id_limit());
  const auto copy_of = [&](Value value) { return copies[value.node().id()]->result(value.index()); };
  for (const Node* node : graph.nodes()) {
    Values operands;
    for (const Value operand : node->operands()) operands.push_back(copy_of(operand));
    copies[node->id()] = &copy_node(*node, result, std::move(operands), bindings);
  }
  for (const Output& output : graph.outputs()) result.add_output(output.tensor, copy_of(output.value));
  return result;
}

}  // namespace cutaway
