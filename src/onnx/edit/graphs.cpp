#include "onnx/edit/graphs.h"

#include <unordered_map>

#include "ir/size_name.h"

namespace cutaway::edit {
namespace {

void reroute_within(onnx::GraphProto& subgraph, const std::string& from, const std::string& to) {
  if (names_defined_in(subgraph).contains(from)) return;  // Its own tensor hides the outer one.
  reroute(subgraph, from, to);
  if (onnx::ValueInfoProto* output = find_named(*subgraph.mutable_output(), from)) output->set_name(to);
}

// For each node, the nodes that it reads from.
std::vector<std::vector<int>> producers_in(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, int> makers;
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& output : graph.node(i).output()) makers.emplace(output, i);
  }
  std::vector<std::vector<int>> producers(graph.node_size());
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& name : reads_of(graph.node(i))) {
      if (const auto maker = makers.find(name); maker != makers.end()) producers[i].push_back(maker->second);
    }
  }
  return producers;
}

onnx::AttributeProto& reset_attribute(onnx::NodeProto& node, const std::string& name) {
  erase_where(*node.mutable_attribute(), [&](const auto& attribute) { return attribute.name() == name; });
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  return attribute;
}

}  // namespace

std::string display_name(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

void for_each_graph(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& visit) {
  visit(graph);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) for_each_graph(*attribute.mutable_g(), visit);
    }
  }
}

Names names_defined_in(const onnx::GraphProto& graph) {
  Names names;
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& weight : graph.initializer()) names.insert(weight.name());
  for (const auto& weight : graph.sparse_initializer()) names.insert(weight.values().name());
  for (const auto& node : graph.node()) names.insert(node.output().begin(), node.output().end());
  names.erase("");
  return names;
}

std::vector<std::string> reads_of(const onnx::NodeProto& node) {
  std::vector<std::string> names(node.input().begin(), node.input().end());
  std::erase(names, "");
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const Names own = names_defined_in(attribute.g());
    for (const std::string& name : names_read_in(attribute.g())) {
      if (!own.contains(name)) names.push_back(name);
    }
  }
  return names;
}

Names names_read_in(const onnx::GraphProto& graph) {
  Names names;
  for (const onnx::NodeProto& node : graph.node()) {
    for (std::string& name : reads_of(node)) names.insert(std::move(name));
  }
  for (const auto& output : graph.output()) names.insert(output.name());
  return names;
}

Names downstream_of(const onnx::GraphProto& graph, Names tensors) {
  for (const onnx::NodeProto& node : graph.node()) {
    if (std::ranges::any_of(reads_of(node), [&](const std::string& name) { return tensors.contains(name); })) {
      tensors.insert(node.output().begin(), node.output().end());
    }
  }
  return tensors;
}

void reroute(onnx::GraphProto& graph, const std::string& from, const std::string& to) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    std::ranges::replace(*node.mutable_input(), from, to);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) reroute_within(*attribute.mutable_g(), from, to);
    }
  }
}

void rename_tensor(onnx::GraphProto& graph, const std::string& from, const std::string& to) {
  reroute(graph, from, to);
  for (onnx::NodeProto& node : *graph.mutable_node()) std::ranges::replace(*node.mutable_output(), from, to);
  for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    if (onnx::ValueInfoProto* value = find_named(*values, from)) value->set_name(to);
  }
  if (onnx::TensorProto* weight = find_named(*graph.mutable_initializer(), from)) weight->set_name(to);
  for (onnx::SparseTensorProto& weight : *graph.mutable_sparse_initializer()) {
    if (weight.values().name() == from) weight.mutable_values()->set_name(to);
  }
}

bool sort_graph(onnx::GraphProto& graph) {
  const std::vector<std::vector<int>> producers = producers_in(graph);
  std::vector<int> order;
  std::vector<bool> seen(producers.size());
  std::vector<std::pair<int, size_t>> stack;  // A node, and how many of its producers have been visited.
  const auto visit = [&](int node) {
    if (!seen[node]) stack.emplace_back(node, 0);
    seen[node] = true;
  };
  for (int root = 0; root < graph.node_size(); ++root) {
    for (visit(root); !stack.empty();) {
      auto& [node, next] = stack.back();
      if (next < producers[node].size()) {
        visit(producers[node][next++]);
      } else {
        order.push_back(node);
        stack.pop_back();
      }
    }
  }
  if (std::ranges::is_sorted(order)) return false;
  Nodes sorted;
  for (const int node : order) sorted.Add(std::move(*graph.mutable_node(node)));
  graph.mutable_node()->Swap(&sorted);
  return true;
}

