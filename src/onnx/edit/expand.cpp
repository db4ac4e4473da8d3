// Rewrites of single nodes into operators that more runtimes have.
#include <onnx/defs/function.h>
#include <onnx/defs/schema.h>

#include <map>
#include <numeric>

#include "base/render.h"
#include "onnx/edit/graphs.h"
#include "onnx/edit/transforms.h"
#include "onnx/schema.h"

namespace cutaway::edit {
namespace {

// Adds the nodes that stand for one, named after it so that they stay in its module.
class Replacement {
 public:
  Replacement(Draft& draft, const onnx::NodeProto& original, Nodes& nodes)
      : draft_(draft), original_(original), nodes_(nodes) {}

  std::string emit(const std::string& op, const std::vector<std::string>& inputs) {
    const std::string name = draft_.fresh_name(formatted("{}_{}", display_name(original_), op));
    *add_node(nodes_, op, inputs, draft_.fresh_name(name + "_output"), name).mutable_metadata_props() =
        original_.metadata_props();
    return last().output(0);
  }

  std::string constant(const Tensor& tensor) {
    return draft_.add_weight(display_name(original_) + "_constant", tensor);
  }

  std::string mean(const std::string& input, const Ints& axes) {
    if (draft_.opset() >= 18)
      return emit("ReduceMean", {input, constant(Tensor::from_ints(DType::i64, {std::ssize(axes)}, axes))});
    emit("ReduceMean", {input});
    set_integers(last(), "axes", axes);
    return last().output(0);
  }

  std::string cast(const std::string& input, DType from, DType to) {
    if (from == to) return input;
    emit("Cast", {input});
    set_integer(last(), "to", dtype_to_onnx(to));
    return last().output(0);
  }

  onnx::NodeProto& last() { return nodes_[nodes_.size() - 1]; }
  void finish() { last().set_output(0, original_.output(0)); }

 private:
  Draft& draft_;
  const onnx::NodeProto& original_;
  Nodes& nodes_;
};

// In the form that PyTorch exports below opset 17, which runtimes recognise. The standard's own takes 28 nodes.
bool expand_layer_norm(Replacement out, const onnx::NodeProto& node, const Type& type) {
  if (node.output_size() != 1 || node.input_size() < 2 || type.rank() == 0) return false;
  const int64_t first = (integer_of(node, "axis", -1) + type.rank()) % type.rank();
  Ints axes(type.rank() - first);
  std::iota(axes.begin(), axes.end(), first - type.rank());
  const onnx::AttributeProto* epsilon = find_named(node.attribute(), "epsilon");
  const DType wide = is_half(type.dtype) ? DType::f32 : type.dtype;
  const auto scalar = [&](double value) { return out.constant(Tensor::filled(wide, {}, value)); };

  const std::string x = out.cast(node.input(0), type.dtype, wide);
  const std::string centred = out.emit("Sub", {x, out.mean(x, axes)});
  const std::string variance = out.mean(out.emit("Pow", {centred, scalar(2)}), axes);
  const std::string deviation = out.emit("Sqrt", {out.emit("Add", {variance, scalar(epsilon ? epsilon->f() : 1e-5)})});
  const std::string normalised = out.cast(out.emit("Div", {centred, deviation}), wide, type.dtype);
  const std::string scaled = out.emit("Mul", {normalised, node.input(1)});
  if (node.input_size() > 2 && !node.input(2).empty()) out.emit("Add", {scaled, node.input(2)});
  out.finish();
  return true;
}

std::optional<onnx::FunctionProto> definition_of(const onnx::NodeProto& node, Draft& draft, const Imported& analysis) {
  for (const onnx::FunctionProto& function : draft.proto().functions()) {
    if (function.name() == node.op_type() && function.domain() == node.domain() &&
        function.overload() == node.overload())
      return function;
  }
  const Schema* schema = is_standard(node.domain()) ? find_schema("", node.op_type(), draft.opset()) : nullptr;
  if (!schema) return {};
  const onnx::OpSchema& standard = *schema->original;
  const auto opset = static_cast<int>(draft.opset());
  std::optional<onnx::FunctionProto> function;
  if (standard.HasContextDependentFunction()) {
    std::vector<onnx::TypeProto> types;
    for (const std::string& name : node.input()) {
      onnx::ValueInfoProto value;
      if (const Type* type = type_of(analysis, name)) declare(value, *type);
      types.push_back(value.type());
    }
    const std::vector<int> versions = standard.context_dependent_function_opset_versions();
    if (versions.empty() || std::ranges::min(versions) > opset) return {};
    if (!standard.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node, types), function.emplace(),
                                                opset))
      return {};
  } else if (const onnx::FunctionProto* body = standard.HasFunction() ? standard.GetFunction(opset) : nullptr) {
    function = *body;
  }
  for (const AttributeRule& rule : schema->attributes) {
    if (function && rule.has_default)
      *function->add_attribute_proto() = standard.attributes().at(rule.fallback.name).default_value;
  }
  return function;
}

