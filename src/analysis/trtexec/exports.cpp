#include "analysis/trtexec/exports.h"

#include <algorithm>
#include <cstdio>

#include "analysis/engine_report.h"
#include "analysis/trtexec/console.h"
#include "analysis/trtexec/setup.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/json.h"

namespace cutaway::trtexec {
namespace {

using report::Layer;
using report::Port;

std::string format_words(const Port& port) {
  std::string type(type_word(port.dtype.value()));
  std::ranges::transform(type, type.begin(), [](unsigned char c) { return std::toupper(c); });
  if (type.starts_with("INT")) type.replace(1, 2, "nt");
  return formatted(port.layout == "LINEAR" ? "Row major linear {}" : "Channel major {} format", type);
}

// TensorRT lists sizes in the model's order, whatever the layout.
Json tensor_json(const Port& port) {
  Ints sizes;
  for (const std::string& size : port.shape.value_or(report::Names()))
    sizes.push_back(Port{.shape = report::Names{size}}.sizes().value_or(Ints{-1})[0]);
  if (port.layout != "LINEAR") std::rotate(sizes.begin() + 1, sizes.end() - 1, sizes.end());
  return Json::object(
      {{"Name", port.name}, {"Location", "Device"}, {"Dimensions", sizes}, {"Format/Datatype", format_words(port)}});
}

Json layer_json(const Layer& layer) {
  report::Names nodes;
  for (const std::string& node : layer.onnx_nodes) nodes.push_back(formatted("[ONNX Layer: {}]", node));
  return Json::object({{"Name", layer.name},
                       {"LayerType", layer.type},
                       {"Inputs", Json::array(layer.inputs, tensor_json)},
                       {"Outputs", Json::array(layer.outputs, tensor_json)},
                       {"TacticName", layer.tactic},
                       {"StreamId", 0},
                       {"Metadata", joined(nodes, "\x1e")}});
}

// The inspector's one-line form is its JSON without the quotes.
std::string one_line(const Json& json) {
  report::Names parts;
  for (const auto& [key, value] : json.members()) parts.push_back(key + ": " + one_line(value));
  if (!parts.empty()) return joined(parts, ", ");
  if (json.items().empty() || json.items()[0].members().empty()) return json.string().value_or(json.dump());
  for (const Json& item : json.items()) parts.push_back("{ " + one_line(item) + " }");
  return "[ " + joined(parts, ", ") + "]";
}

std::string values_text(const Tensor& tensor, std::string_view separator) {
  std::string text;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (i > 0) text += separator;
    text +=
        is_float(tensor.dtype()) ? formatted("{:g}", tensor.get(i).real()) : std::to_string(tensor.get(i).integer());
  }
  return text;
}

void write_raw(std::string name, std::string_view direction, const Tensor& tensor) {
  // A NUL would end the path early, and so let the model choose the whole of it.
  std::ranges::replace_if(name, [](unsigned char letter) { return letter == '/' || letter < ' '; }, '_');
  constexpr size_t kLongest = 150;
  const std::string stem = name.size() > kLongest ? name.substr(0, kLongest) + digest(name).substr(0, 8) : name;
  const std::string path =
      formatted("{}.{}.{}.{}.raw", stem, direction, joined(tensor.shape(), "."), type_word(tensor.dtype()));
  write_file(path, {{tensor.data<char>(), tensor.bytes()}});
  inform("Writing raw bindings for {} to {}", name, path);
}

}  // namespace

void export_layers(const Flags& flags, const report::Report& report) {
  const std::string verbosity = flags.choice(flags.has("nvtxMode") ? "nvtxMode" : "profilingVerbosity",
                                             {"detailed", "verbose", "layer_names_only", "default", "none"});
  Json layers = Json::array();
  for (const Layer& layer : verbosity == "none" ? std::vector<Layer>() : report.layers) {
    layers.push_back(verbosity == "detailed" || verbosity == "verbose" ? layer_json(layer) : Json(layer.name));
  }
  report::Names bindings;
  for (const std::vector<Port>* ports : {&report.inputs, &report.outputs}) {
    for (const Port& port : *ports) bindings.push_back(port.name);
  }
  if (flags.has("dumpLayerInfo")) {
    inform("Layer Information:\nLayers:");
    for (const Json& layer : layers.items()) std::puts(one_line(layer).c_str());
    std::puts(("\nBindings:\n" + joined(bindings, "\n")).c_str());
  }
  if (flags.has("exportLayerInfo")) {
    write_file(flags.path("exportLayerInfo"),
               {Json::object({{"Layers", std::move(layers)}, {"Bindings", bindings}}).dump(2), "\n"});
  }
}

void export_profile(const Flags& flags, const Engine& engine, Context& context) {
  if (!flags.has("dumpProfile") && !flags.has("exportProfile")) return;
  const auto runs = static_cast<int>(std::clamp(flags.number("iterations", 10), 1.0, 1000.0));
  const report::Report report = report_of(engine, context.profile(runs));
  const double total = report.layers_ms().value_or(0);

  // Only each layer's median is measured, and it stands for the average too.
  std::string table =
      formatted("\n=== Profile ({} iterations ) ===\n   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer\n", runs);
  Json rows = Json::array().push_back(Json::object({{"count", runs}}));
  const auto row = [&](const std::string& name, double ms) {
    return formatted("{:11.2f} {:12.4f} {:12.4f} {:9.1f}   {}\n", ms * runs, ms, ms, total > 0 ? 100 * ms / total : 0,
                     name);
  };
  for (const Layer& layer : report.layers) {
    const double ms = layer.ms.value_or(0);
    if (ms > 0) table += row(layer.name, ms);
    rows.push_back(Json::object({{"name", layer.name},
                                 {"timeMs", ms * runs},
                                 {"averageMs", ms},
                                 {"medianMs", ms},
                                 {"percentage", total > 0 ? 100 * ms / total : 0}}));
  }
  if (flags.has("dumpProfile")) inform("{}{}", table, row("Total", total));
  if (flags.has("exportProfile")) write_file(flags.path("exportProfile"), {rows.dump(2), "\n"});
}

void export_tensors(const Flags& flags, const Engine& engine, Context& context, const std::vector<Tensor>& inputs) {
  if (!flags.has("dumpOutput") && !flags.has("exportOutput") && !flags.has("dumpRawBindingsToFile")) return;
  const std::vector<Tensor> outputs = context.run(inputs);
  report::Names records;
  if (flags.has("dumpOutput")) inform("Output Tensors:");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = context.output_info()[i].name;
    const Tensor tensor = outputs[i].converted(file_type(flags, "outputIOFormats", context.output_info(), i));
    if (flags.has("dumpOutput")) inform("{}: ({})\n{}", name, dimensions(tensor.shape()), values_text(tensor, " "));
    if (flags.has("dumpRawBindingsToFile")) write_raw(name, "output", tensor);
    if (!flags.has("exportOutput")) continue;
    records.push_back(formatted("{{ \"name\" : {}\n  , \"dimensions\" : \"{}\"\n  , \"values\" : [ {} ]\n  }}",
                                Json(name).dump(), dimensions(tensor.shape()), values_text(tensor, ", ")));
  }
  if (flags.has("exportOutput")) write_file(flags.path("exportOutput"), {"[\n  ", joined(records, "\n, "), "\n]\n"});
  for (size_t i = 0; flags.has("dumpRawBindingsToFile") && i < inputs.size(); ++i) {
    write_raw(engine.inputs()[i].name, "input",
              inputs[i].converted(file_type(flags, "inputIOFormats", engine.inputs(), i)));
  }
}

}  // namespace cutaway::trtexec
