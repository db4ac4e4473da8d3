#include <algorithm>

#include "base/codes.h"
#include "engine/describe.h"
#include "engine/state.h"
#include "engine/watch/debug_state.h"
#include "runtime/layer_times.h"

namespace cutaway {

struct Context::State {
  explicit State(std::shared_ptr<Engine::State> shared)
      : engine(std::move(shared)),
        variant(engine->variant),
        debug(engine->debug_tensors, engine->compiler),
        runner(engine->compiler),
        executor(runner.executor()) {}

  const Program& program() const { return variant->program; }

  // It changes nothing if it throws.
  void plan_for(const Arrays& arrays) {
    Bindings checked = bind_inputs(engine->inputs, arrays);
    std::shared_ptr<const Variant> fitting = engine->variant;
    if (engine->deferred) {
      std::vector<Ints> shapes;
      for (const Array& array : arrays) shapes.push_back(array.shape());
      fitting = engine->deferred->find_or_make(shapes, [&](size_t input) { return executor.to_host(arrays[input]); });
      checked = bind_inputs(fitting->inputs, arrays);
    }
    const Stage* only = fitting->program.only_stage();
    try {
      plan = only ? only->plan_for(checked, engine->compiler) : nullptr;
    } catch (Error& error) {
      fitting->explain(error, checked);
      throw;
    }
    stage = only;
    variant = std::move(fitting);
    bindings = std::move(checked);
    runner.latest_plans.clear();
    if (plan) runner.latest_plans[stage] = plan;
  }

  void set_inputs(const Arrays& arrays, bool may_share) {
    if (!has_inputs || engine->deferred || !std::ranges::equal(arrays, inputs, is_alike)) plan_for(arrays);
    // What is released first gets taken again, so that addresses recur and the recording stays in use.
    has_inputs = has_run = false;
    bound = nullptr;
    inputs.clear();
    outputs.clear();
    for (const Array& array : arrays) inputs.push_back(may_share ? executor.to_device(array) : executor.copy_of(array));
    has_inputs = true;
  }

  void bind() {
    Arrays operands;
    operands.reserve(stage->inputs.size());
    for (const size_t position : program().positions_of_first_inputs()) operands.push_back(inputs[position]);
    outputs = allocate_outputs(*plan, executor);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (is_alike(targets[i], outputs[i]) && executor.is_usable(targets[i])) outputs[i] = targets[i];
    }
    bound = executor.bind(plan, operands, outputs);
  }

  void enqueue() {
    require(has_inputs, "a run needs inputs: call set_inputs() first");
    require(targets.empty() || targets.size() == variant->outputs.size(), "there must be one buffer for each output");
    has_run = false;
    try {
      launch();
    } catch (Error& error) {
      // A program of several stages plans as it goes, and so meets sizes that do not fit only here.
      if (error.primary().code.name == codes::shape_mismatch.name) variant->explain(error, bindings);
      throw;
    }
    if (!targets.empty()) fill_targets();
    has_run = true;
  }

  void launch() {
    if (debug.is_active()) {
      bound = nullptr;
      outputs = debug.run(runner, variant, inputs);
    } else if (stage) {
      if (!bound) bind();
      bound->run();
    } else {
      outputs.clear();
      runner.latest_plans.clear();
      outputs = runner.run(program(), inputs);
    }
  }

  void fill_targets() {
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!targets[i].memory()) continue;
      if (!is_alike(targets[i], outputs[i])) {
        throw Error(targets[i].dtype() == outputs[i].dtype() ? codes::input_shape : codes::input_type,
                    "the buffer for output `{}` is {}{}, but the output is {}{}", variant->outputs[i].name,
                    targets[i].dtype(), targets[i].shape(), outputs[i].dtype(), outputs[i].shape());
      }
      if (targets[i].memory() != outputs[i].memory()) executor.copy(targets[i], outputs[i]);
    }
  }

  static bool is_alike(const Array& a, const Array& b) { return a.dtype() == b.dtype() && a.shape() == b.shape(); }
  static void require(bool holds, std::string_view message) {
    if (!holds) throw Error(codes::usage, "{}", message);
  }

  std::shared_ptr<Engine::State> engine;
  std::shared_ptr<const Variant> variant;
  DebugState debug;
  Arrays inputs;
  Arrays outputs;
  Arrays targets;
  Bindings bindings;
  bool has_inputs = false;
  bool has_run = false;
  const Stage* stage = nullptr;  // These three are for a program of one stage, which needs no runner.
  std::shared_ptr<const CompiledPlan> plan;
  std::shared_ptr<BoundPlan> bound;
  Runner runner;  // It comes last, to wait for the device before any memory goes.
  Executor& executor;
};

