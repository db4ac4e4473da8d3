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
  auto graph = std::make_shared<Graph>();
  Values inputs;
  for (const Tensor& operand : operands)
    inputs.push_back(graph->add_input("", {operand.dtype(), to_shape(operand.shape())}));
  graph->add_output("", graph->emit(op, inputs));
  if (!is_heavy(op, operands, graph->outputs()[0].value.type())) return evaluate(op, operands);

  const Program& program = cpu().programs.try_emplace(to_string(*graph), graph, cpu().compiler.weights()).first->second;
  const Array result = cpu_->runner.run(program, Arrays(operands.begin(), operands.end()))[0];
  return {cpu_->runner.executor().to_host(result)};
}

}  // namespace cutaway::debug
