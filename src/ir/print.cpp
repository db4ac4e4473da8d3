#include "ir/graph.h"

namespace cutaway {
namespace {

std::string short_name(Value value) {
  if (const auto* input = value.as<Input>()) return input->tensor;
  if (const auto* constant = value.as<Constant>()) return to_string(constant->tensor);
  return value.index() == 0 ? formatted("%{}", value.node().id())
                            : formatted("%{}.{}", value.node().id(), value.index());
}

std::string short_names(const Values& values) {
  std::vector<std::string> names;
  for (const Value value : values) names.push_back(short_name(value));
  return joined(names, ", ");
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::vector<std::string> inputs;
  for (const Value input : graph.inputs()) inputs.push_back(formatted("{}: {}", short_name(input), input.type()));
  std::string text = formatted("graph({}) {{\n", joined(inputs, ", "));
  for (const Node* node : graph.nodes()) {
    if (node->op().is<Input>() || node->op().is<Constant>()) continue;
    text += formatted("  {}: {} = {}({})", short_names(node->results()), joined(node->types(), ", "), node->op(),
                      short_names(node->operands()));
    for (const std::string& origin : graph.provenance().names(node->origins())) text += " @" + origin;
    text += '\n';
  }
  Values outputs;
  for (const Output& output : graph.outputs()) outputs.push_back(output.value);
  return text + formatted("  return {}\n}}\n", short_names(outputs));
}

}  // namespace cutaway
