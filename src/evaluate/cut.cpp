#include "evaluate/cut.h"

#include <algorithm>
#include <map>

namespace cutaway {
namespace {

Value add_stand_in(Graph& graph, Value original) {
  const Value input = graph.emit(Input{original.name(), original.type()});
  for (const Alias& alias : original.node().aliases()) {
    if (alias.result == original.index()) graph.add_alias(input, alias.tensor, alias.views);
  }
  return input;
}

// Thousands of equal constants may have been merged into one, and each stage that reads it gets a copy.
Value add_constant(Graph& graph, const Node& original) {
  graph.set_current_origins(original.origins());
  const Value copy = graph.emit(original.op());
  graph.set_current_origins({});
  const std::vector<Alias>& aliases = original.aliases();
  const auto plain = std::ranges::find_if(aliases, [](const Alias& alias) { return alias.views.empty(); });
  if (!aliases.empty()) {
    const Alias& kept = plain == aliases.end() ? aliases.front() : *plain;
    graph.add_alias(copy, kept.tensor, kept.views);
  }
  return copy;
}

}  // namespace

Cut cut_out(const Graph& graph, const Values& outputs, const std::function<bool(Value)>& is_given) {
  Cut cut{Graph(graph.shared_provenance())};
  std::map<Value, Value> copies;
  // Depth first, on a stack of our own, since graphs can be deeper than the program's.
  for (Values pending(outputs.rbegin(), outputs.rend()); !pending.empty();) {
    const Value value = pending.back();
    if (!copies.contains(value) && (value.node().op().is<Input>() || is_given(value))) {
      copies[value] = add_stand_in(cut.graph, value);
      cut.inputs.push_back(value);
    }
    if (!copies.contains(value) && value.as<Constant>()) copies[value] = add_constant(cut.graph, value.node());
    if (copies.contains(value)) {
      pending.pop_back();
      continue;
    }
    const Values& originals = value.node().operands();
    Values operands;
    for (auto operand = originals.rbegin(); operand != originals.rend(); ++operand) {
      if (!copies.contains(*operand)) pending.push_back(*operand);
    }
    if (pending.back() != value) continue;
    for (const Value operand : originals) operands.push_back(copies[operand]);
    const Values results = copy_node(value.node(), cut.graph, std::move(operands)).results();
    for (const Value result : value.node().results()) copies.emplace(result, results[result.index()]);
  }
  for (const Value output : outputs) cut.graph.add_output(output.name(), copies[output]);
  return cut;
}

}  // namespace cutaway
