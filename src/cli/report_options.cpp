#include "cli/report_options.h"

#include <algorithm>

#include "analysis/open_report.h"
#include "base/codes.h"
#include "base/files.h"
#include "base/render.h"
#include "report/compare.h"
#include "report/json.h"
#include "report/text.h"

namespace cutaway::cli {
namespace {

report::Breakdown read_breakdown(const Arguments& arguments) {
  const std::string by = arguments.text("--by", "layer");
  if (by == "layer") return report::Breakdown::layer;
  if (by == "node") return report::Breakdown::node;
  if (by == "module") return report::Breakdown::module;
  throw Error(codes::usage, "`{}` is not a valid value for --by", by).help("give layer, node or module");
}

}  // namespace

Options report_options() {
  return {
      {.name = "--output",
       .value = "REPORT",
       .help = "write the report there, for `inspect`, `diff` and `view`",
       .alias = "-o"},
      {"--csv", "FILE", "write the table there"},
      {"--trace", "FILE", "write a timeline there, for Perfetto"},
      {"--by", "WHAT", "list time by layer (the default), node or module"},
      {"--layer", "LAYER", "show all that is known of the layers with this number, or this text in a name"},
      {"--all", "", "show all that is known of every layer, and every setting"},
      {"--source", "", "include the generated code"},
  };
}

void check_report_options(const Arguments& arguments) { read_breakdown(arguments); }

Result present(const report::Report& report, const Arguments& arguments) {
  const report::Breakdown by = read_breakdown(arguments);
  Result result{.json = report::to_json(report)};
  if (arguments.has("--output")) write_file(arguments.text("--output"), {result.json.dump(1), "\n"});
  if (arguments.has("--csv")) write_file(arguments.text("--csv"), {report::to_csv(report, by)});
  if (arguments.has("--trace")) write_file(arguments.text("--trace"), {report::to_trace(report)});
  const bool in_full = arguments.has("--all") || arguments.has("--source");
  result.text = report::to_text(report, {by, in_full, arguments.text("--layer")});
  if (!report.diagnostics.empty() && !arguments.has("--layer"))
    result.text += "\n" + render(report.diagnostics, {.file = report.model});
  return result;
}

Options report_diff_options() {
  return {{"--max-slowdown", "PERCENT", "reports: fail if the second is slower than the first by more than this"},
          {"--all", "", "reports: list every layer, in the order that they run in"}};
}

Result diff_reports(const std::string& first, const std::string& second, const Arguments& arguments) {
  const double allowed = arguments.real("--max-slowdown", 0);
  const report::Comparison comparison = report::compare(open_report({first}), open_report({second}));
  Result result{.text = report::to_text(comparison, arguments.has("--all")),
                .json = report::to_json(comparison).set("kind", "reports")};
  if (!arguments.has("--max-slowdown")) return result;
  const std::optional<double> slowdown = comparison.slowdown_percent();
  if (!slowdown) {
    throw Error(codes::partial_report, "`{}` has no times to compare", comparison.b_ms ? first : second)
        .help("give reports that `cutaway profile -o` wrote, or trtexec's profiles, times or logs");
  }
  if (*slowdown > allowed) {
    result.diagnostics = Error(codes::slower, "`{}` is {:.1f}% slower than `{}`, and {:g}% is allowed", second,
                               *slowdown, first, allowed)
                             .help("the table shows which layers changed most")
                             .diagnostics();
  }
  return result;
}

}  // namespace cutaway::cli