Context::Context(std::shared_ptr<Engine::State> engine) : state_(std::make_unique<State>(std::move(engine))) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

void Context::set_inputs(const std::vector<Tensor>& inputs) {
  state_->set_inputs(Arrays(inputs.begin(), inputs.end()), /*may_share=*/false);
}

void Context::share_inputs(const Arrays& inputs) { state_->set_inputs(inputs, /*may_share=*/true); }

void Context::set_output_buffers(Arrays buffers) {
  state_->targets = std::move(buffers);
  state_->bound = nullptr;
}

void Context::enqueue() { state_->enqueue(); }
void Context::wait() {
  if (state_->variant) state_->runner.check_faults(state_->program());
}
Stream& Context::stream() { return state_->executor.stream(); }

std::vector<Tensor> Context::outputs() {
  State::require(state_->has_run, "there are no outputs yet: call enqueue() first");
  Executor& executor = state_->executor;
  std::vector<Tensor> tensors;
  for (const Array& output : state_->outputs) {
    const bool would_share = output.host() || executor.device().is_host();
    const Tensor tensor = executor.to_host(output);
    tensors.push_back(would_share ? duplicate(tensor) : tensor);
  }
  wait();
  return tensors;
}

Arrays Context::take_outputs() {
  State& state = *state_;
  State::require(state.has_run, "there are no outputs yet: call enqueue() first");
  Arrays outputs = std::exchange(state.outputs, {});
  state.has_run = false;
  state.bound = nullptr;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (i < state.targets.size() && state.targets[i].memory()) {
      outputs[i] = state.targets[i];
    } else if (!state.stage) {
      outputs[i] = state.executor.copy_of(outputs[i]);  // It may be an input, a weight or another output.
    }
  }
  return outputs;
}

std::vector<Tensor> Context::run(const std::vector<Tensor>& inputs) {
  set_inputs(inputs);
  enqueue();
  return outputs();
}

const std::vector<TensorInfo>& Context::output_info() const {
  return state_->variant ? state_->variant->outputs : state_->engine->outputs;
}

std::vector<double> Context::time(int runs) {
  std::vector<double> times = stream().time_each(std::max(runs, 0), [&](int) { enqueue(); });
  wait();
  return times;
}

Description Context::describe() const {
  const State& state = *state_;
  if (!state.has_inputs) return Engine(state.engine).describe();
  return cutaway::describe(state.program(), state.runner.latest_plans, state.bindings);
}

Description Context::profile(int runs) {
  State& state = *state_;
  runs = std::max(runs, 1);
  enqueue();
  if (state.stage && !state.bound) state.bind();
  const ProgramTimes times = state.stage ? ProgramTimes{{state.stage, {time_layers(*state.bound, runs)}}}
                                         : time_program(state.runner, state.program(), state.inputs, runs);
  enqueue();
  wait();
  return cutaway::describe(state.program(), state.runner.latest_plans, state.bindings, &times);
}

void Context::set_debug_listener(DebugListener listener) { state_->debug.listener = std::move(listener); }

std::vector<std::string> Context::watch(const std::vector<std::string>& names) {
  std::vector<std::string> selected = select_tensors(state_->variant.get(), names);
  state_->debug.add(selected);
  return selected;
}

void Context::set_tensor_debug_state(const std::string& name, bool is_on) {
  for (const std::string& one : select_tensors(state_->variant.get(), {name})) state_->debug.set(one, is_on);
}

void Context::set_all_tensors_debug_state(bool is_on) { state_->debug.set_all(is_on); }
void Context::set_unfused_tensors_debug_state(bool is_on) { state_->debug.set_unfused(is_on); }
bool Context::debug_state(const std::string& name) const { return state_->debug.is_on(name); }

Graph Context::unoptimised_graph() const {
  State::require(state_->variant != nullptr, "this model has no graph until it has inputs: call set_inputs() first");
  return state_->variant->import_again(/*all_tensors=*/false);
}

}  // namespace cutaway
