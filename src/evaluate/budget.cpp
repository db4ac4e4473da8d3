#include "evaluate/budget.h"

#include <algorithm>

#include "ops/builder.h"

namespace cutaway {
namespace {

constexpr double kFreeWork = 0x1p30;
constexpr double kFreeBytes = 0x1p28;
constexpr double kWorkPerWeightByte = 256;
constexpr double kBytesPerWeightByte = 8;  // Bytes may be widened to doubles.
constexpr double kWorkPerElement = 4;      // To read or write it.

// Empty axes count as 1, since loops still run over the others.
double elements_in(std::span<const Size> shape) {
  double count = 1;
  for (const Size& size : shape) count *= std::max(size.upper_bound(), 1.0);
  return count;
}

double work_of_expansion(const Node& node) {
  Graph graph;
  Values operands;
  for (const Value operand : node.operands()) operands.push_back(graph.add_input("", operand.type()));
  graph.add_output("", node.op().expand(operands));
  double work = 0;
  for (const Node* part : graph.nodes()) work += work_of(*part);
  return work;
}

// How many terms make one element of the result.
double terms_of(Value result) {
  if (result.as<MatMul>()) return result.operand(0).dim(-1).upper_bound();
  if (result.as<Conv>() || result.as<ConvTranspose>())
    return elements_in(std::span(result.operand(1).shape()).subspan(1));
  if (const auto* pool = result.as<Pool>()) return 8 * kWorkPerElement * elements_in(to_shape(pool->taps));
  if (result.as<Fourier>()) return kWorkPerElement * result.dim(-2).upper_bound();
  return 0;
}

}  // namespace

double work_of(const Node& node) {
  if (node.op().role() == Role::source) return 0;
  if (node.op().is_composite()) return work_of_expansion(node);
  const Value result = node.result();
  if (result.as<Reshape>()) return 0;
  double read = 0;
  for (const Value operand : node.operands()) read += elements_in(operand.shape());
  if (result.as<Slice>()) read = 0;
  if (result.as<Gather>() || result.as<GatherElements>()) read = elements_in(result.operand(1).shape());
  if (result.as<Sort>()) read *= 32;
  return kWorkPerElement * read + (kWorkPerElement + terms_of(result)) * elements_in(result.shape());
}

void FoldingBudget::add_weights(const Tensor& weights) {
  if (weights_.insert(weights.data()).second) weight_bytes_ += static_cast<double>(weights.bytes());
}

bool FoldingBudget::spend(const Node& node) {
  const Value result = node.result();
  if (result.as<Reshape>()) return true;
  const double work = work_ + work_of(node);
  const auto bytes = static_cast<double>(*held_bytes_ + result.type().bytes());
  if (work > kFreeWork + kWorkPerWeightByte * weight_bytes_) return false;
  if (bytes > kFreeBytes + kBytesPerWeightByte * weight_bytes_) return false;
  work_ = work;
  return true;
}

Tensor FoldingBudget::held(Tensor result, const std::vector<Tensor>& operands) const {
  const auto is_viewed = [&](const Tensor& operand) { return operand.data() == result.data(); };
  if (std::ranges::any_of(operands, is_viewed)) return result;
  *held_bytes_ += result.bytes();
  const auto release = [result, held = held_bytes_](std::byte* /*data*/) { *held -= result.bytes(); };
  return {result.dtype(), result.shape(), {result.data(), release}};
}

}  // namespace cutaway
