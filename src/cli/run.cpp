#include <algorithm>

#include "analysis/outputs.h"
#include "base/codes.h"
#include "cli/common_options.h"
#include "cli/summary.h"
#include "io/labels.h"

namespace cutaway::cli {
namespace {

constexpr int64_t kMostValuesShown = 10;
constexpr int64_t kMostValuesInJson = 1024;

Json values_json(const Tensor& tensor) {
  if (tensor.count() > kMostValuesInJson) return {};
  return is_float(tensor.dtype()) || tensor.dtype() == DType::u64 ? Json(tensor.to_reals()) : Json(tensor.to_ints());
}

std::string values_text(const Tensor& tensor, const ValueRange& range) {
  if (tensor.count() > kMostValuesShown) {
    return formatted("from {:.6g} to {:.6g}, mean {:.6g}{}", range.min, range.max, range.mean,
                     range.not_finite > 0 ? formatted(", {} not finite", range.not_finite) : "");
  }
  std::vector<std::string> values;
  for (int64_t position = 0; position < tensor.count(); ++position) {
    const Scalar value = tensor.get(position);
    const bool is_exact = !is_float(tensor.dtype()) && tensor.dtype() != DType::u64;
    values.push_back(is_exact ? formatted("{}", value.integer()) : formatted("{:.6g}", value.real()));
  }
  return "[" + joined(values, ", ") + "]";
}

void add_outputs(Summary& summary, const Engine& engine, const std::vector<Tensor>& outputs) {
  Json list = Json::array();
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor& tensor = outputs[index];
    const TensorInfo output{engine.outputs()[index].name, {tensor.dtype(), to_shape(tensor.shape())}};
    const ValueRange range = range_of(tensor);
    summary.rows.push_back({"output", formatted("{}  {}  {}", output.name, output.type, values_text(tensor, range))});
    list.push_back(tensor_json(output)
                       .set("min", range.min)
                       .set("max", range.max)
                       .set("mean", range.mean)
                       .set("not_finite", range.not_finite)
                       .set("values", values_json(tensor)));
  }
  summary.result.json.set("outputs", list);
}

// Returns the table.
std::string add_top_classes(Summary& summary, const Tensor& scores, const std::vector<std::string>& labels,
                            int64_t count) {
  const auto ranking = top_classes(scores, count);
  std::vector<TableRow> rows = {
      {ranking.size() > 1 ? "row" : "", "probability", "class", labels.empty() ? "" : "label"}};
  Json top = Json::array();
  for (size_t row = 0; row < ranking.size(); ++row) {
    Json classes = Json::array();
    for (const auto& [index, score, probability] : ranking[row]) {
      const Json label = labels.empty() ? Json() : Json(labels[index]);
      classes.push_back(
          Json::object({{"index", index}, {"label", label}, {"score", score}, {"probability", probability}}));
      rows.push_back({ranking.size() > 1 ? formatted("{}", row) : "", formatted("{:.2f}%", 100 * probability),
                      formatted("{}", index), label.string().value_or("")});
    }
    top.push_back(classes);
  }
  summary.result.json.set("top", top);
  return render_table(rows, "rrr");
}

Result run(const Arguments& arguments) {
  const int64_t top = arguments.integer("--top", arguments.has("--labels") ? 5 : 0, 1);
  const std::string labels_path = arguments.text("--labels");
  const Bytes labels_file = arguments.has("--labels") ? read_file(labels_path) : Bytes();
  // Tuning would take far longer than the one run that it could speed up.
  const Workload workload = open_workload(arguments.text("FILE"), read_engine_options(arguments, {.tuning_seconds = 0}),
                                          read_input_options(arguments), MissingInputs::refuse);
  require_precision(arguments, workload.engine);
  const std::vector<Tensor> outputs = workload.engine.run(workload.inputs);

  Summary summary(workload);
  add_outputs(summary, workload.engine, outputs);
  if (arguments.has("--outputs")) {
    const std::vector<std::string> paths = write_outputs(arguments.text("--outputs"), outputs);
    summary.rows.push_back({"saved", joined(paths, ", ")});
    summary.result.json.set("files", paths);
  }
  if (top == 0 || outputs.empty()) return std::move(summary).finish();
  std::vector<std::string> labels;
  if (arguments.has("--labels")) labels = parse_labels(labels_file, labels_path, class_count(outputs.front()));
  const std::string table = add_top_classes(summary, outputs.front(), labels, top);
  return std::move(summary).finish(table);
}

}  // namespace

Command run_command() {
  const Options own = {
      {.name = "FILE", .help = "an ONNX model or an engine", .required = true},
      {"--outputs", "DIR", "write output_0.npy, output_1.npy, ... there"},
      {"--labels", "FILE", "the names of the classes that the first output scores"},
      {"--top", "N", "list the N best classes (default: 5 with --labels)"},
  };
  return {"run", "run once, on files or on random inputs", own + input_options() + engine_options(), run};
}

}  // namespace cutaway::cli
