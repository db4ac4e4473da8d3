// Edits that choose and order nodes, and change none.
#include "base/codes.h"
#include "base/render.h"
#include "onnx/edit/graphs.h"
#include "onnx/edit/transforms.h"
#include "onnx/explain.h"

namespace cutaway::edit {
namespace {

void require_tensors(const onnx::GraphProto& graph, const std::vector<std::string>& tensors) {
  const Names defined = names_defined_in(graph);
  for (const std::string& name : tensors) {
    if (defined.contains(name)) continue;
    Error error(codes::undefined_tensor, "the model has no tensor `{}`", name);
    if (const onnx::NodeProto* node = find_named(graph.node(), name)) {
      throw std::move(error).help("that is a node: name its output, `{}`", joined(node->output(), "` or `"));
    }
    const std::optional<std::string> near = importer::nearest_name(name, {defined.begin(), defined.end()});
    throw std::move(error).help(near ? "did you mean `{}`?" : "`cutaway view` shows the names", near.value_or(""));
  }
}

// What the checker infers, or else what the file says.
onnx::ValueInfoProto declaration_of(const onnx::GraphProto& graph, const Imported& analysis, const std::string& name) {
  const onnx::ValueInfoProto* annotation = find_named(graph.value_info(), name);
  const Type* type = type_of(analysis, name);
  if (!annotation && !type) {
    throw Error(codes::invalid_model, "the type of `{}` is not known", name)
        .help("`cutaway check` shows the fault that comes before it");
  }
  onnx::ValueInfoProto value = annotation ? *annotation : onnx::ValueInfoProto();
  value.set_name(name);
  if (type) declare(value, *type);
  return value;
}

int remove_dead_nodes(onnx::GraphProto& graph) {
  int removed = 0;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) removed += remove_dead_nodes(*attribute.mutable_g());
    }
  }
  sort_graph(graph);
  Names needed;
  for (const auto& output : graph.output()) needed.insert(output.name());
  const auto is_dead = [&](const onnx::NodeProto& node) {
    return std::ranges::none_of(node.output(), [&](const std::string& name) { return needed.contains(name); });
  };
  for (auto node = graph.node().rbegin(); node != graph.node().rend(); ++node) {
    if (is_dead(*node)) continue;
    for (std::string& name : reads_of(*node)) needed.insert(std::move(name));
  }
  removed += erase_where(*graph.mutable_node(), is_dead);
  const Names defined = names_defined_in(graph);
  erase_where(*graph.mutable_value_info(), [&](const auto& value) { return !defined.contains(value.name()); });
  return removed;
}

}  // namespace

std::pair<int, int> remove_unused(onnx::GraphProto& graph) {
  const int nodes = remove_dead_nodes(graph);
  return {nodes, drop_unread_weights(graph, names_defined_in(graph))};
}

void sort_nodes(Draft& draft) {
  bool moved = false;
  for_each_graph(draft.graph(), [&](onnx::GraphProto& graph) { moved |= sort_graph(graph); });
  if (moved) draft.changes.emplace_back("sorted the nodes");
}

void prune(Draft& draft) {
  onnx::GraphProto& graph = draft.graph();
  const auto [nodes, weights] = remove_unused(graph);
  if (nodes + weights > 0) {
    draft.changes.push_back(formatted("removed {} and {}", counted(nodes, "node"), counted(weights, "weight")));
  }
  const Names read = names_read_in(graph);
  erase_where(*graph.mutable_input(), [&](const auto& input) {
    if (!read.contains(input.name())) draft.changes.push_back(formatted("removed the input `{}`", input.name()));
    return !read.contains(input.name());
  });
}

void add_outputs(Draft& draft, const std::vector<std::string>& tensors) {
  onnx::GraphProto& graph = draft.graph();
  require_tensors(graph, tensors);
  const Imported analysis = draft.analyse();
  for (const std::string& name : tensors) {
    if (find_named(graph.output(), name)) continue;
    *graph.add_output() = declaration_of(graph, analysis, name);
    erase_where(*graph.mutable_value_info(), [&](const auto& value) { return value.name() == name; });
    draft.changes.push_back(formatted("added the output `{}`", name));
  }
}

void remove_outputs(Draft& draft, const std::vector<std::string>& tensors) {
  auto& outputs = *draft.graph().mutable_output();
  for (const std::string& name : tensors) {
    if (erase_where(outputs, [&](const auto& output) { return output.name() == name; }) == 0) {
      std::vector<std::string> names;
      for (const auto& output : outputs) names.push_back(output.name());
      throw Error(codes::undefined_tensor, "the model has no output `{}`", name)
          .help("its outputs are: {}", joined(names, ", "));
    }
    draft.changes.push_back(formatted("removed the output `{}`", name));
  }
}

void extract(Draft& draft, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
  onnx::GraphProto& graph = draft.graph();
  require_tensors(graph, inputs);
  require_tensors(graph, outputs);
  const Imported analysis = draft.analyse();
  const auto declared = [&](const auto& values, const std::string& name) {
    const onnx::ValueInfoProto* known = find_named(values, name);
    return known ? *known : declaration_of(graph, analysis, name);
  };
  google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> new_inputs;
  google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> new_outputs;
  for (const std::string& name : inputs) {
    if (!find_named(new_inputs, name)) new_inputs.Add(declared(graph.input(), name));
  }
  for (const auto& input : graph.input()) {
    if (!find_named(new_inputs, input.name())) *new_inputs.Add() = input;
  }
  for (const std::string& name : outputs) {
    if (!find_named(new_outputs, name)) new_outputs.Add(declared(graph.output(), name));
  }

  const Names cut(inputs.begin(), inputs.end());
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (std::string& output : *node.mutable_output()) {
      if (cut.contains(output)) output = draft.fresh_name(output + "_unused");
    }
  }
  erase_where(*graph.mutable_initializer(), [&](const auto& weight) { return cut.contains(weight.name()); });
  graph.mutable_input()->Swap(&new_inputs);
  if (!outputs.empty()) graph.mutable_output()->Swap(&new_outputs);
  erase_where(*graph.mutable_value_info(), [&](const auto& value) {
    return cut.contains(value.name()) || find_named(graph.output(), value.name());
  });

  const int before = graph.node_size();
  remove_unused(graph);
  const Names read = names_read_in(graph);
  for (const std::string& name : inputs) {
    if (read.contains(name)) continue;
    throw Error(codes::undefined_tensor, "no output of the extracted part depends on `{}`", name)
        .help("leave it out, or name an output that comes after it");
  }
  erase_where(*graph.mutable_input(), [&](const auto& input) { return !read.contains(input.name()); });
  draft.changes.push_back(formatted("kept {} of {}", graph.node_size(), counted(before, "node")));
}

}  // namespace cutaway::edit