void bind_attributes(onnx::NodeProto& inner, const onnx::NodeProto& caller, const onnx::FunctionProto& function) {
  for (onnx::AttributeProto& attribute : *inner.mutable_attribute()) {
    if (attribute.ref_attr_name().empty()) continue;
    const onnx::AttributeProto* given = find_named(caller.attribute(), attribute.ref_attr_name());
    if (!given) given = find_named(function.attribute_proto(), attribute.ref_attr_name());
    if (!given) continue;
    const std::string name = attribute.name();
    (attribute = *given).set_name(name);
  }
  erase_where(*inner.mutable_attribute(), [](const auto& attribute) { return !attribute.ref_attr_name().empty(); });
}

void inline_function(Draft& draft, const onnx::NodeProto& caller, const onnx::FunctionProto& function, Nodes& nodes) {
  onnx::GraphProto body;
  *body.mutable_node() = function.node();
  for_each_graph(body, [&](onnx::GraphProto& graph) {
    for (onnx::NodeProto& inner : *graph.mutable_node()) bind_attributes(inner, caller, function);
  });
  // Every name first becomes a fresh one, so that none is mistaken for one of the caller's.
  const Names defined = names_defined_in(body);
  std::set<std::string> locals(defined.begin(), defined.end());
  locals.insert(function.input().begin(), function.input().end());
  std::map<std::string, std::string> fresh;
  for (const std::string& name : locals)
    rename_tensor(body, name, fresh[name] = draft.fresh_name(formatted("{}_{}", display_name(caller), name)));
  for (int i = 0; i < function.input_size(); ++i)
    reroute(body, fresh[function.input(i)], i < caller.input_size() ? caller.input(i) : "");
  for (int i = 0; i < std::min(function.output_size(), caller.output_size()); ++i) {
    if (!caller.output(i).empty()) rename_tensor(body, fresh[function.output(i)], caller.output(i));
  }
  for (onnx::NodeProto& inner : *body.mutable_node()) {
    inner.set_name(draft.fresh_name(formatted("{}_{}", display_name(caller), inner.op_type())));
    nodes.Add(std::move(inner));
  }
  for (const onnx::OperatorSetIdProto& needed : function.opset_import()) {
    const auto& known = draft.proto().opset_import();
    const bool is_known = std::ranges::count(known, needed.domain(), &onnx::OperatorSetIdProto::domain) > 0;
    if (!is_known && !is_standard(needed.domain())) *draft.proto().add_opset_import() = needed;
  }
}

// Windows of at most `largest` whose product is `size`. Empty where it has a larger prime factor.
Ints windows_for(int64_t size, int64_t largest) {
  Ints windows;
  do {
    int64_t window = std::min(size, largest);
    while (size % window != 0) --window;
    if (window == 1 && size > 1) return {};
    windows.push_back(window);
    size /= window;
  } while (size > 1);
  return windows;
}

