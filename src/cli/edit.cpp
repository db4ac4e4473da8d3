#include "analysis/edit.h"

#include "base/codes.h"
#include "cli/common_options.h"
#include "onnx/edit/draft.h"

namespace cutaway::cli {
namespace {

Options edit_options() {
  const auto list = [](const char* name, const char* value, const char* help) {
    return Option{.name = name, .value = value, .help = help, .repeats = true};
  };
  return {
      {"--sort", "", "put the nodes in topological order"},
      list("--extract-from", "TENSOR", "cut the model here: this tensor becomes an input"),
      list("--extract-to", "TENSOR", "keep only what computes this tensor, which becomes an output"),
      list("--add-output", "TENSOR", "make this tensor an output too"),
      list("--remove-output", "TENSOR", "stop giving this output"),
      {"--dynamic-batch", "", "make axis 0 of the inputs dynamic, and repair the nodes that had its size baked in"},
      {"--shapes", "NAME:AxB,...", "fix the sizes of these inputs"},
      {"--opset", "N", "convert to this version of the standard operators"},
      {"--fix-for", "TARGET", "rewrite what a target refuses: tensorrt:8.5, jetpack:5.1.1, dla:orin, ..."},
      {"--fold", "", "replace what no input affects by weights"},
      {"--fp16", "", "compute and store in fp16; inputs and outputs keep their types"},
      list("--fp32-node", "NODE", "with --fp16, leave this node in fp32; * and ? match"),
      {"--prune", "", "remove the nodes, weights and inputs that no output needs"},
  };
}

EditRequest read_request(const Arguments& arguments) {
  const Options edits = edit_options();
  if (std::ranges::none_of(edits, [&](const Option& option) { return arguments.has(option.name); })) {
    throw Error(codes::usage, "no edit is asked for").help("`cutaway edit --help` lists them");
  }
  if (arguments.has("--fp32-node") && !arguments.has("--fp16")) {
    throw Error(codes::usage, "--fp32-node means nothing without --fp16").help("add --fp16");
  }
  return {.sort = arguments.has("--sort"),
          .extract_from = arguments.texts("--extract-from"),
          .extract_to = arguments.texts("--extract-to"),
          .add_outputs = arguments.texts("--add-output"),
          .remove_outputs = arguments.texts("--remove-output"),
          .dynamic_batch = arguments.has("--dynamic-batch") ? "batch" : "",
          .shapes = read_shapes(arguments),
          .opset = arguments.has("--opset") ? std::optional(arguments.integer("--opset", 0)) : std::nullopt,
          .fix_for = arguments.text("--fix-for"),
          .fold = arguments.has("--fold"),
          .fp16 = arguments.has("--fp16"),
          .keep_fp32 = arguments.texts("--fp32-node"),
          .prune = arguments.has("--prune"),
          .verify = !arguments.has("--no-verify"),
          .tolerance = arguments.has("--tolerance") ? std::optional(arguments.real("--tolerance", 0)) : std::nullopt};
}

Result run_edit(const Arguments& arguments) {
  const EditRequest request = read_request(arguments);
  const Edited edited = edit_model(Model::load(arguments.text("MODEL")), request);
  const std::vector<std::string> files = edit::save_model(edited.model, arguments.text("--output"));
  return {.text = formatted("{}\nwrote {}\n", joined(summary_of(edited), "\n"), joined(files, " and ")),
          .json = Json::object({{"changes", edited.changes}, {"relative_error", edited.error}, {"files", files}}),
          .diagnostics = edited.diagnostics};
}

}  // namespace

Command edit_command() {
  const Options files = {
      {.name = "MODEL", .help = "an ONNX model", .required = true},
      {.name = "--output", .value = "FILE", .help = "where to write the result", .required = true, .alias = "-o"},
  };
  const Options checks = {
      {"--tolerance", "ERROR", "the relative error that the answers may gain (default: 1e-4; with --fp16, 2e-2)"},
      {"--no-verify", "", "do not run the result against the original"},
  };
  return {"edit", "change a model, and verify that its answers stay", files + edit_options() + checks, run_edit};
}

}  // namespace cutaway::cli
