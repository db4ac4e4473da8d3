#include "cli/debug_output.h"

#include <algorithm>
#include <cmath>

namespace cutaway::cli {
namespace {

constexpr size_t kMostRows = 5;

// On a logarithmic scale, so that one outlier still shows.
std::string sparkline(const TensorStatistics& statistics) {
  constexpr const char* kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const double most = std::log(std::max<int64_t>(std::ranges::max(statistics.histogram), 2));
  std::string line;
  for (const int64_t count : statistics.histogram) {
    line += count == 0 ? " " : kBars[std::lround(7 * std::log(count) / most)];
  }
  return line;
}

}  // namespace

std::string error_text(double error) {
  return !std::isfinite(error) ? "not finite" : formatted(error < 0.99 ? "{:.2g}%" : "{:.0f}%", 100 * error);
}

WatchedTensors::WatchedTensors(const std::string& save_path) {
  if (!save_path.empty()) saver_.emplace(save_path);
}

void WatchedTensors::add(const DebugTensor& tensor, std::string_view look) {
  const TensorStatistics statistics = tensor.statistics();
  const Json file = saver_ ? Json(saver_->save(tensor.name, tensor.read())) : Json();
  const TensorInfo info{tensor.name, {tensor.dtype, to_shape(tensor.shape)}};
  rows_.push_back({tensor.name, to_string(info.type), std::string(look), formatted("{:.4g}", statistics.lowest),
                   formatted("{:.4g}", statistics.highest), formatted("{:.4g}", statistics.mean),
                   formatted("{}", statistics.nans), formatted("{}", statistics.infinities), sparkline(statistics)});
  list_.push_back(tensor_json(info)
                      .set("node", tensor.node ? Json(tensor.node->name) : Json())
                      .set("look", look)
                      .set("stored_as", long_name(tensor.stored_as))
                      .set("min", statistics.lowest)
                      .set("max", statistics.highest)
                      .set("mean", statistics.mean)
                      .set("nans", statistics.nans)
                      .set("infinities", statistics.infinities)
                      .set("histogram", Ints(statistics.histogram.begin(), statistics.histogram.end()))
                      .set("file", file));
}

std::string WatchedTensors::finish(Summary& summary) {
  if (saver_) {
    saver_->finish();
    summary.rows.push_back({"saved", formatted("{} in {}", counted(std::ssize(rows_), "tensor"), saver_->path())});
  }
  summary.result.json.set("tensors", list_);
  if (rows_.empty()) return "";
  rows_.insert(rows_.begin(), {"tensor", "type", "look", "min", "max", "mean", "NaN", "inf", "histogram"});
  return render_table(rows_, "lllrrrrr");
}

std::string add_examination(Summary& summary, const debug::Examination& examination) {
  const auto& first_bad = examination.first_bad;
  summary.rows.push_back({"compared", formatted("{} of {} with {}", counted(std::ssize(examination.tensors), "tensor"),
                                                examination.subject, examination.reference)});
  Json outputs = Json::array();
  for (const auto& [name, difference] : examination.outputs) {
    summary.rows.push_back({"output", formatted("{}  error {}", name, error_text(difference.error))});
    outputs.push_back(Json::object(
        {{"name", name}, {"error", difference.error}, {"is_bad", difference.error > examination.tolerance}}));
  }
  const auto node_of = [](const std::optional<SourceNode>& node) {
    return node ? formatted("{} ({})", node->name, node->op_type) : "";
  };
  summary.rows.push_back(
      {"first bad", first_bad ? formatted("{}: {}", node_of(first_bad->diagnostic.node), first_bad->diagnostic.message)
                              : formatted("none, with a tolerance of {}", error_text(examination.tolerance))});
  summary.result.json.set("subject", examination.subject)
      .set("against", examination.reference)
      .set("tolerance", examination.tolerance)
      .set("first_bad", first_bad_json(examination))
      .set("outputs", outputs)
      .set("errors", errors_json(examination));
  std::ranges::copy(examination.diagnostics, std::back_inserter(summary.result.diagnostics));
  if (first_bad) summary.result.diagnostics.push_back(first_bad->diagnostic);

  std::vector<const debug::TensorError*> worst;
  for (const debug::TensorError& one : examination.tensors) {
    const bool is_repeat = !worst.empty() && node_of(worst.back()->node) == node_of(one.node);
    if (one.own > examination.tolerance / 10 && !is_repeat) worst.push_back(&one);
  }
  if (worst.empty()) return "";
  std::ranges::stable_sort(worst, std::greater(), &debug::TensorError::own);
  std::vector<TableRow> rows = {{"own error", "total error", "largest value", "node"}};
  for (const debug::TensorError* one : std::span(worst).first(std::min(worst.size(), kMostRows))) {
    rows.push_back({error_text(*one->own), error_text(one->total.error), formatted("{:.4g}", one->total.largest),
                    node_of(one->node)});
  }
  return render_table(rows, "rrr");
}

}  // namespace cutaway::cli
