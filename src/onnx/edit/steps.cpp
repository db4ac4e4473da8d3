#include "onnx/edit/steps.h"

#include <cmath>
#include <map>
#include <random>
#include <set>

#include "base/codes.h"
#include "base/render.h"
#include "onnx/edit/graphs.h"
#include "onnx/edit/text.h"

namespace cutaway::edit {
namespace {

constexpr double kMostElements = 0x1p30;  // Of a weight that the editor makes: more is a slip of the finger.

std::string text_of(const Json& step, std::string_view key) { return step[key].string().value_or(""); }

std::string name_of(const Json& step, std::string_view key = "name") {
  std::string name = text_of(step, key);
  if (name.empty()) throw Error(codes::usage, "a name cannot be empty");
  return name;
}

template <class T>
T single(const std::vector<T>& values, const std::string& name) {
  if (values.size() != 1) throw Error(codes::usage, "`{}` takes one number, not {}", name, values.size());
  return values[0];
}

onnx::AttributeProto attribute_from(const Json& step) {
  const std::string type = text_of(step, "type");
  const std::string text = text_of(step, "text");
  onnx::AttributeProto attribute;
  attribute.set_name(name_of(step));
  if (type == "int") {
    attribute.set_type(onnx::AttributeProto::INT);
    attribute.set_i(single(parse_integers(text), attribute.name()));
  } else if (type == "float") {
    attribute.set_type(onnx::AttributeProto::FLOAT);
    attribute.set_f(static_cast<float>(single(parse_reals(text), attribute.name())));
  } else if (type == "string") {
    attribute.set_type(onnx::AttributeProto::STRING);
    attribute.set_s(text);
  } else if (type == "ints") {
    attribute.set_type(onnx::AttributeProto::INTS);
    for (const int64_t value : parse_integers(text)) attribute.add_ints(value);
  } else if (type == "floats") {
    attribute.set_type(onnx::AttributeProto::FLOATS);
    for (const double value : parse_reals(text)) attribute.add_floats(static_cast<float>(value));
  } else if (type == "strings") {
    attribute.set_type(onnx::AttributeProto::STRINGS);
    for (const std::string& value : split_list(text, ",")) attribute.add_strings(value);
  } else {
    throw Error(codes::usage, "an attribute of the type `{}` cannot be typed in", type);
  }
  return attribute;
}

// He's initialisation, which keeps the size of a signal through a ReLU. A matrix may lie either way round.
Tensor random_weight(DType dtype, const Ints& shape) {
  Tensor tensor(DType::f32, shape);
  const int64_t fan_in = shape.size() == 2 ? std::max(shape[0], shape[1])
                         : shape.empty()   ? 1
                                           : product(std::span(shape).subspan(1));
  std::mt19937 generator{std::random_device()()};
  std::normal_distribution<float> normal(0, std::sqrt(2.F / static_cast<float>(std::max<int64_t>(fan_in, 2))));
  std::generate_n(tensor.data<float>(), tensor.count(), [&] { return normal(generator); });
  return tensor.converted(dtype);
}

Tensor typed_weight(DType dtype, const Ints& shape, const std::string& text) {
  const auto from = [&](const auto& values, auto make) {
    if (values.size() == 1) return Tensor::filled(dtype, shape, values[0]);
    if (std::ssize(values) == product(shape)) return make(dtype, shape, values);
    throw Error(codes::usage, "{}{} takes one value or {}, not {}", dtype, shape, product(shape), values.size());
  };
  return is_float(dtype) ? from(parse_reals(text), Tensor::from_reals) : from(parse_integers(text), Tensor::from_ints);
}

onnx::NodeProto& node_in(onnx::GraphProto& graph, const Json& step) {
  const int64_t index = step["node"].integer().value_or(-1);
  if (index < 0 || index >= graph.node_size()) throw Error(codes::usage, "the model has no node {}", index);
  return *graph.mutable_node(static_cast<int>(index));
}

// The graph that is being edited, or one around it.
struct Level {
  onnx::GraphProto* graph;
  const onnx::NodeProto* owner;  // Null for the main graph.
  Names read_before = names_read_in(*graph);
};

// From the innermost outwards.
std::vector<Level> levels_along(onnx::GraphProto& main, const Json& path) {
  std::vector<Level> levels{{&main, nullptr}};
  for (const Json& step : path.items()) {
    onnx::NodeProto& owner = node_in(*levels.back().graph, step);
    onnx::AttributeProto* body = find_named(*owner.mutable_attribute(), name_of(step, "attribute"));
    if (!body || !body->has_g()) throw Error(codes::usage, "`{}` has no such subgraph", display_name(owner));
    levels.push_back({body->mutable_g(), &owner});
  }
  std::ranges::reverse(levels);
  return levels;
}

// A subgraph need not declare types, and those within a loop may change from trip to trip.
void forget_types(onnx::GraphProto& subgraph, const Names& tensors) {
  erase_where(*subgraph.mutable_value_info(), [&](const auto& value) { return tensors.contains(value.name()); });
  for (onnx::ValueInfoProto& output : *subgraph.mutable_output()) {
    if (tensors.contains(output.name())) output.clear_type();
  }
}

class Batch {
 public:
  Batch(Draft& draft, const Json& path, const std::function<Tensor(int64_t)>& read_upload)
      : draft_(draft),
        levels_(levels_along(draft.graph(), path)),
        graph_(*levels_.front().graph),
        read_upload_(read_upload) {}