bool is_mean_of_image(const onnx::NodeProto& node, const Imported& analysis) {
  if (!is(node, "ReduceMean") || integer_of(node, "keepdims", 1) == 0) return false;
  const onnx::AttributeProto* listed = find_named(node.attribute(), "axes");
  const Tensor* given = node.input_size() > 1 ? value_of(analysis, node.input(1)) : nullptr;
  std::set<int64_t> axes;
  for (const int64_t axis : given    ? given->to_ints()
                            : listed ? Ints(listed->ints().begin(), listed->ints().end())
                                     : Ints())
    axes.insert((axis + 4) % 4);
  return axes == std::set<int64_t>{2, 3};
}

bool pool(Replacement out, const onnx::NodeProto& node, const Type& type, int64_t largest) {
  if (type.rank() != 4 || !type.dim(2).is_constant() || !type.dim(3).is_constant() || type.dim(2) == 0 ||
      type.dim(3) == 0)
    return false;
  Ints heights = windows_for(type.dim(2).value(), largest);
  Ints widths = windows_for(type.dim(3).value(), largest);
  if (heights.empty() || widths.empty()) return false;
  heights.resize(std::max(heights.size(), widths.size()), 1);
  widths.resize(heights.size(), 1);
  std::string tensor = node.input(0);
  for (size_t step = 0; step < heights.size(); ++step) {
    tensor = out.emit(is(node, "GlobalMaxPool") ? "MaxPool" : "AveragePool", {tensor});
    for (const char* name : {"kernel_shape", "strides"}) set_integers(out.last(), name, {heights[step], widths[step]});
  }
  out.finish();
  return true;
}

// Returns how many of each operator `replace` took.
std::map<std::string, int> replace_nodes(
    Draft& draft, const std::function<bool(const onnx::NodeProto&, const Imported&, Nodes&)>& replace) {
  const Imported analysis = draft.analyse();
  std::map<std::string, int> counts;
  Nodes nodes;
  for (const onnx::NodeProto& node : draft.graph().node()) {
    if (node.input_size() > 0 && node.output_size() > 0 && replace(node, analysis, nodes)) {
      ++counts[node.op_type()];
    } else {
      *nodes.Add() = node;
    }
  }
  draft.graph().mutable_node()->Swap(&nodes);
  if (!counts.empty()) remove_unused(draft.graph());
  return counts;
}

}  // namespace

int expand_nodes(Draft& draft, const std::set<std::string>& names) {
  const auto expand = [&](const onnx::NodeProto& node, const Imported& analysis, Nodes& nodes) {
    if (!names.contains(display_name(node))) return false;
    const Type* type = type_of(analysis, node.input(0));
    if (is(node, "LayerNormalization") && type && expand_layer_norm({draft, node, nodes}, node, *type)) return true;
    const std::optional<onnx::FunctionProto> function = definition_of(node, draft, analysis);
    if (function) inline_function(draft, node, *function, nodes);
    return function.has_value();
  };
  int total = 0;
  for (const auto& [op, count] : replace_nodes(draft, expand)) {
    draft.changes.push_back(formatted("expanded {} into simpler operators", counted(count, op + " node")));
    total += count;
  }
  return total;
}

void pool_in_windows(Draft& draft, int64_t largest_window) {
  const auto replace = [&](const onnx::NodeProto& node, const Imported& analysis, Nodes& nodes) {
    const bool is_global =
        is(node, "GlobalAveragePool") || is(node, "GlobalMaxPool") || is_mean_of_image(node, analysis);
    const Type* type = type_of(analysis, node.input(0));
    return is_global && type && pool({draft, node, nodes}, node, *type, largest_window);
  };
  for (const auto& [op, count] : replace_nodes(draft, replace)) {
    draft.changes.push_back(formatted("replaced {} by pooling in windows", counted(count, op + " node")));
  }
}

}  // namespace cutaway::edit
