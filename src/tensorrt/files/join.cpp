#include "tensorrt/files/join.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/codes.h"
#include "onnx/source.h"
#include "report/scan.h"
#include "tensorrt/files/files.h"
#include "tensorrt/files/names.h"

namespace cutaway::tensorrt {
namespace {

using namespace report;

template <class T>
void fill(T& field, const T& other) {
  if constexpr (requires { field.has_value(); }) {
    if (!field) field = other;
  } else if (field.empty()) {
    field = other;
  }
}

void fill_layer(Layer& layer, const Layer& other) {
  for (const auto field : {&Layer::type, &Layer::precision, &Layer::device, &Layer::tactic})
    fill(layer.*field, other.*field);
  for (const auto field : {&Layer::ms, &Layer::flops, &Layer::bytes}) fill(layer.*field, other.*field);
  fill(layer.onnx_nodes, other.onnx_nodes);
  fill(layer.inputs, other.inputs);
  fill(layer.outputs, other.outputs);
  for (const auto& property : other.properties) {
    if (std::ranges::count(layer.properties, property) == 0) layer.properties.push_back(property);
  }
}

void fill_report(Report& report, const Report& other) {
  for (const auto field : {&Report::runtime, &Report::runtime_version, &Report::model, &Report::device,
                           &Report::precision, &Report::status, &Report::timed_by}) {
    fill(report.*field, other.*field);
  }
  for (const auto field : {&Report::inputs, &Report::outputs, &Report::bindings}) fill(report.*field, other.*field);
  for (const auto field :
       {&Report::weight_bytes, &Report::activation_bytes, &Report::iterations, &Report::profile_iterations}) {
    fill(report.*field, other.*field);
  }
  fill(report.build_s, other.build_s);
  fill(report.throughput_qps, other.throughput_qps);
  fill(report.samples, other.samples);
  if (!report.latency.typical()) report.latency = other.latency;
  if (!report.compute.typical()) report.compute = other.compute;
  report.runs.insert(report.runs.end(), other.runs.begin(), other.runs.end());
  report.properties.insert(report.properties.end(), other.properties.begin(), other.properties.end());
  report.diagnostics.insert(report.diagnostics.end(), other.diagnostics.begin(), other.diagnostics.end());
  join_layers(report, other.layers);
}

void read_name(Layer& layer) {
  const DecodedName name = decode_name(layer.name);
  if (layer.type.empty() && !name.type.empty()) {
    layer.type = name.type;
    layer.inferred = true;
  }
  Names words;
  for (const KernelOp& op : name.kernel_ops) words.push_back(op.word);
  if (!words.empty()) layer.properties.emplace_back("computes (inferred)", joined(words, ", "));
  if (!words.empty() && layer.inferred) layer.type = "kgen: " + joined(words, "+");
  if (!layer.onnx_nodes.empty()) return;

  Names parts = name.parts;
  for (const NodeRange& range : name.ranges) {
    for (const Names* end : {&range.first, &range.last}) parts.insert(parts.end(), end->begin(), end->end());
  }
  for (const std::string& part : parts) {
    if (!looks_like_tensor(part) && std::ranges::count(layer.onnx_nodes, part) == 0) layer.onnx_nodes.push_back(part);
  }
}

const Port* find_port(const Report& report, const std::string& name, std::vector<Port> Layer::* side) {
  for (const Layer& layer : report.layers) {
    const auto found = std::ranges::find(layer.*side, name, &Port::name);
    if (found != (layer.*side).end()) return &*found;
  }
  return nullptr;
}

// Bindings have no direction. The layers tell it if they have tensors. Otherwise inputs come first.
void sort_bindings(Report& report) {
  std::erase_if(report.bindings, [](const Port& port) { return contains(port.name, " [profile "); });
  const bool is_known = !report.inputs.empty() || !report.outputs.empty();
  std::vector<Port> unsorted;
  for (const Port& binding : report.bindings) {
    const Port* written = find_port(report, binding.name, &Layer::outputs);
    const Port* read = find_port(report, binding.name, &Layer::inputs);
    const Port& port = written != nullptr ? *written : read != nullptr ? *read : binding;
    const auto complete = [&](std::vector<Port>& ports) {
      const auto found = std::ranges::find(ports, port.name, &Port::name);
      if (found != ports.end() && port.dtype) *found = port;
      return found != ports.end();
    };
    if (complete(report.inputs) || complete(report.outputs)) continue;
    const bool is_guess = written == nullptr && read == nullptr;
    const bool is_last = &binding == &report.bindings.back() && report.bindings.size() > 1;
    if (written != nullptr || (is_guess && !is_known && is_last)) {
      report.outputs.push_back(port);
    } else if (read != nullptr || (!is_known && &binding == &report.bindings.front())) {
      report.inputs.push_back(port);
    } else {
      unsorted.push_back(port);
    }
  }
  report.bindings = unsorted;
}

// Old parsers give only a node's position and type, and perhaps its first output.
void name_node(Diagnostic& diagnostic, const std::optional<Model>& model) {
  if (!diagnostic.node || diagnostic.node->op_type.empty()) return;
  SourceNode& node = *diagnostic.node;
  if (model && node.index < std::ssize(model->source().syntax.graph.nodes)) {
    const OnnxNode& listed = model->source().syntax.graph.nodes[node.index];
    const bool agrees = node.name.empty() || std::ranges::count(listed.outputs, node.name) > 0;
    if (agrees && listed.op_type == node.op_type) node.name = listed.display_name();
  }
  if (!node.name.empty()) return;
  diagnostic.notes.push_back(
      formatted("it is node number {}, of type {}; give the model too for its name", node.index, node.op_type));
  diagnostic.node.reset();
}

int rank_of(const Report& part) {
  if (part.kind == "tensorrt-layers") return 0;
  return part.kind == "tensorrt-log" ? 2 : 1;  // Its tables are rounded, and leave rows out.
}

}  // namespace

void join_layers(Report& report, const std::vector<Layer>& more) {
  if (report.layers.empty()) report.layers = more;
  std::multimap<std::string, size_t> waiting;
  for (size_t index = 0; index < report.layers.size(); ++index) waiting.emplace(report.layers[index].name, index);

  std::multimap<size_t, const Layer*> strangers;  // By the number of the report's layers that go before them.
  size_t place = 0;
  for (const Layer& layer : more) {
    const auto found = waiting.lower_bound(layer.name);
    if (found == waiting.end() || found->first != layer.name) {
      strangers.emplace(place, &layer);
      continue;
    }
    place = found->second + 1;
    fill_layer(report.layers[found->second], layer);
    waiting.erase(found);
  }
  if (strangers.empty()) return;
  report.add_finding(Severity::warning,
                     Error(codes::partial_report, "{} of {} layers are in one list and not in the other, such as `{}`",
                           strangers.size(), more.size(), strangers.begin()->second->name)
                         .note("each build may fuse layers in another way, so these may be of two engines")
                         .help("export the layers and the profile in one run of trtexec"));
  for (auto stranger = strangers.rbegin(); stranger != strangers.rend(); ++stranger) {
    report.layers.insert(report.layers.begin() + static_cast<int64_t>(stranger->first), *stranger->second);
  }
}

Report combine(std::vector<Report> parts, const std::optional<Model>& model) {
  std::ranges::stable_sort(parts, {}, rank_of);
  Report report;
  std::set<std::string> kinds;
  for (const Report& part : parts) {
    fill_report(report, part);
    kinds.insert(part.kind);
  }
  report.kind = kinds.contains("tensorrt-engine") ? "tensorrt-engine" : kinds.size() == 1 ? *kinds.begin() : "tensorrt";
  if (report.runtime.empty()) report.runtime = "tensorrt";

  for (Diagnostic& diagnostic : report.diagnostics) name_node(diagnostic, model);

  const auto has_tensors = [](const Layer& layer) { return !layer.outputs.empty(); };
  if (!report.layers.empty() && std::ranges::none_of(report.layers, has_tensors)) {
    Error finding =
        Error(codes::partial_report, "the layers have only names, so their types, nodes and connections are inferred")
            .help(
                "for shapes, precisions and tactics, build the engine with --profilingVerbosity=detailed, and pass "
                "--exportLayerInfo=FILE");
    if (!model) finding.primary().help.emplace_back("give the ONNX model too, and the connections are rebuilt from it");
    report.add_finding(Severity::note, finding);
  }
  if (model) connect_by_model(report, *model);
  for (Layer& layer : report.layers) {
    const Names nodes = layer.onnx_nodes;
    read_name(layer);
    if (model) layer.onnx_nodes = nodes;
    layer.inferred |= !has_tensors(layer) && !layer.onnx_nodes.empty();
  }
  sort_bindings(report);
  return report;
}

}  // namespace cutaway::tensorrt
