#include "text_models.h"

#include <onnx/defs/parser.h>

namespace cutaway {

std::string serialised(const std::string& graph, int opset) {
  onnx::ModelProto model;
  const std::string text = formatted(R"(<ir_version: 9, opset_import: ["" : {}, "acme" : 1]> {})", opset, graph);
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model.SerializeAsString();
}

Imported imported(const std::string& graph, const ImportOptions& options, int opset) {
  return import_model(Model::from_bytes(Bytes::copy_of(serialised(graph, opset)), ""), options);
}

std::vector<std::string> headlines(const Diagnostics& diagnostics) {
  std::vector<std::string> lines;
  for (const Diagnostic& each : diagnostics) {
    lines.push_back(
        formatted("{}[{}] at {}: {}", each.severity, each.code.name, each.node ? each.node->name : "", each.message));
  }
  return lines;
}

std::vector<std::string> output_types(const Imported& result) {
  if (!result.graph) return headlines(result.diagnostics);
  std::vector<std::string> types;
  for (const Output& output : result.graph->outputs()) types.push_back(to_string(output.value.type()));
  return types;
}

}  // namespace cutaway
