#include "analysis/check.h"

#include <algorithm>

#include "base/codes.h"
#include "base/render.h"
#include "cli/common_options.h"
#include "cli/dla_report.h"
#include "onnx/explain.h"

namespace cutaway::cli {
namespace {

Json code_json(const Code* code) {
  return Json::object(
      {{"code", code->name}, {"exit_status", static_cast<int>(code->blame)}, {"explanation", code->explanation}});
}

// "all" gives the table of docs/diagnostics.md.
Result explain(const std::string& name) {
  std::vector<const Code*> chosen;
  std::vector<std::string> names;
  for (const Code* code : codes::all()) {
    if (name == "all" || name == code->name) chosen.push_back(code);
    names.emplace_back(code->name);
  }
  if (chosen.empty()) {
    const std::optional<std::string> near = importer::nearest_name(name, names);
    throw Error(codes::usage, "there is no code `{}`", name)
        .help(near ? "did you mean `{}`?" : "`--explain all` lists them", near.value_or(""));
  }
  Result result{.json = Json::object({{"codes", Json::array(chosen, code_json)}})};
  for (const Code* code : chosen) {
    result.text += formatted("{}: {} As an error, it gives exit status {}.\n", code->name, code->explanation,
                             static_cast<int>(code->blame));
  }
  return result;
}

CheckOptions read_check_options(const Arguments& arguments) {
  CheckOptions options{read_shapes(arguments)};
  if (arguments.has("--target")) options.target = tensorrt::parse_target(arguments.text("--target"));
  if (!arguments.has("--dla")) return options;
  const std::string chip = arguments.text("--dla");
  if (chip != "orin" && chip != "xavier") {
    throw Error(codes::usage, "`{}` is not a chip with a DLA", chip).help("write `--dla orin` or `--dla xavier`");
  }
  options.dla = chip == "orin" ? tensorrt::Chip::orin : tensorrt::Chip::xavier;
  return options;
}

void add_target_verdict(const tensorrt::Target& target, Result& result) {
  const auto blockers = std::ranges::count(result.diagnostics, Severity::error, &Diagnostic::severity);
  const std::string verdict = blockers == 0 ? "no known blocker" : counted(blockers, "known blocker");
  result.text += formatted("{}: {}\n", target.name, verdict);
  result.json.set("target",
                  Json::object({{"name", target.name}, {"tensorrt", to_string(target.release)}, {"verdict", verdict}}));
}

Result check(const Arguments& arguments) {
  if (arguments.has("--explain")) return explain(arguments.text("--explain"));
  if (!arguments.has("MODEL")) throw Error(codes::usage, "MODEL is required").help("write `cutaway check model.onnx`");
  const CheckOptions options = read_check_options(arguments);
  const Model model = Model::load(arguments.text("MODEL"));
  const Checked checked = check_model(model, options);

  Result result{.diagnostics = checked.diagnostics};
  if (checked.dla) result.text = describe_dla(*checked.dla);
  if (options.dla) result.json.set("dla", checked.dla ? dla_json(*checked.dla) : Json());
  if (options.target) add_target_verdict(*options.target, result);
  const auto count = [&](Severity severity) {
    return counted(std::ranges::count(result.diagnostics, severity, &Diagnostic::severity), to_string(severity));
  };
  result.text += formatted("{}: {}, {}\n", model.name(), count(Severity::error), count(Severity::warning));
  return result;
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .summary = "explain every fault in a model, and what TensorRT and DLA would refuse",
          .options = {{.name = "MODEL", .help = "an ONNX file"},
                      shapes_option(),
                      {"--target", "TARGET", "also judge it for tensorrt:8.5, jetpack:6.2 or the like"},
                      {"--dla", "CHIP", "also predict its division between the GPU and the DLA of an orin or a xavier"},
                      {"--explain", "CODE", "say what a diagnostic's code means, or list them `all`"}},
          .run = check,
          .diagnostics_are_results = true};
}

}  // namespace cutaway::cli
