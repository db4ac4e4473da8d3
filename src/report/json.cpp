#include "report/json.h"

#include "base/codes.h"
#include "base/render.h"
#include "report/scan.h"
#include "report/verdicts.h"

namespace cutaway::report {
namespace {

constexpr std::string_view kFormat = "cutaway.report";
constexpr int kVersion = 1;

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json size_json(const std::string& size) { return whole_integer(size) ? Json(whole_integer(size)) : Json(size); }

Json port_json(const Port& port) {
  return Json::object({{"name", port.name},
                       {"type", or_null(port.type())},
                       {"dtype", port.dtype ? Json(long_name(*port.dtype)) : Json()},
                       {"shape", port.shape ? Json::array(*port.shape, size_json) : Json()},
                       {"layout", or_null(port.layout)}});
}

Json property_json(const std::pair<std::string, std::string>& property) {
  return Names{property.first, property.second};
}

Json trial_json(const Trial& trial) {
  return Json::object({{"tactic", trial.tactic}, {"ms", trial.ms}, {"remark", trial.remark}});
}

Json kernel_json(const KernelRun& kernel) {
  return Json::object({{"name", kernel.name}, {"start_ms", kernel.start_ms}, {"ms", kernel.ms}});
}

Json layer_json(const Layer& layer, const Report& report) {
  const std::optional<Rates> rates = rates_of(layer, report);
  return Json::object({{"name", layer.name},
                       {"type", or_null(layer.type)},
                       {"onnx_nodes", layer.onnx_nodes},
                       {"ms", layer.ms},
                       {"inputs", Json::array(layer.inputs, port_json)},
                       {"outputs", Json::array(layer.outputs, port_json)},
                       {"precision", or_null(layer.precision)},
                       {"device", or_null(layer.device)},
                       {"tactic", or_null(layer.tactic)},
                       {"trials", Json::array(layer.trials, trial_json)},
                       {"kernels", Json::array(layer.kernels, kernel_json)},
                       {"flops", layer.flops},
                       {"bytes", layer.bytes},
                       {"bound", rates ? Json(rates->bound) : Json()},
                       {"efficiency", rates ? Json(rates->efficiency) : Json()},
                       {"inferred", layer.inferred},
                       {"properties", Json::array(layer.properties, property_json)},
                       {"source", or_null(layer.source)}});
}

Json ceilings_json(const std::optional<Ceilings>& c) {
  if (!c) return nullptr;
  return Json::object({{"flops_per_s", c->flops_per_s}, {"bytes_per_s", c->bytes_per_s}, {"launch_ms", c->launch_ms}});
}

Json fate_json(const Fate& fate) { return Json::object({{"node", fate.node}, {"fate", fate.fate}}); }

Json miss_json(const Miss& miss) {
  return Json::object({{"rule", miss.rule}, {"nodes", miss.nodes}, {"reason", miss.reason}});
}

Json error_json(const TensorError& one) {
  return Json::object({{"node", or_null(one.node)},
                       {"tensor", one.tensor},
                       {"error", one.error},
                       {"own_error", one.own_error},
                       {"is_bad", one.is_bad}});
}

Json share_json(const Share& share) { return Json::object({{"name", share.name}, {"ms", share.ms}}); }

Json advice_json(const Advice& advice) {
  return Json::object({{"message", advice.message}, {"layers", advice.layers}, {"gain_ms", advice.gain_ms}});
}

Json run_json(const RunSummary& run) {
  return Json::object({{"status", run.status},
                       {"command", or_null(run.command)},
                       {"throughput_qps", run.throughput_qps},
                       {"compute_mean_ms", run.compute_mean_ms},
                       {"build_s", run.build_s}});
}

}  // namespace

Json statistics_json(const Statistics& s) {
  if (!s.typical()) return nullptr;
  return Json::object(
      {{"min", s.min}, {"median", s.median}, {"mean", s.mean}, {"p90", s.p90}, {"p99", s.p99}, {"max", s.max}});
}

Json to_json(const Report& report) {
  Json json = Json::object({{"format", kFormat},
                            {"version", kVersion},
                            {"kind", report.kind},
                            {"runtime", or_null(report.runtime)},
                            {"runtime_version", or_null(report.runtime_version)},
                            {"model", or_null(report.model)},
                            {"device", or_null(report.device)},
                            {"precision", or_null(report.precision)},
                            {"status", or_null(report.status)},
                            {"build_s", report.build_s},
                            {"iterations", report.iterations},
                            {"throughput_qps", report.throughput_qps},
                            {"latency_ms", statistics_json(report.latency)},
                            {"compute_ms", statistics_json(report.compute)},
                            {"profile_iterations", report.profile_iterations},
                            {"timed_by", or_null(report.timed_by)},
                            {"layers_ms", report.layers_ms()},
                            {"remainder_ms", report.remainder_ms()},
                            {"ceilings", ceilings_json(report.ceilings)},
                            {"weight_bytes", report.weight_bytes},
                            {"activation_bytes", report.activation_bytes}});
  Json node_modules = Json::object();
  for (const auto& [node, module] : report.node_modules) node_modules.set(node, module);
  json.set("inputs", Json::array(report.inputs, port_json))
      .set("outputs", Json::array(report.outputs, port_json))
      .set("bindings", Json::array(report.bindings, port_json))
      .set("layers", Json::array(report.layers, [&](const Layer& layer) { return layer_json(layer, report); }))
      .set("fates", Json::array(report.fates, fate_json))
      .set("misses", Json::array(report.misses, miss_json))
      .set("nodes", Json::array(time_by_node(report), share_json))
      .set("node_modules", std::move(node_modules))
      .set("modules", Json::array(time_by_module(report), share_json))
      .set("advice", Json::array(advice_for(report), advice_json))
      .set("runs", Json::array(report.runs, run_json))
      .set("errors", Json::array(report.errors, error_json))
      .set("samples_ms", report.samples)
      .set("properties", Json::array(report.properties, property_json))
      .set("diagnostics", Json::array(report.diagnostics, cutaway::to_json));
  return json;
}

bool is_report(const Json& json) { return json["format"].string() == kFormat; }

}  // namespace cutaway::report
