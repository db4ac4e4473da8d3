#include "analysis/debug/calculator.h"

#include "engine/watch/side_work.h"
#include "evaluate/evaluate.h"
#include "ops/builder.h"

namespace cutaway::debug {

struct Calculator::Cpu {
  Compiler compiler{{.device = "cpu", .use_cache = false}};
  std::map<std::string, Program> programs;
  Runner runner{compiler};
  SideWork side{compiler};
};

namespace {

bool is_heavy(const Op& op, const std::vector<Tensor>& operands, const Type& result) {
  constexpr double kFewMultiplications = 1 << 20;
  if (result.dtype != DType::f32) return false;
  const auto outputs = static_cast<double>(result.count().value());
  if (op.is<MatMul>()) return outputs * static_cast<double>(operands[0].shape().back()) > kFewMultiplications;
  if (op.is<Attention>()) return outputs * static_cast<double>(operands[1].shape()[1]) > kFewMultiplications;
  return outputs * static_cast<double>(operands[1].count()) >
         kFewMultiplications * static_cast<double>(operands[1].shape()[0]);
}

}  // namespace

Calculator::Calculator(bool reference_only) : reference_only_(reference_only) {}
Calculator::~Calculator() = default;

Calculator::Cpu& Calculator::cpu() {
  if (!cpu_) cpu_ = std::make_unique<Cpu>();
  return *cpu_;
}

TensorStatistics Calculator::statistics(const Tensor& tensor) { return cpu().side.statistics(Array(tensor)); }

std::vector<Tensor> Calculator::operator()(const Op& op, const std::vector<Tensor>& operands) {
  if (reference_only_ || !(op.is<MatMul>() || op.is<Conv>() || op.is<ConvTranspose>() || op.is<Attention>())) {
    return evaluate(op, operands);
  }
  // The fast convolutions take only constant weights.
  const bool holds_weights = op.is<Conv>() || op.is<ConvTranspose>();
  const Arrays inputs(operands.begin(), operands.end() - (holds_weights ? 1 : 0));
  auto graph = std::make_shared<Graph>();
  Values values;
  for (const Array& input : inputs) values.push_back(graph->add_input("", {input.dtype(), to_shape(input.shape())}));
  if (holds_weights) values.push_back(constant(*graph, operands[1]));
  graph->add_output("", graph->emit(op, values));
  if (!is_heavy(op, operands, graph->outputs()[0].value.type())) return evaluate(op, operands);

  Cpu& host = cpu();
  const auto program = host.programs.try_emplace(to_string(*graph), graph, host.compiler.weights()).first;
  const Tensor result = host.runner.executor().to_host(host.runner.run(program->second, inputs)[0]);
  if (holds_weights) {
    host.runner.latest_plans.clear();
    host.runner.executor().forget_plans();
    host.programs.erase(program);
  }
  return {result};
}

}  // namespace cutaway::debug
