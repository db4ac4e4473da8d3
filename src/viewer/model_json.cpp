#include "viewer/model_json.h"

#include <onnx/defs/schema.h>

#include <set>

#include "onnx/edit/text.h"
#include "onnx/modules.h"
#include "onnx/schema.h"

namespace cutaway::viewer {
namespace {

using Kind = OnnxAttribute::Kind;

std::string_view kind_name(Kind kind) {
  constexpr std::pair<Kind, std::string_view> kNames[] = {
      {Kind::integer, "int"},  {Kind::real, "float"},    {Kind::text, "string"},   {Kind::integers, "ints"},
      {Kind::reals, "floats"}, {Kind::texts, "strings"}, {Kind::tensor, "tensor"}, {Kind::graph, "graph"}};
  const auto* found = std::ranges::find(kNames, kind, &std::pair<Kind, std::string_view>::first);
  return found == std::end(kNames) ? "other" : found->second;
}

using Modules = std::map<std::string, std::string>;

// "/layer1/layer1.0/layer1.0.conv1" gives layer1, layer1.0 and conv1.
std::vector<std::string> scope_of(const std::string& module) {
  const std::vector<std::string> paths = edit::split_list(module, "/");
  std::vector<std::string> scope;
  for (size_t i = 0; i < paths.size(); ++i) {
    std::string part =
        i > 0 && paths[i].starts_with(paths[i - 1] + ".") ? paths[i].substr(paths[i - 1].size() + 1) : paths[i];
    const bool is_number = part.find_first_not_of("0123456789") == std::string::npos;
    scope.push_back(is_number && i > 0 ? formatted("{}.{}", scope.back(), part) : part);
  }
  return scope;
}

Json port_json(const OnnxValue& value) {
  const bool is_declared = value.type.kind != OnnxType::Kind::missing;
  return Json::object({{"name", value.name}, {"type", is_declared ? Json(to_string(value.type)) : Json()}});
}

Json graph_json(const OnnxGraph& graph, const onnx::GraphProto& proto, const ModelSource& source,
                const Modules& modules);

Json node_json(const OnnxNode& node, const onnx::NodeProto& proto, const ModelSource& source, const Modules& modules) {
  Json json = Json::object({{"name", node.display_name()}, {"op", node.op_type}});
  json.set("inputs", node.inputs).set("outputs", node.outputs);
  if (!node.domain.empty()) json.set("domain", node.domain);
  if (!node.location.empty()) json.set("source", node.location);
  if (!proto.doc_string().empty()) json.set("doc", proto.doc_string());
  if (const auto module = modules.find(node.display_name()); module != modules.end()) {
    json.set("scope", scope_of(module->second));
  }
  if (node.attributes.empty()) return json;
  json.set("attributes", Json::array(node.attributes, [&](const OnnxAttribute& attribute) {
             Json entry = Json::object({{"name", attribute.name},
                                        {"type", kind_name(attribute.kind)},
                                        {"text", edit::attribute_text(attribute, source)}});
             if (attribute.graph) entry.set("graph", graph_json(*attribute.graph, attribute.proto->g(), source, {}));
             return entry;
           }));
  return json;
}

Json graph_json(const OnnxGraph& graph, const onnx::GraphProto& proto, const ModelSource& source,
                const Modules& modules) {
  Json json = Json::object(
      {{"inputs", Json::array(graph.inputs, port_json)}, {"outputs", Json::array(graph.outputs, port_json)}});
  json.set("nodes", Json::array(graph.nodes, [&](const OnnxNode& node) {
             return node_json(node, proto.node(node.index), source, modules);
           }));
  json.set("weights", Json::array(graph.initializers, [&](const StoredTensor& weight) {
             Json entry = Json::object({{"name", weight.name}, {"type", edit::type_text(weight)}});
             if (const std::vector<std::string> values = edit::element_texts(weight, source); !values.empty())
               entry.set("values", values);
             return entry;
           }));
  return json;
}

Json properties_json(const onnx::ModelProto& proto, const ModelFacts& facts) {
  std::vector<std::string> opsets;
  for (const auto& [domain, version] : facts.opsets) opsets.push_back(formatted("{} {}", domain, version));
  std::vector<std::vector<std::string>> rows = {
      {"opsets", joined(opsets, ", ")},
      {"IR version", std::to_string(facts.ir_version)},
      {"producer", facts.producer},
      {"functions", proto.functions().empty() ? "" : std::to_string(proto.functions_size())},
      {"description", proto.doc_string()},
  };
  for (const auto& entry : proto.metadata_props()) rows.push_back({entry.key(), entry.value()});
  return rows;
}

int64_t opset_of(const Model& model) {
  const Opsets& opsets = model.source().syntax.opsets;
  return opsets.contains("") ? opsets.at("") : 0;
}

Json parameter_json(const onnx::OpSchema::FormalParameter& parameter) {
  constexpr std::string_view kOptions[] = {"single", "optional", "variadic"};
  return Json::object({{"name", parameter.GetName()},
                       {"doc", parameter.GetDescription()},
                       {"option", kOptions[parameter.GetOption()]}});
}

Json operator_json(const Schema& schema, const ModelSource& source) {
  const onnx::OpSchema& original = *schema.original;
  const auto attribute_json = [&](const AttributeRule& rule) {
    return Json::object({{"name", rule.fallback.name},
                         {"type", kind_name(rule.fallback.kind)},
                         {"doc", original.attributes().at(rule.fallback.name).description},
                         {"required", rule.is_required},
                         {"default", rule.has_default ? Json(edit::attribute_text(rule.fallback, source)) : Json()}});
  };
  return Json::object({{"name", schema.name},
                       {"domain", schema.domain},
                       {"since", schema.since},
                       {"doc", original.doc() ? original.doc() : ""},
                       {"inputs", Json::array(original.inputs(), parameter_json)},
                       {"outputs", Json::array(original.outputs(), parameter_json)},
                       {"attributes", Json::array(schema.attributes, attribute_json)}});
}

}  // namespace

Json model_json(const Model& model, const Imported& analysis) {
  const ModelSource& source = model.source();
  const ModelFacts facts = model.facts();
  Json json = Json::object({{"opset", opset_of(model)},
                            {"parameters", facts.parameters},
                            {"weight_bytes", facts.weight_bytes},
                            {"properties", properties_json(*source.skeleton, facts)}});
  json.set("graph", graph_json(source.syntax.graph, source.skeleton->graph(), source, module_paths(model)));
  json.set("types", Json::array(analysis.types,
                                [](const auto& entry) { return std::vector{entry.first, to_string(entry.second)}; }));
  return json;
}

Json operators_json(const Model& model, Operators which) {
  const OnnxModel& syntax = model.source().syntax;
  std::set<std::string> used;
  for (const OnnxGraph* graph : graphs_within(syntax.graph)) {
    for (const OnnxNode& node : graph->nodes) used.insert(node.op_type);
  }
  Json list = Json::array();
  for (const Schema* newest : newest_schemas()) {
    const auto opset = syntax.opsets.find(newest->domain);
    const Schema* schema =
        opset == syntax.opsets.end() ? nullptr : find_schema(newest->domain, newest->name, opset->second);
    if (schema && (used.contains(schema->name) || (which == Operators::all && !schema->is_deprecated))) {
      list.push_back(operator_json(*schema, model.source()));
    }
  }
  return list;
}

}  // namespace cutaway::viewer
