#include "cli/summary.h"

#include <algorithm>
#include <set>

#include "ir/size_name.h"

namespace cutaway::cli {
namespace {

std::string name_of(const LayerInfo& layer) { return layer.nodes.empty() ? layer.title : layer.nodes.front().name; }

}  // namespace

Json tensor_json(const TensorInfo& tensor) {
  const auto size_json = [](const Size& size) {
    return size.is_constant() ? Json(size.value()) : Json(size_name(size));
  };
  return Json::object({{"name", tensor.name},
                       {"dtype", long_name(tensor.type.dtype)},
                       {"shape", Json::array(tensor.type.shape, size_json)}});
}

Json layer_json(const LayerInfo& layer) {
  return Json::object({{"name", name_of(layer)},
                       {"type", layer.title},
                       {"onnx_nodes", Json::array(layer.nodes, [](const SourceNode& node) { return node.name; })},
                       {"ms", layer.milliseconds},
                       {"tactic", layer.tactic},
                       {"inputs", Json::array(layer.inputs, tensor_json)},
                       {"outputs", Json::array(layer.outputs, tensor_json)}});
}

std::string layer_table(const std::vector<LayerInfo>& layers) {
  const bool is_timed =
      std::ranges::any_of(layers, [](const LayerInfo& layer) { return layer.milliseconds.has_value(); });
  std::vector<TableRow> rows = {{"#", is_timed ? "time" : "", "layer", "output", "tactic", "ONNX nodes"}};
  for (const LayerInfo& layer : layers) {
    rows.push_back(
        {formatted("{}", rows.size() - 1), layer.milliseconds ? readable_milliseconds(*layer.milliseconds) : "",
         layer.title, layer.outputs.empty() ? "" : to_string(layer.outputs.front().type), layer.tactic,
         name_of(layer) + (layer.nodes.size() > 1 ? formatted(" and {} more", layer.nodes.size() - 1) : "")});
  }
  return render_table(rows, "rr");
}

Summary::Summary(const Engine& engine) {
  result.diagnostics = engine.diagnostics();
  result.json = Json::object({{"device", engine.device_name()},
                              {"device_description", engine.device_description()},
                              {"precision", to_string(engine.options().precision)},
                              {"build_s", engine.build_seconds()}});
  const std::string reason = engine.device_reason();
  rows = {{"device", formatted("{} ({}){}", engine.device_name(), engine.device_description(),
                               reason.empty() ? "" : "; auto: " + reason)},
          {"precision", std::string(to_string(engine.options().precision))}};
}

Summary::Summary(const Workload& workload) : Summary(workload.engine) {
  result.diagnostics.insert(result.diagnostics.end(), workload.notes.begin(), workload.notes.end());
  const std::set made_up(workload.made_up.begin(), workload.made_up.end());
  Json inputs = Json::array();
  for (size_t index = 0; index < workload.inputs.size(); ++index) {
    const Tensor& tensor = workload.inputs[index];
    const TensorInfo input{workload.engine.inputs()[index].name, {tensor.dtype(), to_shape(tensor.shape())}};
    const bool is_random = made_up.contains(input.name);
    inputs.push_back(tensor_json(input).set("random", is_random));
    rows.push_back({"input", formatted("{}  {}{}", input.name, input.type, is_random ? "  random" : "")});
  }
  result.json.set("inputs", inputs);
}

void Summary::add_tensors(const std::string& heading, const std::vector<TensorInfo>& tensors) {
  for (const TensorInfo& tensor : tensors) rows.push_back({heading, formatted("{}  {}", tensor.name, tensor.type)});
  result.json.set(heading + "s", Json::array(tensors, tensor_json));
}

Result Summary::finish(const std::string& more_text) && {
  result.text = render_table(rows) + (more_text.empty() ? "" : "\n" + more_text);
  return std::move(result);
}

}  // namespace cutaway::cli