  void apply(const Json& step) {
    static const std::map<std::string, void (Batch::*)(const Json&)> steps = {
        {"add_node", &Batch::add_node},           {"copy_node", &Batch::copy_node},
        {"set_node", &Batch::set_node},           {"remove_node", &Batch::remove_node},
        {"set_attribute", &Batch::set_attribute}, {"remove_attribute", &Batch::remove_attribute},
        {"rename_tensor", &Batch::rename},        {"reroute", &Batch::reroute_reads},
        {"set_input", &Batch::set_input},         {"remove_input", &Batch::remove_input},
        {"add_output", &Batch::add_output},       {"remove_output", &Batch::remove_output},
        {"set_weight", &Batch::set_weight},       {"copy_weight", &Batch::copy_weight},
    };
    const auto found = steps.find(text_of(step, "do"));
    if (found == steps.end()) throw Error(codes::usage, "there is no edit `{}`", text_of(step, "do"));
    (this->*found->second)(step);
  }

  void finish() {
    erase_where(*graph_.mutable_node(), [&](const onnx::NodeProto& node) { return removed_.contains(&node); });
    for (const auto& [graph, owner, read_before] : levels_) {
      sort_graph(*graph);
      drop_unread_weights(*graph, read_before);
      if (!owner) break;
      forget_types(*graph, downstream_of(*graph, touched_));
      touched_.insert(owner->output().begin(), owner->output().end());
    }
    redeclare(draft_, downstream_of(draft_.graph(), touched_));
  }

 private:
  onnx::NodeProto& node_of(const Json& step) { return touch(node_in(graph_, step)); }

  // The nearest graph that defines the tensor, or else the main one.
  onnx::GraphProto& home_of(const std::string& tensor) {
    const auto is_home = [&](const Level& level) {
      return !level.owner || names_defined_in(*level.graph).contains(tensor);
    };
    return *std::ranges::find_if(levels_, is_home)->graph;
  }

  onnx::NodeProto& touch(onnx::NodeProto& node) {
    touched_.insert(node.output().begin(), node.output().end());
    return node;
  }

  void describe(onnx::NodeProto& node, const Json& step) {
    if (const std::optional<std::string> name = step["name"].string()) {
      const onnx::NodeProto* namesake = name->empty() ? nullptr : find_named(graph_.node(), *name);
      if (namesake && namesake != &node) throw Error(codes::duplicate_name, "another node is named `{}`", *name);
      node.set_name(*name);
    }
    for (const auto& [key, names] :
         {std::pair("inputs", node.mutable_input()), std::pair("outputs", node.mutable_output())}) {
      if (!step[key].is_null()) names->Clear();
      for (const Json& name : step[key].items()) names->Add(name.string().value_or(""));
    }
    touch(node);
  }

  void add_node(const Json& step) {
    onnx::NodeProto& node = *graph_.add_node();
    node.set_op_type(name_of(step, "op"));
    for (const Json& attribute : step["attributes"].items()) *node.add_attribute() = attribute_from(attribute);
    describe(node, step);
  }

  void copy_node(const Json& step) {
    onnx::NodeProto copy = node_of(step);
    copy.clear_name();
    copy.clear_metadata_props();  // They say where the original came from.
    describe(*graph_.add_node() = std::move(copy), step);
  }

  void set_node(const Json& step) { describe(node_of(step), step); }

  // It stays until the end, so that the positions in the other steps hold.
  void remove_node(const Json& step) {
    onnx::NodeProto& node = node_of(step);
    node.clear_output();
    removed_.insert(&node);
  }

