#include <algorithm>

#include "base/render.h"
#include "cli/common_options.h"
#include "onnx/import.h"

namespace cutaway::cli {
namespace {

Result check(const Arguments& arguments) {
  const std::string path = arguments.text("MODEL");
  const ImportOptions options{.purpose = Purpose::check, .shapes = read_shapes(arguments)};
  Result result{.diagnostics = import_model(Model::load(path), options).diagnostics};
  const auto count = [&](Severity severity) {
    return counted(std::ranges::count(result.diagnostics, severity, &Diagnostic::severity), to_string(severity));
  };
  result.text = formatted("{}: {}, {}\n", path, count(Severity::error), count(Severity::warning));
  return result;
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .summary = "explain every fault in a model",
          .options = {{.name = "MODEL", .help = "an ONNX file", .required = true}, shapes_option()},
          .run = check,
          .diagnostics_are_results = true};
}

}  // namespace cutaway::cli
