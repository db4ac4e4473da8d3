#include "analysis/open_report.h"
#include "cli/common_options.h"
#include "cli/report_options.h"

namespace cutaway::cli {
namespace {

Result inspect(const Arguments& arguments) {
  const std::vector<std::string> paths = arguments.texts("FILE");
  check_report_options(arguments);
  return present(
      open_report(paths, {.engine = read_engine_options(arguments), .with_source = arguments.has("--source")}),
      arguments);
}

}  // namespace

Command inspect_command() {
  const Options own = {{.name = "FILE",
                        .help = "a model, an engine, a report, or files of TensorRT or ONNX Runtime, which are joined",
                        .required = true,
                        .repeats = true}};
  return {"inspect", "describe a model, an engine, a report or any TensorRT file",
          own + report_options() + loading_options(), inspect};
}

}  // namespace cutaway::cli
