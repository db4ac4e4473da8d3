#include <algorithm>
#include <map>

#include "analysis/profiling/onnxruntime.h"
#include "base/codes.h"
#include "onnx/source.h"
#include "report/loose_json.h"
#include "report/scan.h"
#include "report/work.h"
#include "tensorrt/files/join.h"
#include "tensorrt/files/layers.h"

namespace cutaway {
namespace {

using namespace report;

constexpr Text kSuffix = "_kernel_time";

// [{"float": [1, 3]}, ...]
std::vector<Port> ports_in(const Json& list) {
  std::vector<Port> ports;
  for (const Json& item : list.items()) {
    for (const auto& [type, sizes] : item.members()) {
      Port& port = ports.emplace_back(Port{.shape = Names()});
      tensorrt::read_format(type == "float16" ? "half" : type, port);
      for (const Json& size : sizes.items()) port.shape->push_back(size.string().value_or(size.dump()));
    }
  }
  return ports;
}

std::string types_of(const std::vector<Port>& ports) {
  Names types;
  for (const Port& port : ports) types.push_back(port.type());
  return joined(types, " ");
}

// Weights that the runtime has packed are not listed, so a product's depth is taken from its first operand.
std::optional<double> flops_of(const Layer& layer) {
  if (layer.inputs.empty() || layer.outputs.empty()) return std::nullopt;
  const double results = elements_of(layer.outputs[0]).value_or(0);
  const Ints first = layer.inputs[0].sizes().value_or(Ints());
  if ((layer.type.ends_with("MatMul") || layer.type.ends_with("Gemm")) && !first.empty())
    return 2 * results * static_cast<double>(first.back());
  const Ints filter = layer.inputs.size() > 1 ? layer.inputs[1].sizes().value_or(Ints()) : Ints();
  if (!layer.type.ends_with("Conv") || filter.size() < 3 || filter[0] == 0) return std::nullopt;
  return 2 * results * *elements_of(layer.inputs[1]) / static_cast<double>(filter[0]);
}

// Its tensors have no names, so they are no use as edges.
Layer layer_of(const std::string& name, const Json& details) {
  const std::string provider = details["provider"].string().value_or("");
  Layer layer{.name = name,
              .type = details["op_name"].string().value_or(""),
              .inputs = ports_in(details["input_type_shape"]),
              .outputs = ports_in(details["output_type_shape"]),
              .device = std::string(before(provider, "ExecutionProvider"))};
  layer.precision = precision_of(layer);
  // These read a part of their input, or none of it.
  const std::array<Text, 7> partial{"Gather", "Slice", "Shape", "Reshape", "Flatten", "Squeeze", "Unsqueeze"};
  if (std::ranges::count(partial, layer.type) == 0) layer.bytes = traffic_of(layer);
  layer.flops = flops_of(layer);
  layer.properties = {{"reads", types_of(std::exchange(layer.inputs, {}))},
                      {"writes", types_of(std::exchange(layer.outputs, {}))}};
  return layer;
}

double milliseconds_of(const Json& event) {
  if (const std::optional<double> microseconds = loose_number(event["dur"])) return *microseconds / 1e3;
  throw Error(codes::damaged_file, "the `dur` of the event {} in ONNX Runtime's profile is {}, not a number",
              event["name"].dump(), event["dur"].dump())
      .help("give the file as ONNX Runtime wrote it");
}

// The optimiser names what it makes after a node or a tensor, with something added: `T_nchwc`, `N/MatMulAddFusion`.
std::optional<std::string> node_behind(Text name, const std::map<std::string, std::string, std::less<>>& nodes) {
  skip(name, "fused ");
  for (size_t end = name.size(); end != Text::npos && end > 0; end = name.find_last_of("_/", end - 1)) {
    const auto found = nodes.find(name.substr(0, end));
    if (found != nodes.end()) return found->second;
  }
  return std::nullopt;
}

void attribute(Report& report, const Model& model) {
  std::map<std::string, std::string, std::less<>> nodes;
  for (const OnnxNode& node : model.source().syntax.graph.nodes) {
    nodes[node.name.empty() ? formatted("{}_{}", node.op_type, node.index) : node.name] = node.display_name();
    for (const std::string& output : node.outputs) nodes.try_emplace(output, node.display_name());
  }
  for (Layer& layer : report.layers) {
    if (const std::optional<std::string> node = node_behind(layer.name, nodes)) layer.onnx_nodes = {*node};
  }
  tensorrt::connect_by_model(report, model, /*names_one_node=*/true);
}

}  // namespace

std::optional<Report> read_onnxruntime_profile(const Json& json, const std::optional<Model>& model) {
  if (json.items().empty() || !json.items()[0]["cat"].string() || !json.items()[0]["ph"].string()) return std::nullopt;
  std::vector<double> runs;
  double warm_from = 0;
  for (const Json& event : json.items()) {
    if (event["name"].string() != "model_run") continue;
    runs.push_back(milliseconds_of(event));
    if (runs.size() == 2) warm_from = loose_number(event["ts"]).value_or(0);
  }
  if (runs.size() > 1) runs.erase(runs.begin());  // The first allocates, and is far slower.

  Report report{.kind = "onnxruntime-profile", .runtime = "onnxruntime", .timed_by = "ONNX Runtime's profiler"};
  std::map<std::string, size_t> positions;
  std::vector<std::vector<double>> times;
  for (const Json& event : json.items()) {
    std::string name = event["name"].string().value_or("");
    if (event["cat"].string() != "Node" || !name.ends_with(kSuffix) ||
        loose_number(event["ts"]).value_or(0) < warm_from)
      continue;
    name.resize(name.size() - kSuffix.size());
    const auto [entry, is_new] = positions.try_emplace(name, report.layers.size());
    if (is_new) report.layers.push_back(layer_of(name, event["args"]));
    times.resize(report.layers.size());
    times[entry->second].push_back(milliseconds_of(event));
  }
  if (report.layers.empty() && runs.empty()) return std::nullopt;

  // A node in a loop runs several times in each run.
  const auto count = static_cast<double>(std::max<size_t>(runs.size(), 1));
  for (size_t i = 0; i < times.size(); ++i)
    report.layers[i].ms = *statistics_of(times[i]).median * static_cast<double>(times[i].size()) / count;
  report.set_samples(runs);
  report.profile_iterations = runs.size();
  if (model) {
    attribute(report, *model);
  } else {
    for (Layer& layer : report.layers) layer.onnx_nodes = {layer.name};
  }
  return report;
}

}  // namespace cutaway
