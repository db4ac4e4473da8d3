#include <algorithm>

#include "api/access.h"

namespace cutaway::v1 {

Engine::State::State(cutaway::Engine built)
    : engine(std::move(built)), inputs(to_public(engine.inputs())), outputs(to_public(engine.outputs())) {}

Engine build(const Network& network, const BuilderConfig& config) {
  const BuildOptions options{.device = config.device,
                             .precision = static_cast<cutaway::Precision>(config.precision),
                             .threads = config.threads,
                             .shapes = {config.shapes.begin(), config.shapes.end()},
                             .min_shapes = {config.min_shapes.begin(), config.min_shapes.end()},
                             .max_shapes = {config.max_shapes.begin(), config.max_shapes.end()},
                             .tuning_seconds = config.tuning_seconds,
                             .use_cache = config.use_cache,
                             .fp32_nodes = config.fp32_nodes,
                             .debug_tensors = Access::marks(network),
                             .progress = to_inner(config.progress)};
  return guarded([&] { return Access::wrap<Engine>(cutaway::Engine::build(Access::state(network).model, options)); });
}

Engine load(const std::string& path, const LoadConfig& config) {
  const LoadOptions options{.device = config.device,
                            .threads = config.threads,
                            .shapes = {config.shapes.begin(), config.shapes.end()},
                            .progress = to_inner(config.progress)};
  return guarded([&] { return Access::wrap<Engine>(cutaway::Engine::load(path, options)); });
}

const std::vector<TensorInfo>& Engine::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Engine::outputs() const { return state_->outputs; }
std::string Engine::device() const { return state_->engine.device_name(); }
Precision Engine::precision() const { return static_cast<Precision>(state_->engine.options().precision); }
std::vector<Diagnostic> Engine::diagnostics() const { return to_public(state_->engine.diagnostics()); }
const std::vector<std::string>& Engine::debug_tensors() const { return state_->engine.debug_tensors(); }

std::vector<EngineLayer> Engine::layers() const {
  std::vector<EngineLayer> layers;
  for (const LayerInfo& layer : guarded([&] { return state_->engine.describe().layers; })) {
    layers.push_back({.name = layer.nodes.empty() ? layer.title : layer.nodes.front().name,
                      .type = layer.title,
                      .tactic = layer.tactic,
                      .inputs = to_public(layer.inputs),
                      .outputs = to_public(layer.outputs)});
    for (const SourceNode& node : layer.nodes) layers.back().onnx_nodes.push_back(node.name);
  }
  return layers;
}

size_t Engine::context_bytes() const {
  return guarded([&] { return state_->engine.describe().activation_bytes; });
}

Context Engine::create_context() const {
  return guarded([&] { return Access::wrap<Context>(state_->engine); });
}

std::vector<Tensor> Engine::run(const std::vector<TensorView>& inputs, const RunOptions& options) const {
  const std::optional<void*> stream = is_on_gpu(inputs, options) ? std::optional(options.stream) : std::nullopt;
  std::unique_lock lock(state_->mutex);
  std::optional<Context> context;
  if (const auto found = std::ranges::find(state_->idle, stream, &State::Idle::stream); found != state_->idle.end()) {
    context = std::move(found->context);
    state_->idle.erase(found);
  }
  lock.unlock();
  if (!context) context = create_context();
  std::vector<Tensor> outputs = context->run(inputs, options);
  lock.lock();
  state_->idle.push_back({stream, std::move(*context)});
  // A caller that makes a stream for each request must not gather a context for each.
  constexpr int kMostStreams = 64;
  const auto has_stream = [](const State::Idle& idle) { return idle.stream.has_value(); };
  if (stream && std::ranges::count_if(state_->idle, has_stream) > kMostStreams) {
    const auto oldest = std::ranges::find_if(state_->idle, has_stream);
    context = std::move(oldest->context);
    state_->idle.erase(oldest);
  }
  lock.unlock();
  return outputs;
}

void Engine::save(const std::string& path) const {
  guarded([&] { state_->engine.save(path); });
}

}  // namespace cutaway::v1
