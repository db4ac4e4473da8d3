#include "analysis/sweep.h"

#include "analysis/parse.h"
#include "base/files.h"
#include "base/render.h"
#include "cli/command.h"

namespace cutaway::cli {
namespace {

constexpr double kDefaultTimeout = 3600;

Options passed_to_bench() {
  return {
      {"--device", "DEVICE", "as for bench; on Ray, auto takes a GPU if the cluster has any"},
      {"--threads", "N", "as for bench; on Ray, the cores that a cell reserves (default: those of the smallest node)"},
      {"--tune", "SECONDS", "as for bench"},
      {"--iterations", "N", "as for bench"},
      {"--duration", "SECONDS", "as for bench"},
      {"--warmup", "SECONDS", "as for bench"},
  };
}

std::vector<SweepCell> cells_of(const Arguments& arguments) {
  std::vector<std::string> common;
  for (const Option& option : passed_to_bench()) {
    if (!arguments.has(option.name)) continue;
    if (option.name != "--device") arguments.real(option.name, 0);  // Wrong usage should not fail every cell in turn.
    common.push_back(option.name + "=" + arguments.text(option.name));
  }
  const std::string precisions = arguments.has("--precision") ? joined(arguments.texts("--precision"), ",") : "fp32";
  const std::vector<std::string> all_shapes =
      arguments.has("--shapes") ? arguments.texts("--shapes") : std::vector<std::string>{""};
  std::vector<SweepCell> cells;
  for (const std::string& model : arguments.texts("MODEL")) {
    for (const std::string& shapes : all_shapes) {
      for (const std::string_view precision : split(precisions, ',')) {
        SweepCell cell{model, shapes, std::string(to_string(parse_precision(precision))), common};
        cell.options.push_back("--precision=" + cell.precision);
        if (!parse_shapes(shapes).empty()) cell.options.push_back("--shapes=" + shapes);
        cells.push_back(std::move(cell));
      }
    }
  }
  return cells;
}

Result sweep(const Arguments& arguments) {
  const std::vector<Json> rows = cutaway::sweep({.cells = cells_of(arguments),
                                                 .table = arguments.text("--output"),
                                                 .ray_address = arguments.text("--ray"),
                                                 .timeout = arguments.real("--timeout", kDefaultTimeout),
                                                 .progress = arguments.progress});
  if (arguments.has("--csv")) write_file(arguments.text("--csv"), {sweep_csv(rows)});

  Result result{.json = Json::object({{"rows", rows}})};
  std::vector<TableRow> table = {{"model", "shapes", "precision", "device", "median", "runs/s"}};
  for (const Json& row : rows) {
    const auto text = [&](const char* field) { return row[field].string().value_or(""); };
    const std::optional<double> median = row["latency_ms"]["median"].number();
    table.push_back({text("model"), text("shapes"), text("precision"), text("device"),
                     median ? readable_milliseconds(*median) : "failed",
                     median ? formatted("{:.1f}", row["throughput_qps"].number().value_or(0)) : "", error_of(row)});
    result.failed |= !median;
  }
  result.text = render_table(table, "llllrr");
  return result;
}

}  // namespace

Command sweep_command() {
  const Options own = {
      {.name = "MODEL", .help = "ONNX files", .required = true, .repeats = true},
      {.name = "--shapes", .value = "SHAPES", .help = "one set of sizes; repeat it for more", .repeats = true},
      {.name = "--precision", .value = "LIST", .help = "such as fp32,fp16 (default: fp32)", .repeats = true},
      {.name = "--output", .value = "TABLE", .help = "the JSON table; if it exists, the sweep resumes", .alias = "-o"},
      {"--csv", "FILE", "also write the table as CSV"},
      {"--ray", "ADDRESS", "measure on that Ray cluster"},
      {"--timeout", "SECONDS", "for each cell (default: 3600)"},
  };
  return {"sweep", "benchmark models by shapes by precisions, here or on Ray", own + passed_to_bench(), sweep};
}

}  // namespace cutaway::cli
