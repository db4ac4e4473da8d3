#include "onnx/explain.h"

#include <algorithm>
#include <numeric>

#include "base/codes.h"
#include "onnx/trace.h"

namespace cutaway::importer {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1] ? 1 : 0)}));
    }
  }
  return row.back();
}

// Whether a value named `name` is `from`, or was made of it since `first_new` by way of first operands.
bool leads_to(Value from, const std::string& name, int first_new, int steps) {
  if (from.name() == name) return true;
  return steps > 0 && std::ranges::any_of(from.readers(), [&](const Node* reader) {
           return reader->id() >= first_new && reader->operands()[0] == from &&
                  leads_to(reader->result(), name, first_new, steps - 1);
         });
}

// Which ONNX operand a label is about, or -1. A core operator labels its own operands, which a formula has made.
int operand_of(const Label& label, const OnnxNode& node, const Values& values, int first_new) {
  if (label.operand >= 0 && label.operand < std::ssize(node.inputs) && node.inputs[label.operand] == label.tensor) {
    return label.operand;
  }
  constexpr int kMostSteps = 6;
  const auto matches = [&](Value value) { return value && leads_to(value, label.tensor, first_new, kMostSteps); };
  if (label.operand >= 0 && label.operand < std::ssize(values) && matches(values[label.operand])) return label.operand;
  const auto found = std::ranges::find_if(values, matches);
  return found == values.end() ? -1 : static_cast<int>(found - values.begin());
}

}  // namespace

SourceNode source_node(const OnnxNode& node) { return {node.display_name(), node.op_type, node.index, node.location}; }

Diagnostic explained(Diagnostic fault, const OnnxNode& node, const std::vector<const Entry*>& operands,
                     const Scope& scope, int first_new) {
  fault.node = source_node(node);
  Values values;
  std::vector<Label> labels;
  for (const Entry* operand : operands) {
    const auto position = static_cast<int>(labels.size());
    values.push_back(operand ? scope.target().local(operand->datum).value : Value());
    labels.push_back({position, node.inputs[position], operand ? to_string(operand->datum) : ""});
  }
  std::vector<Label> blamed;
  for (const Label& label : fault.labels) {
    const int position = operand_of(label, node, values, first_new);
    if (position < 0 || std::ranges::count(blamed, position, &Label::operand) > 0) continue;
    labels[position].message = label.message;
    blamed.push_back(labels[position]);
  }
  std::erase_if(labels, [](const Label& label) { return label.tensor.empty(); });
  fault.labels = std::move(labels);
  if (blamed.empty() || scope.session().may_search()) trace_upstream(fault, blamed, operands);
  if (fault.help.empty()) {
    fault.help.push_back(formatted("compare the node with the specification of {}", node.op_type));
  }
  return fault;
}

Error undefined_error(const std::string& name, const OnnxGraph& graph, const Scope& scope) {
  std::vector<std::string> names;
  if (scope.session().may_search()) {
    names = scope.visible_names();
    for (const OnnxNode& node : graph.nodes) std::ranges::copy(node.outputs, std::back_inserter(names));
  }
  Error error(codes::undefined_tensor, "nothing defines the tensor `{}`", name);
  const std::optional<std::string> near = nearest_name(name, names);
  if (!near) return std::move(error).help("add the input, initializer or node that should give `{}`", name);
  error.primary().origins.push_back(*near);
  return std::move(error).help("did you mean `{}`?", *near);
}

std::optional<std::string> nearest_name(const std::string& name, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestCompared = 500;  // Comparing takes the square of the length.
  if (name.size() > kLongestCompared) return {};
  std::optional<std::string> best;
  size_t limit = std::max<size_t>(name.size() / 3, 1);
  for (const std::string& candidate : candidates) {
    if (candidate.empty() || candidate.size() > name.size() + limit || name.size() > candidate.size() + limit) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance > limit || (best && distance == limit && *best < candidate)) continue;
    best = candidate;
    limit = distance;
  }
  return best;
}

}  // namespace cutaway::importer
