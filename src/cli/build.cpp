#include "analysis/workload.h"
#include "cli/common_options.h"
#include "cli/summary.h"

namespace cutaway::cli {
namespace {

Result build(const Arguments& arguments) {
  const std::string path = arguments.text("--output");
  const Engine engine = open_engine(arguments.text("MODEL"), read_engine_options(arguments));
  require_precision(arguments, engine);
  engine.save(path);

  const Description description = engine.describe();
  Summary summary(engine);
  summary.add_tensors("input", engine.inputs());
  summary.add_tensors("output", engine.outputs());
  summary.rows.push_back(
      {"built", formatted("{} in {:.2f} s", counted(std::ssize(description.layers), "layer"), engine.build_seconds())});
  summary.rows.push_back(
      {"memory", formatted("{} of weights, {} of activations", readable_bytes(description.weight_bytes),
                           readable_bytes(description.activation_bytes))});
  summary.rows.push_back({"saved", path});
  summary.result.json.set("engine", path)
      .set("layer_count", description.layers.size())
      .set("weight_bytes", description.weight_bytes)
      .set("activation_bytes", description.activation_bytes);
  return std::move(summary).finish();
}

}  // namespace

Command build_command() {
  const Options own = {
      {.name = "MODEL", .help = "an ONNX file, or an engine to plan again for this machine", .required = true},
      {.name = "--output", .value = "ENGINE", .help = "the file to write", .required = true, .alias = "-o"},
      mark_option(),
  };
  return {"build", "compile and tune a model, and save the engine", own + engine_options(), build};
}

}  // namespace cutaway::cli
