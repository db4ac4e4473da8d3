#include "onnx/edit/functions.h"

#include <onnx/defs/function.h>
#include <onnx/defs/schema.h>

#include <map>
#include <set>

#include "onnx/schema.h"

namespace cutaway::edit {
namespace {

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

}  // namespace

bool append_definition(Draft& draft, const onnx::NodeProto& node, const Imported& analysis, Nodes& nodes) {
  const std::optional<onnx::FunctionProto> function = definition_of(node, draft, analysis);
  if (function) inline_function(draft, node, *function, nodes);
  return function.has_value();
}

}  // namespace cutaway::edit
