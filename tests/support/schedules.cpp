#include "support/schedules.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "evaluate/evaluate.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

using Kind = Instruction::Kind;

DType held_as(DType dtype) { return is_float(dtype) && dtype != DType::f64 ? DType::f32 : dtype; }

// Each instruction becomes a tensor of [parallel points, domain points], so that the evaluator gives maps their
// meaning.
class Interpreter {
 public:
  Interpreter(const Kernel& kernel, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs)
      : kernel_(kernel), inputs_(inputs), outputs_(outputs), over_domain_(varies_over_domain(kernel)) {
    const int64_t rows = product(std::span(kernel.extents).first(kernel.parallel_axes));
    shape_ = {rows, product(kernel.extents) / rows};
    for (const Tensor& output : outputs) stores_.emplace_back(output.count());
  }

  void run(const Tensor& anchor) {
    for (const Instruction& in : kernel_.body) {
      results_.push_back(in.kind == Kind::anchor ? anchor.converted(held_as(in.dtype)).reshaped(shape_) : compute(in));
      ensure(results_.back().dtype() == held_as(in.dtype), "instruction {} has the wrong type", results_.size() - 1);
    }
    for (const Ints& counts : stores_) {
      ensure(std::ranges::count(counts, 1) == std::ssize(counts), "an element is not stored exactly once");
    }
  }

 private:
  Tensor compute(const Instruction& in) {
    std::vector<Tensor> arguments;
    for (const int argument : in.arguments) arguments.push_back(results_.at(argument));
    if (in.kind == Kind::map) return evaluate(Map{in.fn}, arguments)[0];
    if (in.kind == Kind::cast) {
      return (in.cast.soft ? arguments[0] : evaluate(in.cast, arguments)[0]).converted(held_as(in.dtype));
    }
    if (in.kind == Kind::reduce) return evaluate(Reduce{in.reduction, {1}}, arguments)[0].strided(0, shape_, {1, 0});

    Tensor result(held_as(in.dtype), shape_);
    const std::vector<int> needed = dependencies(in);
    Ints axes(kernel_.extents.size());
    Ints positions(kernel_.body.size());
    for (int64_t point = 0; point < result.count(); ++point) {
      for (const int id : needed) positions[id] = results_[id].get(point).integer();
      const bool holds = std::ranges::all_of(in.guards, [&](const Guard& guard) {
        const int64_t at = guard.index.evaluate(axes, positions);
        return at >= 0 && at < guard.extent;
      });
      result.set(point, at_point(in, point, in.index.evaluate(axes, positions), holds));
      for (size_t axis = axes.size(); axis-- > 0 && ++axes[axis] == kernel_.extents[axis];) axes[axis] = 0;
    }
    return result;
  }

  Scalar at_point(const Instruction& in, int64_t point, int64_t index, bool holds) {
    if (in.kind == Kind::index) return index;
    if (in.kind == Kind::inside) return holds ? 1 : 0;
    if (in.kind == Kind::literal || (in.kind == Kind::load && !holds)) return in.value;
    if (in.kind == Kind::load) {
      const Tensor& input = inputs_.at(in.buffer);
      ensure(input.dtype() == in.dtype && index >= 0 && index < input.count(), "a load is outside {}", input);
      return input.get(index);
    }
    const Scalar argument = results_[in.arguments[0]].get(point);
    if (in.kind == Kind::position) {
      const bool is_valid = argument.integer() >= -in.extent && argument.integer() < in.extent;
      ensure(is_valid || !holds, "position {} is out of range", argument.integer());
      return is_valid ? (argument.integer() + in.extent) % in.extent : 0;
    }
    if (over_domain_[results_.size()] || point % shape_[1] == 0) {
      ensure(outputs_.at(in.buffer).dtype() == in.dtype, "a store has the wrong type");
      ++stores_[in.buffer].at(index);
      outputs_[in.buffer].set(index, argument);
    }
    return argument;
  }

  const Kernel& kernel_;
  const std::vector<Tensor>& inputs_;
  std::vector<Tensor>& outputs_;
  std::vector<bool> over_domain_;
  Ints shape_;
  std::vector<Tensor> results_;
  std::vector<Ints> stores_;  // How often each output element was stored.
};

}  // namespace

void interpret(const Kernel& kernel, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs,
               const Tensor& anchor) {
  Interpreter(kernel, inputs, outputs).run(anchor);
}

Tensor evaluate_anchor(const Group& group, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> operands;
  for (const View& view : group.operands) {
    const DType dtype = group.operand_types[operands.size()].dtype;
    if (view.period == 0) {
      operands.push_back(inputs[view.buffer].strided(view.offset, view.sizes, view.strides).converted(dtype));
    } else {
      std::vector copy{Tensor(dtype, view.sizes)};
      interpret(copy_kernel(view, dtype), {inputs[view.buffer]}, copy);
      operands.push_back(copy[0]);
    }
  }
  return evaluate(group.anchor.value(), operands)[0];
}

void interpret_group(const Group& group, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) {
  interpret(group.kernel, inputs, outputs, group.anchor ? evaluate_anchor(group, inputs) : Tensor());
}

std::vector<Tensor> run_schedule(const Graph& graph, const Schedule& schedule, const std::vector<Tensor>& inputs,
                                 const GroupRunner& run) {
  std::map<Value, Tensor> memory;
  for (size_t position = 0; position < inputs.size(); ++position) memory[graph.inputs()[position]] = inputs[position];
  for (const Group& group : schedule.groups) {
    std::vector<Tensor> read;
    for (const Value input : group.inputs) read.push_back(constant_of(input) ? *constant_of(input) : memory.at(input));
    std::vector<Tensor> written;
    for (const Value output : group.outputs) {
      Tensor& tensor = written.emplace_back(output.dtype(), to_ints(output.shape()));
      std::memset(tensor.data(), 0xff, tensor.bytes());
    }
    if (group.kernel.body.empty()) {
      written[0] = evaluate_anchor(group, read);
    } else {
      run(group, read, written);
    }
    for (size_t position = 0; position < written.size(); ++position)
      memory[group.outputs[position]] = written[position];
  }
  std::vector<Tensor> results;
  for (const Output& output : graph.outputs()) {
    const Value holder = schedule.outputs[results.size()];
    const Ints shape = to_ints(output.value.shape());
    results.push_back(holder ? memory.at(holder).reshaped(shape) : Tensor(output.value.dtype(), shape));
  }
  return results;
}

}  // namespace cutaway
