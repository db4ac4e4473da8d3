#include "base/json.h"
#include "report/csv.h"
#include "report/text.h"
#include "report/verdicts.h"

namespace cutaway::report {
namespace {

std::string cell(const std::optional<double>& number) { return number ? formatted("{}", *number) : ""; }

std::string cell(const std::vector<Port>& ports) {
  Names types;
  for (const Port& port : ports) types.push_back(port.type());
  return joined(types, " ");
}

Json slice(const std::string& name, int track, double start_ms, double ms) {
  return Json::object(
      {{"name", name}, {"ph", "X"}, {"pid", 1}, {"tid", track}, {"ts", 1e3 * start_ms}, {"dur", 1e3 * ms}});
}

Json title(std::string_view of, int track, const std::string& name) {
  return Json::object(
      {{"name", of}, {"ph", "M"}, {"pid", 1}, {"tid", track}, {"args", Json::object({{"name", name}})}});
}

}  // namespace

std::string to_csv(const Report& report, Breakdown by) {
  if (by != Breakdown::layer) {
    std::string text = csv_line({by == Breakdown::node ? "node" : "module", "ms"});
    for (const Share& share : by == Breakdown::node ? time_by_node(report) : time_by_module(report)) {
      text += csv_line({share.name, cell(share.ms)});
    }
    return text;
  }
  std::string text = csv_line({"name", "type", "onnx_nodes", "ms", "precision", "device", "tactic", "inputs", "outputs",
                               "flops", "bytes", "bound"});
  for (const Layer& layer : report.layers) {
    text += csv_line({layer.name, layer.type, joined(layer.onnx_nodes, ";"), cell(layer.ms), layer.precision,
                      layer.device, layer.tactic, cell(layer.inputs), cell(layer.outputs), cell(layer.flops),
                      cell(layer.bytes), std::string(rates_of(layer, report).value_or(Rates{}).bound)});
  }
  return text;
}

std::string to_trace(const Report& report) {
  Json events = Json::array();
  events.push_back(title("process_name", 0, formatted("{} {}", report.runtime, report.device)));
  events.push_back(title("thread_name", 1, "layers"));
  double now = 0;
  std::vector<double> busy_until;  // Kernels overlap, and the slices of one track must not.
  for (const Layer& layer : report.layers) {
    if (!layer.ms) continue;
    const Json details =
        Json::object({{"type", layer.type}, {"tactic", layer.tactic}, {"onnx_nodes", layer.onnx_nodes}});
    events.push_back(slice(layer.name, 1, now, *layer.ms).set("args", details));
    now += *layer.ms;
    for (const KernelRun& kernel : layer.kernels) {
      int track = 0;
      while (track < std::ssize(busy_until) && busy_until[track] > kernel.start_ms) ++track;
      if (track == std::ssize(busy_until)) {
        busy_until.push_back(0);
        events.push_back(title("thread_name", track + 2, "kernels"));
      }
      busy_until[track] = kernel.start_ms + kernel.ms;
      events.push_back(slice(kernel.name, track + 2, kernel.start_ms, kernel.ms));
    }
  }
  return Json::object({{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}}).dump() + "\n";
}

}  // namespace cutaway::report
