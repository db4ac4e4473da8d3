#include <algorithm>
#include <set>

#include "base/codes.h"
#include "ir/size_name.h"
#include "onnx/import.h"
#include "onnx/modules.h"
#include "onnx/source.h"
#include "tensorrt/files/attribution.h"
#include "tensorrt/files/join.h"

namespace cutaway::tensorrt {
namespace {

using namespace report;

void add_once(std::vector<Port>& ports, const Port& port) {
  if (std::ranges::count(ports, port.name, &Port::name) == 0) ports.push_back(port);
}

// Gives names-only layers the model's tensors as their edges. Those have the model's shapes, but no element type, since
// TensorRT chose its own.
class Wiring {
 public:
  Wiring(Report& report, const Model& model, const Attribution& attribution)
      : report_(report),
        graph_(model.source().syntax.graph),
        attribution_(attribution),
        types_(import_model(model, {.purpose = Purpose::check, .keep_types = true}).types) {}

  void wire() {
    report_.inputs.clear();
    report_.outputs.clear();
    for (const OnnxValue& input : graph_.inputs) {
      if (attribution_.carries_data(input.name)) report_.inputs.push_back(port(input.name, true));
    }
    for (size_t layer = 0; layer < report_.layers.size(); ++layer) read_inputs(layer);
    for (const OnnxValue& output : graph_.outputs) {
      report_.outputs.push_back(port(output.name, true));
      const Names found = sources_of(output.name);
      if (!found.empty()) write(found.front(), output.name);
    }
    for (size_t layer = 0; layer < report_.layers.size(); ++layer) {
      if (report_.layers[layer].inputs.empty()) splice(layer);
      report_.layers[layer].inferred = true;
    }
  }

 private:
  Port port(const std::string& tensor, bool is_typed = false) const {
    Port result{tensor};
    const auto type = types_.find(tensor);
    if (type == types_.end()) return result;
    if (is_typed) result.dtype = type->second.dtype;
    result.shape.emplace();
    for (const Size& size : type->second.shape) result.shape->push_back(size_name(size));
    return result;
  }

  int writer_of(const std::string& tensor) const {
    const int producer = attribution_.producer_of(tensor);
    return producer < 0 ? -1 : attribution_.owner_of(producer);
  }

  // Looks back through the nodes that are in no layer.
  Names sources_of(const std::string& tensor) const {
    Names found;
    std::set<std::string> seen;
    for (Names pending{tensor}; !pending.empty();) {
      const std::string next = pending.back();
      pending.pop_back();
      if (!attribution_.carries_data(next) || !seen.insert(next).second) continue;
      const int producer = attribution_.producer_of(next);
      if (producer < 0 || writer_of(next) >= 0) {
        found.push_back(next);
      } else {
        pending.insert(pending.end(), graph_.nodes[producer].inputs.rbegin(), graph_.nodes[producer].inputs.rend());
      }
    }
    return found;
  }

  void write(const std::string& tensor, const std::string& as) {
    if (writer_of(tensor) >= 0) add_once(report_.layers[writer_of(tensor)].outputs, port(as));
  }

  void read_inputs(size_t layer) {
    for (const int node : attribution_.nodes_of(layer)) {
      if (attribution_.owner_of(node) != static_cast<int>(layer)) continue;
      for (const std::string& input : graph_.nodes[node].inputs) {
        for (const std::string& source : sources_of(input)) {
          if (writer_of(source) == static_cast<int>(layer)) continue;
          add_once(report_.layers[layer].inputs, port(source));
          write(source, source);
        }
      }
    }
  }

  // The layer that a reformat prepares an input for.
  Layer* served_by(size_t layer, const DecodedName& name) {
    const auto is_served = [&](const Layer& other) {
      return !name.serves.empty() && other.name.starts_with(name.serves) && !other.inputs.empty();
    };
    const auto found =
        std::find_if(report_.layers.begin() + static_cast<int64_t>(layer) + 1, report_.layers.end(), is_served);
    return found == report_.layers.end() ? nullptr : &*found;
  }

  // A layer with no node of its own passes a tensor on: that of the layer it serves, or else the latest one.
  void splice(size_t index) {
    Layer& layer = report_.layers[index];
    const DecodedName name = decode_name(layer.name);
    if (Layer* served = served_by(index, name)) {
      Port& input = served->inputs[std::min<size_t>(name.served_input, served->inputs.size() - 1)];
      layer.inputs = {input};
      input.name = formatted("{} (after layer {})", input.name, index);
      layer.outputs = {input};
      return;
    }
    Layer* previous = index == 0 ? nullptr : &report_.layers[index - 1];
    if (previous != nullptr && !previous->outputs.empty()) {
      layer.outputs = {previous->outputs.front()};
      previous->outputs.front().name = formatted("{} (before layer {})", layer.outputs[0].name, index);
      layer.inputs = {previous->outputs.front()};
    } else if (!report_.inputs.empty()) {
      const std::string input = report_.inputs.front().name;
      layer.inputs = {port(input)};
      layer.outputs = layer.inputs;
      layer.outputs[0].name = formatted("{} (after layer {})", input, index);
      for (size_t later = index + 1; later < report_.layers.size(); ++later) {
        for (Port& read : report_.layers[later].inputs) {
          if (read.name == input) read.name = layer.outputs[0].name;
        }
      }
    }
  }

  Report& report_;
  const OnnxGraph& graph_;
  const Attribution& attribution_;
  std::unordered_map<std::string, Type> types_;
};

}  // namespace

void connect_by_model(Report& report, const Model& model, bool names_one_node) {
  report.model = model.name();
  if (report.layers.empty()) return;
  report.node_modules = module_paths(model);
  const OnnxGraph& graph = model.source().syntax.graph;
  const Attribution attribution(graph, report.layers, names_one_node);
  bool has_match = false;
  for (size_t index = 0; index < report.layers.size(); ++index) has_match |= !attribution.nodes_of(index).empty();
  if (!has_match) {
    report.add_finding(Severity::warning,
                       Error(codes::partial_report, "no layer is named after a node of `{}`", model.name())
                           .help("give the very model that the engine was built from"));
    return;
  }

  for (size_t index = 0; index < report.layers.size(); ++index) {
    Layer& layer = report.layers[index];
    if (names_one_node) layer.onnx_nodes.clear();
    if (!layer.onnx_nodes.empty()) continue;
    Names op_types;
    for (const int node : attribution.nodes_of(index)) {
      layer.onnx_nodes.push_back(graph.nodes[node].display_name());
      if (attribution.carries_data(node)) op_types.push_back(graph.nodes[node].op_type);
    }
    if (layer.type.empty() && decode_name(layer.name).type.empty()) layer.type = joined(op_types, "+");
  }
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    if (attribution.owner_of(node) >= 0) continue;
    report.fates.push_back({graph.nodes[node].display_name(),
                            attribution.carries_data(node) ? "named by no layer: removed, or merged into a neighbour"
                                                           : "a constant or a size"});
  }
  if (std::ranges::all_of(report.layers, [](const Layer& layer) { return layer.outputs.empty(); })) {
    Wiring(report, model, attribution).wire();
  }
}

}  // namespace cutaway::tensorrt