  void set_attribute(const Json& step) {
    onnx::NodeProto& node = node_of(step);
    onnx::AttributeProto* known = find_named(*node.mutable_attribute(), name_of(step));
    *(known ? known : node.add_attribute()) = attribute_from(step);
  }

  void remove_attribute(const Json& step) { remove_named(*node_of(step).mutable_attribute(), step); }

  void rename(const Json& step) {
    const std::string to = name_of(step, "to");
    onnx::GraphProto& home = home_of(name_of(step));
    const auto refuse_namesake = [&](const onnx::GraphProto& graph) {
      if (names_defined_in(graph).contains(to)) throw Error(codes::duplicate_name, "another tensor is named `{}`", to);
    };
    refuse_namesake(home_of(to));
    for_each_graph(home, refuse_namesake);
    erase_where(*home.mutable_value_info(), [&](const auto& value) { return value.name() == to; });
    rename_tensor(home, name_of(step), to);
    touched_.insert(to);
  }

  void reroute_reads(const Json& step) {
    reroute(graph_, name_of(step), name_of(step, "to"));
    touched_.insert(name_of(step, "to"));
  }

  void set_input(const Json& step) {
    const OnnxType type = parse_type(text_of(step, "type"));
    onnx::ValueInfoProto* input = find_named(*graph_.mutable_input(), name_of(step));
    if (!input) (input = graph_.add_input())->set_name(name_of(step));
    onnx::TypeProto_Tensor& tensor = *input->mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(type.element_type);
    tensor.mutable_shape()->clear_dim();
    for (const OnnxSize& size : *type.shape) {
      auto& dim = *tensor.mutable_shape()->add_dim();
      if (size.value) dim.set_dim_value(*size.value);
      if (!size.name.empty()) dim.set_dim_param(size.name);
    }
    touched_.insert(input->name());
  }

  template <class List>
  static void remove_named(List& list, const Json& step) {
    erase_where(list, [name = name_of(step)](const auto& item) { return item.name() == name; });
  }

  void remove_input(const Json& step) { remove_named(*graph_.mutable_input(), step); }
  void remove_output(const Json& step) { remove_named(*graph_.mutable_output(), step); }

  void add_output(const Json& step) {
    if (!find_named(graph_.output(), name_of(step))) graph_.add_output()->set_name(name_of(step));
    touched_.insert(name_of(step));
  }

  void set_weight(const Json& step) {
    const OnnxType type = parse_type(text_of(step, "type"));
    const DType dtype = *dtype_from_onnx(type.element_type);
    Ints shape;
    double count = 1;
    for (const OnnxSize& size : *type.shape) {
      if (!size.value) throw Error(codes::usage, "the sizes of a weight must be numbers, not {}", type);
      count *= static_cast<double>(shape.emplace_back(*size.value));
    }
    if (count > kMostElements) throw Error(codes::too_large, "{} is too large for the editor to make", type);
    const std::string fill = text_of(step, "fill");
    const Tensor values = fill == "file"     ? read_upload_(step["upload"].integer().value_or(-1)).converted(dtype)
                          : fill == "random" ? random_weight(dtype, shape)
                                             : typed_weight(dtype, shape, text_of(step, "text"));
    onnx::GraphProto& home = home_of(name_of(step));
    onnx::TensorProto* inner =
        &home == &draft_.graph() ? nullptr : find_named(*home.mutable_initializer(), name_of(step));
    inner ? draft_.store(*inner, values) : draft_.set_weight(name_of(step), values);
    touched_.insert(name_of(step));
  }

  void copy_weight(const Json& step) {
    onnx::GraphProto& home = home_of(name_of(step));
    const onnx::TensorProto* weight = find_named(home.initializer(), name_of(step));
    if (!weight) throw Error(codes::undefined_tensor, "the model has no dense weight `{}`", name_of(step));
    (*home.add_initializer() = *weight).set_name(name_of(step, "to"));
  }

  Draft& draft_;
  std::vector<Level> levels_;
  onnx::GraphProto& graph_;
  const std::function<Tensor(int64_t)>& read_upload_;
  Names touched_;  // Tensors whose types may have changed.
  std::set<const onnx::NodeProto*> removed_;
};

}  // namespace

void apply_steps(Draft& draft, const Json& steps, const std::function<Tensor(int64_t)>& read_upload, const Json& path) {
  Batch batch(draft, path, read_upload);
  for (const Json& step : steps.items()) batch.apply(step);
  batch.finish();
}

}  // namespace cutaway::edit
