#include "report/text.h"

#include <algorithm>

#include "base/codes.h"
#include "base/render.h"
#include "report/scan.h"
#include "report/verdicts.h"

namespace cutaway::report {
namespace {

using Table = std::vector<TableRow>;

constexpr size_t kMostFates = 3;

std::string time_text(const std::optional<double>& ms) { return ms ? readable_milliseconds(*ms) : ""; }

std::string share_text(const std::optional<double>& ms, double total) {
  return ms && total > 0 ? formatted("{:.1f}%", 100 * *ms / total) : "";
}

std::string rate_text(double per_second, Text unit) {
  return per_second >= 1e12 ? formatted("{:.3g} T{}/s", per_second / 1e12, unit)
                            : formatted("{:.3g} G{}/s", per_second / 1e9, unit);
}

std::string statistics_text(const Statistics& s) {
  Names parts;
  for (const auto& [name, value] :
       {std::pair{"median", s.median}, {"mean", s.mean}, {"min", s.min}, {"p99", s.p99}, {"max", s.max}}) {
    if (value) parts.push_back(formatted("{} {}", name, time_text(value)));
  }
  return joined(parts, ", ");
}

void add(Table& table, const std::string& heading, Text value) {
  if (!trimmed(value).empty()) table.push_back({heading, std::string(trimmed(value))});
}

void add_ports(Table& table, const std::string& heading, const std::vector<Port>& ports) {
  for (const Port& port : ports)
    add(table, heading, formatted("{}  {}  {}", port.name, port.type(), port.layout == "LINEAR" ? "" : port.layout));
}

void add_times(Table& table, const Report& report) {
  if (report.build_s) add(table, "built in", readable_milliseconds(1e3 * *report.build_s));
  if (report.iterations) add(table, "iterations", std::to_string(*report.iterations));
  add(table, "latency", statistics_text(report.latency));
  if (report.compute.typical() != report.latency.typical()) add(table, "compute", statistics_text(report.compute));
  if (report.throughput_qps) add(table, "throughput", formatted("{:.6g} runs a second", *report.throughput_qps));
  if (const std::optional<double> sum = report.layers_ms()) {
    add(table, "layers' sum", time_text(sum) + (report.timed_by.empty() ? "" : ", by " + report.timed_by));
  }
  if (const double rest = report.remainder_ms().value_or(0); std::abs(rest) > report.total_ms().value_or(0) / 50) {
    add(table, "remainder",
        rest > 0 ? time_text(rest) + " between the layers"
                 : formatted("-{}, as profiling slows the layers", time_text(-rest)));
  }
  if (const auto& c = report.ceilings) {
    add(table, "ceilings",
        formatted("{}, {}, {} a layer", rate_text(c->flops_per_s, "FLOP"), rate_text(c->bytes_per_s, "B"),
                  time_text(c->launch_ms)));
  }
  for (size_t i = 0; report.runs.size() > 1 && i < report.runs.size(); ++i) {
    const RunSummary& run = report.runs[i];
    add(table, formatted("run {}", i + 1),
        formatted("{}  {}  {}", run.status, time_text(run.compute_mean_ms), shortened(run.command, 100)));
  }
}

std::string summary(const Report& report, bool in_full) {
  Table table;
  add(table, "kind", report.kind);
  add(table, "model", report.model);
  add(table, "runtime", report.runtime + " " + report.runtime_version);
  add(table, "device", report.device);
  add(table, "precision", report.precision);
  add(table, "status", report.status);
  add_ports(table, "input", report.inputs);
  add_ports(table, "output", report.outputs);
  add_ports(table, "binding", report.bindings);
  if (report.weight_bytes) add(table, "weights", readable_bytes(*report.weight_bytes));
  if (report.activation_bytes) add(table, "activations", readable_bytes(*report.activation_bytes));
  add_times(table, report);
  // A log has a hundred settings.
  if (in_full || report.properties.size() < 20) {
    for (const auto& [name, value] : report.properties) add(table, name, value);
  }
  return render_table(table);
}

std::string achieved_text(const Layer& layer, const Report& report) {
  const std::optional<Rates> rates = rates_of(layer, report);
  if (!rates) return "";
  if (rates->bound == "launch") return "launch";
  const bool computes = rates->bound == "compute";
  return formatted("{} {:.0f}%, {}", rates->bound, 100 * rates->efficiency,
                   rate_text(1e3 * (computes ? *layer.flops : *layer.bytes) / *layer.ms, computes ? "FLOP" : "B"));
}

std::string without_empty_columns(Table table, std::string alignment) {
  for (size_t column = table[0].size(); column-- > 0;) {
    if (std::any_of(table.begin() + 1, table.end(), [&](const TableRow& row) { return !row[column].empty(); }))
      continue;
    for (TableRow& row : table) row.erase(row.begin() + static_cast<int>(column));
    if (column < alignment.size()) alignment.erase(column, 1);
  }
  return render_table(table, alignment);
}

std::string layer_table(const Report& report) {
  Table table{{"#", "time", "share", "bound by", "on", "type", "output", "tactic", "layer"}};
  const double total = report.layers_ms().value_or(0);
  bool has_inferred = false;
  for (const Layer& layer : report.layers) {
    has_inferred |= layer.inferred && !layer.type.empty();
    const bool is_ours = report.runtime == "cutaway";
    const std::string more =
        is_ours && layer.onnx_nodes.size() > 1 ? formatted(" and {} more", layer.onnx_nodes.size() - 1) : "";
    table.push_back({std::to_string(table.size() - 1), time_text(layer.ms), share_text(layer.ms, total),
                     achieved_text(layer, report), layer.device,
                     shortened(layer.type, 32) + (layer.inferred && !layer.type.empty() ? "*" : ""),
                     layer.outputs.empty() ? "" : layer.outputs[0].type(), is_ours ? layer.tactic : "",
                     shortened(layer.name, 80) + more});
  }
  return without_empty_columns(table, "rrr") +
         (has_inferred ? "* its type, nodes or connections are inferred from names\n" : "");
}

std::string layer_details(const Layer& layer, const Report& report, double total) {
  Table table;
  add(table, "type", layer.type + (layer.inferred ? " (inferred from the name)" : ""));
  for (const std::string& node : layer.onnx_nodes) add(table, "ONNX node", node);
  add_ports(table, "input", layer.inputs);
  add_ports(table, "output", layer.outputs);
  add(table, "precision", layer.precision);
  add(table, "device", layer.device);
  add(table, "time",
      formatted("{}  {}  {}", time_text(layer.ms), share_text(layer.ms, total), achieved_text(layer, report)));
  if (layer.flops.value_or(0) > 0) add(table, "operations", formatted("{:.4g}", *layer.flops));
  if (layer.bytes)
    add(table, "memory traffic", readable_bytes(static_cast<size_t>(std::clamp(*layer.bytes, 0.0, 1e18))));
  add(table, "tactic", layer.tactic);
  for (const Trial& trial : layer.trials)
    add(table, "tried", formatted("{}  {}{}", trial.tactic, time_text(trial.ms), trial.remark));
  for (const KernelRun& kernel : layer.kernels)
    add(table, "kernel", formatted("{}  {}", kernel.name, time_text(kernel.ms)));
  for (const auto& [name, value] : layer.properties) add(table, name, value);
  return formatted("{}  {}\n{}{}", &layer - report.layers.data(), layer.name, render_table(table, "", "    "),
                   layer.source);
}

std::string chosen_layers(const Report& report, const std::string& wanted) {
  const double total = report.layers_ms().value_or(0);
  Names texts;
  for (const Layer& layer : report.layers) {
    const auto holds = [&](const std::string& name) { return contains(name, wanted); };
    const std::optional<int64_t> number = whole_integer(wanted);
    if (number ? number == &layer - report.layers.data()
               : holds(layer.name) || std::ranges::any_of(layer.onnx_nodes, holds)) {
      texts.push_back(layer_details(layer, report, total));
    }
  }
  for (const Fate& fate : report.fates) {
    if (!whole_integer(wanted) && contains(fate.node, wanted))
      texts.push_back(formatted("{} is in no layer: {}\n", fate.node, fate.fate));
  }
  if (texts.empty())
    throw Error(codes::usage, "no layer or node is `{}`", wanted).help("give a layer's number, or part of a name");
  return joined(texts, "\n");
}

std::string share_table(const Report& report, Breakdown by) {
  const double total = report.layers_ms().value_or(0);
  const bool by_node = by == Breakdown::node;
  Table table{{"time", "share", by_node ? "ONNX node" : "module"}};
  for (const Share& share : by_node ? time_by_node(report) : time_by_module(report)) {
    const size_t depth = by_node ? 0 : std::count(share.name.begin() + 1, share.name.end(), '/');
    table.push_back({time_text(share.ms), share_text(share.ms, total),
                     std::string(2 * depth, ' ') + share.name.substr(depth == 0 ? 0 : share.name.rfind('/') + 1)});
  }
  if (table.size() > 1) return render_table(table, "rr");
  return report.layers_ms() ? "the layers' names tell no ONNX nodes or modules\n" : "the layers have no times\n";
}

std::string fate_list(const Report& report, bool in_full) {
  std::vector<std::pair<std::string, Names>> groups;
  for (const Fate& fate : report.fates) {
    auto group = std::ranges::find(groups, fate.fate, &std::pair<std::string, Names>::first);
    if (group == groups.end()) group = groups.insert(group, {fate.fate, {}});
    group->second.push_back(fate.node);
  }
  Table table;
  for (auto& [fate, nodes] : groups) {
    const size_t count = nodes.size();
    if (!in_full) nodes.resize(std::min(count, kMostFates));
    table.push_back({std::to_string(count), fate, joined(nodes, ", ") + (nodes.size() < count ? ", ..." : "")});
  }
  return "ONNX nodes in no layer\n" + render_table(table, "r", "  ");
}

std::string miss_list(const Report& report) {
  Table table;
  for (const Miss& miss : report.misses)
    table.push_back({miss.rule, miss.nodes.empty() ? "" : miss.nodes.back(), miss.reason});
  return "Fusions missed\n" + render_table(table, "", "  ");
}

}  // namespace

std::string shortened(const std::string& text, size_t length) {
  if (text.size() <= length) return text;
  const auto boundary = [&](size_t at) {
    while (at > 0 && (text[at] & 0xc0) == 0x80) --at;
    return at;
  };
  return text.substr(0, boundary(length / 2 - 2)) + "..." + text.substr(boundary(text.size() - length / 2 + 1));
}

std::string to_text(const Report& report, const TextOptions& options) {
  if (!options.layer.empty()) return chosen_layers(report, options.layer);
  Names sections{summary(report, options.in_full)};
  if (options.by != Breakdown::layer) {
    sections.push_back(share_table(report, options.by));
  } else if (options.in_full) {
    const double total = report.layers_ms().value_or(0);
    for (const Layer& layer : report.layers) sections.push_back(layer_details(layer, report, total));
  } else if (!report.layers.empty()) {
    sections.push_back(layer_table(report));
  }
  if (!report.fates.empty()) sections.push_back(fate_list(report, options.in_full));
  if (!report.misses.empty()) sections.push_back(miss_list(report));
  std::string advice;
  int rank = 0;
  for (const Advice& each : advice_for(report)) advice += formatted("  {}. {}\n", ++rank, each.message);
  if (!advice.empty()) sections.push_back("Advice\n" + advice);
  return joined(sections, "\n");
}

}  // namespace cutaway::report
