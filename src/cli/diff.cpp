#include <algorithm>

#include "analysis/model_diff.h"
#include "analysis/open_report.h"
#include "base/render.h"
#include "cli/report_options.h"

namespace cutaway::cli {
namespace {

Json difference_json(const ModelDifference& row) {
  const auto name = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return Json::object({{"change", to_string(row.change)},
                       {"subject", row.subject},
                       {"a", name(row.a)},
                       {"b", name(row.b)},
                       {"details", row.details}});
}

Result diff_of_models(const Model& a, const Model& b, double tolerance) {
  std::vector<ModelDifference> rows = diff_models(a, b, tolerance);
  const auto is_same = [](const ModelDifference& row) { return row.change == Change::same; };
  const int64_t same =
      std::ranges::count_if(rows, [&](const ModelDifference& row) { return is_same(row) && row.subject == "node"; });
  std::erase_if(rows, is_same);

  std::string text;
  for (const ModelDifference& row : rows) {
    const char* mark = row.change == Change::added ? "+" : row.change == Change::removed ? "-" : "~";
    const std::string renamed = row.change == Change::changed && row.a != row.b ? " = " + row.b : "";
    std::vector<TableRow> lines = {{formatted("{} {} {}{}", mark, row.subject, row.name(), renamed)}};
    if (row.change != Change::changed) lines[0].push_back(row.details[0]);
    for (size_t i = 0; row.change == Change::changed && i < row.details.size(); ++i)
      lines.push_back({"    " + row.details[i]});
    text += render_table(lines);
  }
  text += rows.empty()
              ? formatted("the models are the same: {}\n", counted(same, "node"))
              : formatted("\n{}; {} the same\n", counted(std::ssize(rows), "difference"), counted(same, "node"));
  return {.text = text,
          .json = Json::object(
              {{"kind", "models"}, {"same_nodes", same}, {"differences", Json::array(rows, difference_json)}}),
          .failed = !rows.empty()};
}

Result diff(const Arguments& arguments) {
  if (kind_of_file(arguments.text("A")) != FileKind::model || kind_of_file(arguments.text("B")) != FileKind::model ||
      arguments.has("--max-slowdown")) {
    return diff_reports(arguments.text("A"), arguments.text("B"), arguments);
  }
  return diff_of_models(Model::load(arguments.text("A")), Model::load(arguments.text("B")),
                        arguments.real("--tolerance", 0));
}

}  // namespace

Command diff_command() {
  const Options options = {
      {.name = "A", .help = "a model, an engine, a report, or a file or folder of TensorRT's", .required = true},
      {.name = "B", .help = "the one to compare it with", .required = true},
      {"--tolerance", "ERROR", "models: count weights within this relative distance as equal (default: 0)"},
  };
  return {"diff", "compare two models, or two reports", options + report_diff_options(), diff};
}

}  // namespace cutaway::cli
