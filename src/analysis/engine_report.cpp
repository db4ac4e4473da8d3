#include "analysis/engine_report.h"

#include <algorithm>
#include <map>

#include "base/render.h"
#include "ir/size_name.h"
#include "onnx/import.h"
#include "onnx/modules.h"
#include "onnx/source.h"
#include "report/work.h"

namespace cutaway {
namespace {

using report::Names;
using report::Port;

Port port_of(const std::string& name, const Type& type) {
  Port port{name, type.dtype, Names(), "LINEAR"};
  for (const Size& size : type.shape) port.shape->push_back(size_name(size));
  return port;
}

std::vector<Port> ports_of(const std::vector<TensorInfo>& tensors, const Names& channels_last = {}) {
  std::vector<Port> ports;
  for (const TensorInfo& tensor : tensors) {
    Port& port = ports.emplace_back(port_of(tensor.name, tensor.type));
    if (tensor.rank_is_open) port.shape.reset();
    if (std::ranges::count(channels_last, tensor.name) > 0) port.layout = "channels last";
  }
  return ports;
}

Names names_of(const std::vector<SourceNode>& nodes) {
  Names names;
  for (const SourceNode& node : nodes) names.push_back(node.name);
  return names;
}

// A layer goes by the node that people know it by: its product, or else its first node that computes.
std::string name_of(const LayerInfo& layer) {
  const auto weight = [](const SourceNode& node) {
    const auto is_among = [&](std::initializer_list<std::string_view> op_types) {
      return std::ranges::count(op_types, node.op_type) > 0;
    };
    if (is_among({"Conv", "ConvTranspose", "Gemm", "MatMul", "Attention"})) return 0;
    if (node.op_type.ends_with("Normalization") || node.op_type.ends_with("Pool") || node.op_type == "Softmax")
      return 1;
    if (is_among({"Reshape", "Transpose", "Cast", "Squeeze", "Unsqueeze", "Flatten", "Identity"})) return 3;
    return is_among({"Constant", "Shape"}) ? 4 : 2;
  };
  return layer.nodes.empty() ? layer.title : std::ranges::min(layer.nodes, {}, weight).name;
}

report::Layer layer_of(const LayerInfo& info, bool with_source) {
  report::Layer layer{.name = name_of(info),
                      .type = info.title,
                      .onnx_nodes = names_of(info.nodes),
                      .inputs = ports_of(info.inputs, info.channels_last),
                      .outputs = ports_of(info.outputs, info.channels_last),
                      .ms = info.milliseconds,
                      .tactic = info.tactic,
                      .source = with_source ? info.source : ""};
  layer.precision = report::precision_of(layer);
  for (const Trial& trial : info.trials) {
    layer.trials.push_back(
        {trial.tactic, trial.microseconds ? std::optional(*trial.microseconds / 1e3) : std::nullopt, trial.remark});
  }
  if (info.step == nullptr) return layer;
  layer.flops = info.flops;
  layer.bytes = info.bytes;
  layer.properties = {{"chosen by", info.chosen_by}, {"kernels", std::to_string(info.kernel_count)}};
  if (info.workspace_bytes > 0) layer.properties.emplace_back("workspace", readable_bytes(info.workspace_bytes));
  return layer;
}

// Of the layers that one node went into, the one with the most work keeps its name.
void make_names_distinct(std::vector<report::Layer>& layers) {
  std::vector<report::Layer*> by_work;
  for (report::Layer& layer : layers) by_work.push_back(&layer);
  std::ranges::stable_sort(by_work, std::greater(),
                           [](const report::Layer* layer) { return layer->flops.value_or(0); });
  std::map<std::string, int> uses;
  for (report::Layer* layer : by_work) {
    if (uses[layer->name]++ == 0) continue;
    layer->name += formatted(" ({})", layer->type);
    if (const int count = ++uses[layer->name]; count > 1) layer->name += formatted(" {}", count);
  }
}

}  // namespace

report::Report report_of(const Engine& engine, const Description& description, bool with_source) {
  report::Report report{.kind = "engine",
                        .runtime = "cutaway",
                        .runtime_version = CUTAWAY_VERSION,
                        .model = engine.model() ? engine.model()->name() : "",
                        .device = formatted("{} ({})", engine.device_name(), engine.device_description()),
                        .precision = std::string(to_string(engine.options().precision)),
                        .inputs = ports_of(description.inputs),
                        .outputs = ports_of(description.outputs),
                        .weight_bytes = description.weight_bytes,
                        .activation_bytes = description.activation_bytes,
                        .diagnostics = engine.diagnostics()};
  for (const Port& input : ports_of(engine.inputs())) {
    if (!input.sizes()) report.properties.emplace_back("also takes", formatted("{}  {}", input.name, input.type()));
  }
  for (const LayerInfo& info : description.layers) report.layers.push_back(layer_of(info, with_source));
  make_names_distinct(report.layers);
  if (engine.model()) report.node_modules = module_paths(*engine.model());
  for (const NodeFate& fate : description.fates) report.fates.push_back({fate.node.name, fate.fate});
  for (const MissedFusion& miss : description.misses)
    report.misses.push_back({miss.rule, names_of(miss.nodes), miss.reason});
  return report;
}

report::Report report_of(const Model& model, const NamedShapes& shapes) {
  const ModelFacts facts = model.facts();
  const Imported imported = import_model(model, {.purpose = Purpose::check, .shapes = shapes, .keep_types = true});
  const auto port = [&](const std::string& name) {
    const auto type = imported.types.find(name);
    return type == imported.types.end() ? Port{name}
                                        : Port{name, type->second.dtype, port_of(name, type->second).shape};
  };
  report::Report report{
      .kind = "onnx", .model = model.name(), .weight_bytes = facts.weight_bytes, .diagnostics = imported.diagnostics};
  for (const TensorFacts& input : facts.inputs) report.inputs.push_back(port(input.name));
  for (const TensorFacts& output : facts.outputs) report.outputs.push_back(port(output.name));

  Names opsets;
  Names operators;
  for (const auto& [domain, version] : facts.opsets) opsets.push_back(formatted("{} {}", domain, version));
  for (const auto& [name, count] : facts.operators) operators.push_back(formatted("{} {}", count, name));
  report.properties = {{"producer", facts.producer},
                       {"opsets", joined(opsets, ", ")},
                       {"parameters", std::to_string(facts.parameters)},
                       {"operators", joined(operators, ", ")}};
  for (const OnnxNode& node : model.source().syntax.graph.nodes) {
    report::Layer& layer =
        report.layers.emplace_back(report::Layer{node.display_name(), node.op_type, {node.display_name()}});
    for (const auto& [names, ports] : {std::pair{&node.inputs, &layer.inputs}, {&node.outputs, &layer.outputs}}) {
      for (const std::string& name : *names) {
        if (!name.empty()) ports->push_back(port(name));
      }
    }
  }
  return report;
}

}  // namespace cutaway
