#include <algorithm>

#include "base/codes.h"
#include "report/json.h"
#include "report/loose_json.h"

namespace cutaway::report {
namespace {

constexpr int kNewestVersion = 1;

std::string text(const Json& json) { return json.string().value_or(""); }
double number(const Json& json) { return loose_number(json).value_or(0); }

template <class Read>
auto list(const Json& json, Read read) {
  std::vector<decltype(read(json))> items;
  for (const Json& item : json.items()) items.push_back(read(item));
  return items;
}

Port port(const Json& json) {
  Port result{.name = text(json["name"]), .layout = text(json["layout"])};
  for (int dtype = 0; dtype <= static_cast<int>(DType::f64); ++dtype) {
    if (json["dtype"].string() == long_name(DType(dtype))) result.dtype = DType(dtype);
  }
  if (!json["shape"].is_null())
    result.shape = list(json["shape"], [](const Json& size) { return size.string().value_or(size.dump()); });
  return result;
}

std::pair<std::string, std::string> property(const Json& json) {
  Names pair = list(json, text);
  pair.resize(2);
  return {pair[0], pair[1]};
}

Trial trial(const Json& json) { return {text(json["tactic"]), loose_number(json["ms"]), text(json["remark"])}; }
KernelRun kernel(const Json& json) { return {text(json["name"]), number(json["start_ms"]), number(json["ms"])}; }
Fate fate(const Json& json) { return {text(json["node"]), text(json["fate"])}; }
Miss miss(const Json& json) { return {text(json["rule"]), list(json["nodes"], text), text(json["reason"])}; }

TensorError tensor_error(const Json& json) {
  return {text(json["node"]), text(json["tensor"]), loose_number(json["error"]), loose_number(json["own_error"]),
          json["is_bad"].boolean().value_or(false)};
}

Layer layer(const Json& json) {
  return {.name = text(json["name"]),
          .type = text(json["type"]),
          .onnx_nodes = list(json["onnx_nodes"], text),
          .inputs = list(json["inputs"], port),
          .outputs = list(json["outputs"], port),
          .ms = loose_number(json["ms"]),
          .precision = text(json["precision"]),
          .device = text(json["device"]),
          .tactic = text(json["tactic"]),
          .trials = list(json["trials"], trial),
          .kernels = list(json["kernels"], kernel),
          .flops = loose_number(json["flops"]),
          .bytes = loose_number(json["bytes"]),
          .inferred = json["inferred"].boolean().value_or(false),
          .properties = list(json["properties"], property),
          .source = text(json["source"])};
}

Statistics statistics(const Json& json) {
  return {loose_number(json["min"]), loose_number(json["median"]), loose_number(json["mean"]),
          loose_number(json["p90"]), loose_number(json["p99"]),    loose_number(json["max"])};
}

std::optional<Ceilings> ceilings(const Json& json) {
  const Ceilings found{number(json["flops_per_s"]), number(json["bytes_per_s"]), number(json["launch_ms"])};
  return found.flops_per_s > 0 && found.bytes_per_s > 0 ? std::optional(found) : std::nullopt;
}

RunSummary run(const Json& json) {
  return {text(json["status"]), text(json["command"]), loose_number(json["throughput_qps"]),
          loose_number(json["compute_mean_ms"]), loose_number(json["build_s"])};
}

Label label(const Json& json) {
  return {static_cast<int>(loose_integer(json["operand"]).value_or(-1)), text(json["tensor"]), text(json["type"]),
          text(json["message"])};
}

Diagnostic diagnostic(const Json& json) {
  const std::string severity = text(json["severity"]);
  const auto code = std::ranges::find(codes::all(), text(json["code"]), &Code::name);
  Diagnostic result{.severity = severity == "error"  ? Severity::error
                                : severity == "note" ? Severity::note
                                                     : Severity::warning,
                    .code = code != codes::all().end() ? **code : codes::newer_format,
                    .message = text(json["message"]),
                    .labels = list(json["labels"], label),
                    .notes = list(json["notes"], text),
                    .origins = list(json["origins"], text),
                    .help = list(json["help"], text)};
  if (json["node"].string()) {
    result.node = {text(json["node"]), text(json["op_type"]),
                   static_cast<int>(loose_integer(json["node_index"]).value_or(0)), text(json["location"])};
  }
  return result;
}

}  // namespace

Diagnostics diagnostics_from_json(const Json& items) { return list(items, diagnostic); }

Report report_from_json(const Json& json, const std::string& name) {
  if (loose_integer(json["version"]).value_or(0) > kNewestVersion) {
    throw Error(codes::newer_format, "`{}` is a report of version {}, and this release reads up to {}", name,
                json["version"].dump(), kNewestVersion)
        .help("upgrade Cutaway");
  }
  std::map<std::string, std::string> node_modules;
  for (const auto& [node, module] : json["node_modules"].members()) node_modules[node] = text(module);
  return {.kind = text(json["kind"]),
          .runtime = text(json["runtime"]),
          .runtime_version = text(json["runtime_version"]),
          .model = text(json["model"]),
          .device = text(json["device"]),
          .precision = text(json["precision"]),
          .properties = list(json["properties"], property),
          .inputs = list(json["inputs"], port),
          .outputs = list(json["outputs"], port),
          .bindings = list(json["bindings"], port),
          .weight_bytes = loose_integer(json["weight_bytes"]),
          .activation_bytes = loose_integer(json["activation_bytes"]),
          .layers = list(json["layers"], layer),
          .fates = list(json["fates"], fate),
          .misses = list(json["misses"], miss),
          .node_modules = node_modules,
          .status = text(json["status"]),
          .build_s = loose_number(json["build_s"]),
          .iterations = loose_integer(json["iterations"]),
          .profile_iterations = loose_integer(json["profile_iterations"]),
          .throughput_qps = loose_number(json["throughput_qps"]),
          .latency = statistics(json["latency_ms"]),
          .compute = statistics(json["compute_ms"]),
          .samples = list(json["samples_ms"], number),
          .timed_by = text(json["timed_by"]),
          .ceilings = ceilings(json["ceilings"]),
          .runs = list(json["runs"], run),
          .errors = list(json["errors"], tensor_error),
          .diagnostics = diagnostics_from_json(json["diagnostics"])};
}

}  // namespace cutaway::report
