#include "analysis/workload.h"

#include <algorithm>
#include <set>

#include "base/codes.h"
#include "onnx/import.h"

namespace cutaway {
namespace {

// A model is read only once, as it may come through a pipe. Empty for an engine file.
std::optional<Model> model_in(const std::string& path) {
  const Bytes content = read_file(path);
  if (Engine::is_engine_file(content.view())) return std::nullopt;
  return Model::from_bytes(content, path);
}

Engine build_or_load(const std::optional<Model>& model, const std::string& path, const BuildOptions& options) {
  if (model) return Engine::build(*model, options);
  const Engine engine = Engine::load(path, {.device = options.device == "auto" ? "" : options.device,
                                            .threads = options.threads,
                                            .shapes = options.shapes,
                                            .use_cache = options.use_cache,
                                            .progress = options.progress});
  const auto require_as_built = [&](const char* option, auto field) {
    if ((options.*field).empty() || options.*field == engine.options().*field) return;
    throw Error(codes::usage, "{} cannot change an engine that is built", option)
        .help("leave it out, or give the ONNX model in place of the engine");
  };
  require_as_built("--fp32-node", &BuildOptions::fp32_nodes);
  require_as_built("--mark-debug", &BuildOptions::debug_tensors);
  require_as_built("--min-shapes", &BuildOptions::min_shapes);
  require_as_built("--max-shapes", &BuildOptions::max_shapes);
  return engine;
}

// Importing reads no weights, so it costs little beside the build that follows.
std::vector<TensorInfo> inputs_of(const Model& model) {
  const Imported imported = import_model(model);
  if (has_errors(imported.diagnostics)) throw Error(imported.diagnostics);
  std::vector<TensorInfo> inputs;
  if (imported.deferral) {
    for (const auto& [name, dtype, shape] : imported.deferral->inputs)
      inputs.push_back({name, {dtype, shape.value_or(Shape())}});
    return inputs;
  }
  for (const Value& input : imported.graph.value().inputs())
    inputs.push_back({input.as<Input>()->tensor, input.type()});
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
  return build_or_load(model_in(path), path, options);
}

Workload open_workload(const std::string& path, BuildOptions options, const InputFiles& files, MissingInputs missing) {
  const std::optional<Model> model = model_in(path);
  std::optional<Engine> engine;
  if (files.empty() || !model) engine = build_or_load(model, path, options);
  const std::vector<TensorInfo> inputs = engine ? engine->inputs() : inputs_of(*model);
  Diagnostics notes;
  NamedTensors tensors = read_inputs(files, inputs, options.shapes, notes);
  add_shapes(options.shapes, tensors);

  // Inputs that are made up must agree in size with those that are given.
  const bool makes_up = tensors.size() < inputs.size() && (tensors.empty() || missing == MissingInputs::make_up);
  if (!engine || (makes_up && !tensors.empty())) engine = build_or_load(model, path, options);

  Workload workload{.engine = *engine, .notes = std::move(notes)};
  if (makes_up) {
    const std::vector<Tensor> random = engine->random_inputs(files.seed);
    std::set<std::string> given;
    for (const auto& [name, tensor] : tensors) given.insert(name);
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (given.contains(inputs[index].name)) continue;
      tensors.emplace_back(inputs[index].name, random[index]);
      workload.made_up.push_back(inputs[index].name);
    }
  }
  workload.inputs = engine->in_order(tensors);
  return workload;
}

}  // namespace cutaway
