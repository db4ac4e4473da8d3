#include "analysis/workload.h"

#include <algorithm>

#include "base/codes.h"
#include "onnx/import.h"

namespace cutaway {
namespace {

bool holds_engine(const std::string& path) { return Engine::is_engine_file(read_file(path).view()); }

// Importing reads no weights, so it costs little beside the build that follows.
std::vector<TensorInfo> inputs_of_model(const std::string& path) {
  const Imported imported = import_model(Model::load(path));
  if (!imported.graph) throw Error(imported.diagnostics);
  std::vector<TensorInfo> inputs;
  for (const Value& input : imported.graph->inputs()) inputs.push_back({input.as<Input>()->tensor, input.type()});
  return inputs;
}

void add_shapes(NamedShapes& shapes, const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    const auto stated = std::ranges::find(shapes, name, &NamedShapes::value_type::first);
    if (stated == shapes.end()) {
      shapes.emplace_back(name, tensor.shape());
    } else if (stated->second != tensor.shape()) {
      throw Error(codes::input_shape, "input `{}` is {} in its file, but {} by --shapes", name, tensor.shape(),
                  stated->second)
          .help("leave it out of --shapes: the file tells its shape");
    }
  }
}

}  // namespace

Engine open_engine(const std::string& path, const BuildOptions& options) {
  if (!holds_engine(path)) return Engine::build(path, options);
  return Engine::load(path, {.device = options.device == "auto" ? "" : options.device,
                             .threads = options.threads,
                             .shapes = options.shapes,
                             .use_cache = options.use_cache,
                             .progress = options.progress});
}

Workload open_workload(const std::string& path, BuildOptions options, const InputFiles& files, MissingInputs missing) {
  std::optional<Engine> engine;
  if (files.empty() || holds_engine(path)) engine = open_engine(path, options);
  const std::vector<TensorInfo> inputs = engine ? engine->inputs() : inputs_of_model(path);
  NamedTensors tensors = read_inputs(files, inputs, options.shapes);
  add_shapes(options.shapes, tensors);

  // Inputs that are made up must agree in size with those that are given.
  const bool makes_up = tensors.size() < inputs.size() && (tensors.empty() || missing == MissingInputs::make_up);
  if (!engine || (makes_up && !tensors.empty())) engine = open_engine(path, options);

  Workload workload{.engine = *engine};
  if (makes_up) {
    const std::vector<Tensor> random = engine->random_inputs(files.seed);
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (std::ranges::count(tensors, inputs[index].name, &NamedTensors::value_type::first) > 0) continue;
      tensors.emplace_back(inputs[index].name, random[index]);
      workload.made_up.push_back(inputs[index].name);
    }
  }
  workload.inputs = engine->in_order(tensors);
  return workload;
}

}  // namespace cutaway
