#include "engine/engine.h"

#include "base/codes.h"
#include "engine/describe.h"
#include "engine/devices.h"
#include "engine/engine_file.h"
#include "engine/state.h"
#include "engine/watch/debug_state.h"

namespace cutaway {
namespace {

std::shared_ptr<Engine::State> open_engine(const BuildOptions& options) {
  const Stopwatch clock;
  if (!(options.tuning_seconds >= 0)) throw Error(codes::usage, "cannot tune for {} seconds", options.tuning_seconds);
  auto state = std::make_shared<Engine::State>(options);
  state->compiler.journal().set_progress_callback(std::exchange(state->options.progress, nullptr));
  log_detail("opened {} in {:.2f} s", state->compiler.device().description(), clock.seconds());
  return state;
}

// It may give null, where only a run can tell the graph.
using VariantMaker = std::function<std::shared_ptr<const Variant>()>;

// Returns why the model fails at `state.sizes`, if those were assumed. Otherwise that is thrown.
std::optional<Error> try_sizes(Engine::State& state, double tuning_seconds, const VariantMaker& make_variant) {
  state.plans.clear();
  try {
    state.variant = make_variant();
    state.compiler.begin_build(tuning_seconds);
    if (state.variant) state.variant->program.plan_ahead(state.sizes.bindings, state.compiler, state.plans);
    return std::nullopt;
  } catch (Error& error) {
    if (state.variant) state.variant->explain(error, state.sizes.bindings);
    if (!state.sizes.assumption || error.blame() != Blame::input) throw;
    return error;
  }
}

// Settles `state.sizes`, and plans for them. Where no guess works, the first stands.
void find_sizes(Engine::State& state, const NamedShapes& given, double tuning_seconds,
                const VariantMaker& make_variant) {
  const PlannedSizes first = state.sizes;
  std::optional<Error> failure = try_sizes(state, tuning_seconds, make_variant);
  for (int guess = 1; failure && guess < kGuesses; ++guess) {
    state.sizes = plan_sizes(state.inputs, given, guess);
    if (state.sizes.shapes != first.shapes && !try_sizes(state, tuning_seconds, make_variant)) failure.reset();
  }
  if (failure) {
    state.sizes = first;
    state.plans.clear();
    if (state.deferred) state.variant = nullptr;
  }
  Journal& journal = state.compiler.journal();
  if (state.sizes.assumption) journal.add(*state.sizes.assumption, Severity::note);
  if (!failure) return;
  journal.warn(Error(*failure).note("those sizes were only assumed, so the engine will plan when it gets inputs"));
  state.unplanned = std::move(*failure)
                        .note("those sizes were only assumed, and larger ones fail too")
                        .help("{}", state.sizes.assumption->help.front());
}

void plan(Engine::State& state, double tuning_seconds, const VariantMaker& make_variant) {
  Compiler& compiler = state.compiler;
  state.debug_tensors = select_tensors(state.variant.get(), state.options.debug_tensors);
  const BuildOptions& options = state.options;
  const NamedShapes& given = options.shapes.empty() ? options.max_shapes : options.shapes;
  state.sizes = plan_sizes(state.inputs, given);
  const auto ends = [&] {
    return range_ends(state.inputs, options.min_shapes, options.max_shapes, state.sizes.bindings);
  };
  ends();  // A range that makes no sense is refused before any time goes to tuning.
  find_sizes(state, given, tuning_seconds, make_variant);
  for (const Bindings& end : ends()) {
    // Where the sizes decide the graph, there is no one program to plan for others.
    if (StagePlans unused; !state.deferred) state.variant->program.plan_ahead(end, compiler, unused);
  }
  compiler.end_build();
  compiler.journal().set_progress_callback(nullptr);
}

void compile(Engine::State& state, Graph graph, double tuning_seconds) {
  state.variant =
      std::make_shared<Variant>(std::move(graph), state.model, ImportOptions(), state.options, state.compiler);
  state.inputs = state.variant->inputs;
  state.outputs = state.variant->outputs;
  plan(state, tuning_seconds, [&] { return state.variant; });
}

void compile(Engine::State& state, const Model& model, double tuning_seconds) {
  state.model = model;
  Imported imported = import_or_throw(model, {.items = state.options.shapes}, state.compiler.journal());
  if (imported.graph) return compile(state, std::move(*imported.graph), tuning_seconds);
  log_detail("the graph depends on the inputs: {}", imported.deferral->reason);
  state.inputs = tensors_of(imported.deferral->inputs);
  state.outputs = tensors_of(imported.deferral->outputs);
  state.deferred.emplace(model, *imported.deferral, state.options, state.compiler);
  plan(state, tuning_seconds, [&] { return state.deferred->find_or_make(state.sizes.shapes, nullptr); });
}

std::string kind_of(const std::string& device) { return device.substr(0, device.find(':')); }

}  // namespace

Engine Engine::build(const std::string& model_path, const BuildOptions& options) {
  const Stopwatch clock;
  Engine engine = build(Model::load(model_path), options);
  engine.state_->seconds = clock.seconds();
  return engine;
}

Engine Engine::build(const Model& model, const BuildOptions& options) {
  const Stopwatch clock;
  const std::shared_ptr<State> state = open_engine(options);
  compile(*state, model, options.tuning_seconds);
  state->seconds = clock.seconds();
  return Engine(state);
}

Engine Engine::build(Graph graph, const BuildOptions& options) {
  const Stopwatch clock;
  const std::shared_ptr<State> state = open_engine(options);
  compile(*state, std::move(graph), options.tuning_seconds);
  state->seconds = clock.seconds();
  return Engine(state);
}

bool Engine::is_engine_file(std::string_view content) { return has_engine_magic(content); }

Engine Engine::load(const std::string& path, const LoadOptions& given) {
  const Stopwatch clock;
  EngineFile file = read_engine_file(path);
  log_detail("read and checked the engine in {:.2f} s", clock.seconds());
  BuildOptions& options = file.options;
  if (!given.device.empty() || !is_available(options.device))
    options.device = given.device.empty() ? "auto" : given.device;
  if (given.threads != 0) options.threads = given.threads;
  if (!given.shapes.empty()) options.shapes = given.shapes;
  options.use_cache = given.use_cache;
  options.progress = given.progress;

  const std::shared_ptr<State> state = open_engine(options);
  const bool fits = state->compiler.adopt(file.findings);
  if (!fits) {
    state->compiler.journal().warn(
        Error(codes::replanned, "`{}` was tuned elsewhere, and has been planned again for {}", path,
              state->compiler.device().description())
            .note("it was tuned for {}: {}", file.findings.machine, file.findings.fingerprint)
            .note("this is {}", state->compiler.findings().fingerprint)
            .help("to load it faster, save it again here: `cutaway build {} -o NEW`", path));
  }
  compile(*state, Model::from_files(std::move(file.model)), fits ? 0 : options.tuning_seconds);
  state->seconds = clock.seconds();
  return Engine(state);
}

void Engine::save(const std::string& path) const {
  if (!state_->model) throw Error(codes::usage, "an engine that was not built from an ONNX model cannot be saved");
  EngineFile file{state_->model->files(), state_->options, state_->compiler.findings()};
  file.options.device = kind_of(device_name());
  write_engine_file(path, file);
}

const std::optional<Model>& Engine::model() const { return state_->model; }
const std::vector<TensorInfo>& Engine::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Engine::outputs() const { return state_->outputs; }
const std::vector<Ints>& Engine::input_shapes() const { return state_->sizes.shapes; }
const BuildOptions& Engine::options() const { return state_->options; }
std::string Engine::device_name() const { return state_->compiler.device().name(); }
std::string Engine::device_description() const { return state_->compiler.device().description(); }
std::string Engine::device_reason() const { return state_->compiler.device_reason(); }
double Engine::build_seconds() const { return state_->seconds; }
size_t Engine::peak_memory_bytes() const { return state_->compiler.device().peak_bytes(); }
Diagnostics Engine::diagnostics() const { return state_->compiler.journal().diagnostics(); }

const std::vector<std::string>& Engine::debug_tensors() const { return state_->debug_tensors; }

std::string Engine::last_rewrite() const {
  if (!state_->variant) return "";
  std::string rewrite = state_->variant->program.graph().provenance().last_rewrite;
  for (const auto& [stage, plan] : state_->plans)
    rewrite = rewrite.empty() ? plan->graph.provenance().last_rewrite : rewrite;
  return rewrite;
}

Description Engine::describe() const {
  if (!state_->variant) return {inputs(), outputs()};
  return cutaway::describe(state_->variant->program, state_->plans, state_->sizes.bindings);
}

std::vector<Tensor> Engine::random_inputs(uint64_t seed) const {
  if (state_->unplanned) throw Error(*state_->unplanned);
  if (state_->variant) return plausible_inputs(state_->variant->program.graph(), input_shapes(), seed);
  Graph bare;
  for (const TensorInfo& input : inputs()) bare.add_input(input.name, input.type);
  return plausible_inputs(bare, input_shapes(), seed);
}

std::vector<Tensor> Engine::in_order(const NamedTensors& named) const {
  std::vector<const Tensor*> given(inputs().size());
  size_t likely = 0;
  for (const auto& [name, tensor] : named) {
    if (std::exchange(given[input_position(inputs(), name, likely++)], &tensor)) {
      throw Error(codes::input_name, "input `{}` is given twice", name);
    }
  }
  std::vector<Tensor> ordered;
  for (const TensorInfo& input : inputs()) {
    const Tensor* tensor = given[ordered.size()];
    if (!tensor) throw Error(codes::input_name, "input `{}` is missing", input.name).help("give it as {}", input.type);
    ordered.push_back(*tensor);
  }
  return ordered;
}

Context Engine::create_context() const { return Context(state_); }

std::vector<Tensor> Engine::run(const std::vector<Tensor>& inputs) const {
  std::optional<Context> context;
  if (const std::scoped_lock lock(state_->pool_mutex); !state_->pool.empty()) {
    context = std::move(state_->pool.back());
    state_->pool.pop_back();
  }
  if (!context) context = Context(std::shared_ptr<State>(std::shared_ptr<State>(), state_.get()));
  std::vector<Tensor> outputs = context->run(inputs);
  const std::scoped_lock lock(state_->pool_mutex);
  state_->pool.push_back(std::move(*context));
  return outputs;
}

}  // namespace cutaway