int drop_unread_weights(onnx::GraphProto& graph, const Names& candidates) {
  const Names read = names_read_in(graph);
  Names dropped;
  const auto goes = [&](const onnx::TensorProto& weight) {
    const bool is_unread = candidates.contains(weight.name()) && !read.contains(weight.name());
    if (is_unread) dropped.insert(weight.name());
    return is_unread;
  };
  erase_where(*graph.mutable_initializer(), goes);
  erase_where(*graph.mutable_sparse_initializer(), [&](const auto& weight) { return goes(weight.values()); });
  for (auto* values : {graph.mutable_input(), graph.mutable_value_info()}) {
    erase_where(*values, [&](const auto& value) { return dropped.contains(value.name()); });
  }
  return static_cast<int>(dropped.size());
}

void declare(onnx::ValueInfoProto& value, const Type& type) {
  onnx::TypeProto_Tensor& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(dtype_to_onnx(type.dtype));
  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  if (shape.dim_size() != type.rank()) shape.clear_dim();
  for (int axis = 0; axis < type.rank(); ++axis) {
    auto& dim = axis < shape.dim_size() ? *shape.mutable_dim(axis) : *shape.add_dim();
    const Size& size = type.shape[axis];
    if (size.is_constant()) {
      dim.set_dim_value(size.value());
    } else if (size.as_symbol() || !dim.has_dim_param()) {  // The author's name for a formula is kept.
      dim.set_dim_param(size_name(size));
    }
  }
}

void redeclare(Draft& draft, const Names& tensors) {
  onnx::GraphProto& graph = draft.graph();
  const auto is_affected = [&](const onnx::ValueInfoProto& value) { return tensors.contains(value.name()); };
  if (std::ranges::none_of(graph.output(), is_affected) && std::ranges::none_of(graph.value_info(), is_affected))
    return;
  const Imported analysis = draft.analyse();
  erase_where(*graph.mutable_value_info(),
              [&](const auto& value) { return is_affected(value) && !type_of(analysis, value.name()); });
  for (auto* values : {graph.mutable_output(), graph.mutable_value_info()}) {
    for (onnx::ValueInfoProto& value : *values) {
      const Type* type = is_affected(value) ? type_of(analysis, value.name()) : nullptr;
      if (type && !value.type().has_optional_type()) declare(value, *type);
    }
  }
}

void refer_to_file(onnx::TensorProto& tensor, const std::string& location, size_t offset, size_t length) {
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  tensor.clear_external_data();
  for (const auto& [key, value] : {std::pair("location", location), std::pair("offset", std::to_string(offset)),
                                   std::pair("length", std::to_string(length))}) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
}

onnx::NodeProto& add_node(Nodes& nodes, const std::string& op, const std::vector<std::string>& inputs,
                          const std::string& output, const std::string& name) {
  onnx::NodeProto& node = *nodes.Add();
  node.set_name(name);
  node.set_op_type(op);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.add_output(output);
  return node;
}

void set_integer(onnx::NodeProto& node, const std::string& name, int64_t value) {
  onnx::AttributeProto& attribute = reset_attribute(node, name);
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(value);
}

void set_integers(onnx::NodeProto& node, const std::string& name, const Ints& values) {
  onnx::AttributeProto& attribute = reset_attribute(node, name);
  attribute.set_type(onnx::AttributeProto::INTS);
  attribute.mutable_ints()->Assign(values.begin(), values.end());
}

int64_t integer_of(const onnx::NodeProto& node, const std::string& name, int64_t otherwise) {
  const onnx::AttributeProto* attribute = find_named(node.attribute(), name);
  return attribute ? attribute->i() : otherwise;
}

const Type* type_of(const Imported& analysis, const std::string& tensor) {
  const auto found = analysis.types.find(tensor);
  return found == analysis.types.end() ? nullptr : &found->second;
}

const Tensor* value_of(const Imported& analysis, const std::string& tensor) {
  const auto found = analysis.constants.find(tensor);
  return found == analysis.constants.end() || !found->second ? nullptr : &*found->second;
}

}  // namespace cutaway::edit
