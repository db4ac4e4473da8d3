#include "base/codes.h"
#include "base/render.h"
#include "onnx/edit/graphs.h"
#include "onnx/edit/transforms.h"
#include "onnx/knowledge.h"

namespace cutaway::edit {
namespace {

constexpr size_t kLargestGrowth = size_t{1} << 20;  // In bytes. Folding more would only make the file larger.

bool is_kept_apart(const onnx::NodeProto& node) {
  const std::string& op = node.op_type();
  return op == "QuantizeLinear" || op == "DequantizeLinear" || op.starts_with("Random") || op == "Bernoulli" ||
         op == "Multinomial";
}

size_t bytes_of(const Imported& analysis, const google::protobuf::RepeatedPtrField<std::string>& tensors) {
  size_t bytes = 0;
  for (const std::string& name : tensors) {
    const Type* type = type_of(analysis, name);
    if (type && is_static(type->shape)) bytes += type->bytes();
  }
  return bytes;
}

// The results of the nodes that can go.
Names foldable_tensors(const onnx::GraphProto& graph, const Imported& analysis) {
  Names foldable;
  Names computed;  // Constants that stay as nodes, and so are no use for folding others.
  for (const onnx::NodeProto& node : graph.node()) {
    const auto is_constant = [&](const std::string& name) {
      return name.empty() || (analysis.constants.contains(name) && type_of(analysis, name));
    };
    if (!std::ranges::all_of(node.output(), is_constant)) continue;
    const bool is_known =
        std::ranges::all_of(node.output(), [&](const auto& name) { return value_of(analysis, name) != nullptr; });
    const std::vector<std::string> reads = reads_of(node);
    const bool reads_sizes = is(node, "Shape") || is(node, "Size");
    const bool stays =
        is_kept_apart(node) || (!is_known && !std::ranges::all_of(reads, is_constant)) ||
        (!reads_sizes && std::ranges::any_of(reads, [&](const auto& name) { return computed.contains(name); })) ||
        (!is(node, "Constant") &&
         bytes_of(analysis, node.output()) > bytes_of(analysis, node.input()) + kLargestGrowth);
    (stays ? computed : foldable).insert(node.output().begin(), node.output().end());
  }
  foldable.erase("");
  return foldable;
}

void remove_makers(onnx::GraphProto& graph, const Names& tensors) {
  erase_where(*graph.mutable_node(), [&](const onnx::NodeProto& node) {
    return std::ranges::any_of(node.output(), [&](const std::string& name) { return tensors.contains(name); });
  });
}

// The checker knows the small ones. The others come from running the part of the model that makes them.
std::vector<Tensor> evaluated(const Draft& draft, const Imported& analysis, const Names& foldable,
                              const std::vector<std::string>& tensors) {
  Draft part(draft.model());
  onnx::GraphProto& graph = part.graph();
  Names known;
  for (const onnx::NodeProto& node : graph.node()) {
    const auto is_known = [&](const std::string& name) { return foldable.contains(name) && value_of(analysis, name); };
    if (std::ranges::all_of(node.output(), is_known)) known.insert(node.output().begin(), node.output().end());
  }
  remove_makers(graph, known);
  graph.clear_input();
  graph.clear_output();
  for (const std::string& name : tensors) graph.add_output()->set_name(name);
  remove_unused(graph);
  for (const std::string& name : names_read_in(graph)) {
    if (known.contains(name)) part.set_weight(name, *value_of(analysis, name));
  }
  const Imported imported = import_model(part.model());
  if (has_errors(imported.diagnostics)) throw Error(imported.diagnostics);
  ensure(imported.graph.has_value(), "constants wait for no input");
  importer::Knowledge knowledge;
  for (const Node* node : imported.graph->nodes()) knowledge.is_constant(node->result());  // In order, so none is deep.
  std::vector<Tensor> values;
  for (const auto& [name, value] : imported.graph->outputs()) {
    const std::optional<Tensor> tensor = knowledge.tensor(value);
    if (!tensor) {
      throw Error(codes::too_large, "folding `{}` would take too much time or memory", name)
          .help("leave the model unfolded: the nodes then run with it");
    }
    values.push_back(*tensor);
  }
  return values;
}

int fold_nodes(Draft& draft, const Imported& analysis) {
  onnx::GraphProto& graph = draft.graph();
  const Names foldable = foldable_tensors(graph, analysis);
  onnx::GraphProto rest = graph;
  remove_makers(rest, foldable);
  const Names read = names_read_in(rest);
  std::vector<std::string> unknown;
  std::vector<std::pair<std::string, Tensor>> weights;
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) {
      if (!foldable.contains(name) || !read.contains(name)) continue;
      if (const Tensor* value = value_of(analysis, name)) {
        weights.emplace_back(name, *value);
      } else {
        unknown.push_back(name);
      }
    }
  }
  if (!unknown.empty()) {
    const std::vector<Tensor> values = evaluated(draft, analysis, foldable, unknown);
    for (size_t i = 0; i < unknown.size(); ++i) weights.emplace_back(unknown[i], values[i]);
  }
  const int folded = graph.node_size() - rest.node_size();
  graph = std::move(rest);
  for (const auto& [name, value] : weights) draft.set_weight(name, value);
  return folded;
}

int take_known_branches(Draft& draft, const Imported& analysis) {
  int taken = 0;
  Nodes nodes;
  draft.fresh_name("If");  // Learns the names in use, before the nodes move.
  for (onnx::NodeProto& node : *draft.graph().mutable_node()) {
    const Tensor* condition = is(node, "If") && node.input_size() == 1 ? value_of(analysis, node.input(0)) : nullptr;
    const char* chosen =
        condition && condition->count() == 1 && condition->get(0).integer() ? "then_branch" : "else_branch";
    onnx::AttributeProto* attribute = condition ? find_named(*node.mutable_attribute(), chosen) : nullptr;
    if (!attribute || attribute->g().output_size() != node.output_size()) {
      nodes.Add(std::move(node));
      continue;
    }
    onnx::GraphProto& branch = *attribute->mutable_g();
    const Names locals = names_defined_in(branch);
    for (const std::string& name : std::set(locals.begin(), locals.end()))
      rename_tensor(branch, name, draft.fresh_name(name));
    draft.graph().mutable_initializer()->MergeFrom(branch.initializer());
    nodes.MergeFrom(branch.node());
    for (int i = 0; i < node.output_size(); ++i) {
      add_node(nodes, "Identity", {branch.output(i).name()}, node.output(i), draft.fresh_name(display_name(node)));
    }
    ++taken;
  }
  draft.graph().mutable_node()->Swap(&nodes);
  return taken;
}

}  // namespace

void fold_constants(Draft& draft) {
  sort_graph(draft.graph());
  int branches = 0;
  Imported analysis = draft.analyse();
  while (const int taken = take_known_branches(draft, analysis)) {
    branches += taken;
    analysis = draft.analyse();
  }
  const int folded = fold_nodes(draft, analysis);
  if (folded + branches > 0) remove_unused(draft.graph());
  if (folded > 0) draft.changes.push_back(formatted("folded {} into weights", counted(folded, "node")));
  if (branches > 0)
    draft.changes.push_back(formatted("replaced {} by the branch that is taken", counted(branches, "If")));
}

}  // namespace cutaway::edit
