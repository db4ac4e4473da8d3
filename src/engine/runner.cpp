#include "engine/runner.h"

#include "base/codes.h"
#include "engine/counted_loop.h"
#include "evaluate/binding.h"
#include "evaluate/control_flow.h"
#include "evaluate/evaluate.h"
#include "ops/device_call.h"

namespace cutaway {
namespace {

Arrays launch(Executor& executor, const DeviceCall& call, Arrays operands) {
  Types types;
  DeviceCall::Buffers inputs;
  for (Array& operand : operands) {
    operand = executor.to_device(operand);
    inputs.push_back({types.emplace_back(operand.dtype(), to_shape(operand.shape())), operand.memory().get()});
  }
  Arrays results;
  DeviceCall::Buffers outputs;
  for (const Type& type : call.infer(types)) {
    outputs.push_back({type, results.emplace_back(executor.allocate(type.dtype, to_ints(type.shape))).memory().get()});
  }
  call.on_cuda(inputs, outputs, executor.stream().handle());
  return results;
}

}  // namespace

// What evaluate/control_flow.h needs. Carried and stacked values stay on the device.
struct Runner::Machine {
  Arrays run(const Graph& graph, const Arrays& inputs, const Bindings& bindings) const {
    const auto& subprograms = stage.subprograms;
    return runner.run(*subprograms[&subprograms[0]->graph() == &graph ? 0 : 1], inputs, bindings, observer);
  }
  Tensor to_host(const Array& array) const {
    Tensor tensor = runner.executor_.to_host(array);
    if (!array.host()) runner.check_faults(program);  // No decision may rest on a failed layer's result.
    return tensor;
  }
  static Array from_host(const Tensor& tensor) { return Array(tensor); }
  Array stack(const Arrays& slices) const {
    Ints shape = slices[0].shape();
    shape.insert(shape.begin(), std::ssize(slices));
    Array whole = runner.executor_.allocate(slices[0].dtype(), shape);
    for (size_t i = 0; i < slices.size(); ++i) runner.executor_.copy(whole, slices[i], i * slices[0].bytes());
    return whole;
  }

  Runner& runner;
  const Program& program;
  const Stage& stage;
  Observer* observer;
};

void Runner::check_faults(const Program& program) {
  const int32_t code = executor_.take_fault();
  if (code == 0) return;
  Error error = Error(codes::index_out_of_range, "an index lies outside the axis that it selects from")
                    .help("check the values of the inputs that the indices come from, such as token numbers");
  error.primary().node = node_of_fault(program.graph().provenance(), code);
  throw std::move(error);
}

Arrays Runner::drive(const Program& program, const Stage& stage, const Arrays& operands, Bindings& bindings,
                     Observer* observer) {
  const Node& node = *stage.driven;
  const Machine machine{*this, program, stage, observer};
  Arrays results;
  if (const auto* branch = node.op().as<If>()) {
    results = run_if(machine, *branch, operands, bindings);
  } else if (const auto* loop = node.op().as<Loop>()) {
    std::optional<Arrays> counted;
    if (!observer)
      counted = run_counted_loop(*loop, *stage.subprograms[0], operands, bindings, compiler_, executor_, latest_plans);
    results = counted ? std::move(*counted) : run_loop(machine, *loop, operands, bindings);
  } else if (const DeviceCall* call = device_call_of(node.op()); call && executor_.stream().handle()) {
    results = launch(executor_, *call, operands);
  } else {
    std::vector<Tensor> tensors;
    for (const Array& operand : operands) tensors.push_back(machine.to_host(operand));
    if (node.op().is<ReadSizes>()) bind_read_sizes(node, tensors[0], bindings);
    for (const Tensor& result : evaluate(node.op(), tensors)) results.emplace_back(result);
  }
  ensure(results.size() == node.types().size(), "{} gave {} results", node.op().name(), results.size());
  for (const Value value : node.results()) {
    bind_sizes(value, results[value.index()].dtype(), results[value.index()].shape(), bindings);
  }
  return results;
}

Arrays Runner::run(const Program& program, const Arrays& inputs, Bindings bindings, Observer* observer) {
  std::map<Value, Array> live;
  const auto put = [&](const Values& values, const Arrays& arrays) {
    for (size_t i = 0; i < values.size(); ++i) live[values[i]] = arrays[i];
  };
  const auto get = [&](const Values& values) {
    Arrays arrays;
    for (const Value value : values) {
      const auto found = live.find(value);
      arrays.push_back(found == live.end() ? program.source(value, bindings) : found->second);
    }
    return arrays;
  };

  const Graph& graph = program.graph();
  for (size_t i = 0; i < inputs.size(); ++i)
    bind_sizes(graph.inputs()[i], inputs[i].dtype(), inputs[i].shape(), bindings);
  put(graph.inputs(), inputs);
  if (observer) observer->enter(program, inputs, bindings);

  for (const Stage& stage : program.stages()) {
    if (!stage.outputs.empty()) {
      const std::shared_ptr<const CompiledPlan> plan = latest_plans[&stage] = stage.plan_for(bindings, compiler_);
      Arrays operands = get(stage.inputs);
      for (Array& operand : operands) operand = executor_.to_device(operand);
      const Arrays results = allocate_outputs(*plan, executor_);
      const std::shared_ptr<BoundPlan> bound = executor_.bind(plan, operands, results);
      observer ? observer->run(stage, *plan, *bound, bindings) : bound->run();
      put(stage.outputs, results);
    }
    if (stage.driven) {
      if (observer) observer->before_driven(stage);
      Arrays results;
      try {
        results = drive(program, stage, get(stage.driven->operands()), bindings, observer);
      } catch (Error& error) {
        attribute_to(*stage.driven, error);
        throw;
      }
      if (observer) observer->after_driven(stage, results, bindings);
      put(stage.driven->results(), results);
    }
    for (const Value value : stage.dying) live.erase(value);
  }

  if (observer) observer->leave(bindings);
  Values outputs;
  for (const Output& output : graph.outputs()) outputs.push_back(output.value);
  return get(outputs);
}

}  // namespace cutaway
