#include "cli/common_options.h"
#include "cli/summary.h"
#include "onnx/model.h"

namespace cutaway::cli {
namespace {

Result inspect_model(const Model& model) {
  const ModelFacts facts = model.facts();
  Result result{.json = Json::object({{"kind", "onnx"}, {"producer", facts.producer}, {"layers", nullptr}})};
  std::vector<TableRow> rows = {{"producer", facts.producer}};
  for (const auto& [domain, version] : facts.opsets) rows.push_back({"opset", formatted("{} {}", domain, version)});
  for (const auto& [heading, tensors] : {std::pair{"input", facts.inputs}, {"output", facts.outputs}}) {
    Json list = Json::array();
    for (const TensorFacts& tensor : tensors) {
      rows.push_back({heading, formatted("{}  {}", tensor.name, tensor.type)});
      list.push_back(Json::object({{"name", tensor.name}, {"type", tensor.type}}));
    }
    result.json.set(formatted("{}s", heading), list);
  }
  rows.push_back(
      {"weights", formatted("{}, {}", counted(facts.parameters, "parameter"), readable_bytes(facts.weight_bytes))});
  std::vector<TableRow> operators;
  for (const auto& [name, count] : facts.operators) operators.push_back({formatted("{}", count), name});
  result.text = render_table(rows) + "\n" + render_table(operators, "r");
  return result;
}

Result inspect(const Arguments& arguments) {
  const std::string path = arguments.text("FILE");
  if (!Engine::is_engine_file(read_file(path).view())) return inspect_model(Model::load(path));
  const Engine engine = open_engine(path, read_engine_options(arguments));
  const std::vector<LayerInfo> layers = engine.describe().layers;
  Summary summary(engine);
  summary.add_tensors("input", engine.inputs());
  summary.add_tensors("output", engine.outputs());
  summary.result.json.set("kind", "engine").set("layers", Json::array(layers, layer_json));
  return std::move(summary).finish(layer_table(layers));
}

}  // namespace

Command inspect_command() {
  const Options own = {{.name = "FILE", .help = "an ONNX model or an engine", .required = true}};
  return {"inspect", "describe a model or an engine", own + engine_options(), inspect};
}

}  // namespace cutaway::cli
