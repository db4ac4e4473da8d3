#include "passes/value_ranges.h"

#include <algorithm>
#include <array>

#include "base/mapped_pages.h"
#include "passes/match.h"

namespace cutaway::passes {
namespace {

constexpr double kSmallestNormalF16 = 0x1p-14;

Range constant_range(const Tensor& tensor, DType half) {
  const double largest = largest_magnitude(tensor);
  release_mapped_pages(tensor.data(), tensor.bytes());
  if (largest > highest(half).real()) return Range::large;
  return half == DType::f16 && largest > 0 && largest < kSmallestNormalF16 ? Range::unknown : Range::weight;
}

// Positions that meet activations no longer count by their every digit.
Range joined_range(const Node& node, const std::vector<Range>& ranges) {
  Range worst = Range::weight;
  bool has_data = false;
  for (const Value operand : node.operands()) {
    if (operand.dtype() != DType::f32) continue;
    const Range range = ranges[operand.node().id()];
    worst = std::max(worst, range);
    has_data |= range == Range::activation || range == Range::unknown;
  }
  return worst == Range::exact && has_data ? Range::unknown : worst;
}

bool is_bounded(Value x) {
  return std::ranges::any_of(std::array{Fn::sigmoid, Fn::tanh, Fn::erf, Fn::sin, Fn::cos},
                             [&](Fn fn) { return is_map(x, fn); });
}

// As in ELU, where only the exponentials of negative numbers are used.
bool is_limited_above(Value x) {
  const auto compares = [](const Node* reader) {
    return is_map(reader->result(), Fn::less) || is_map(reader->result(), Fn::less_equal);
  };
  return is_map(x, Fn::min) || std::ranges::any_of(x.readers(), compares);
}

Range map_range(const Node& node, const std::vector<Range>& ranges) {
  const Range joined = joined_range(node, ranges);
  const Values& operands = node.operands();
  const auto range_of = [&](Value x) { return ranges[x.node().id()]; };
  if (is_bounded(node.result())) return joined == Range::weight ? Range::weight : Range::activation;
  switch (node.op().as<Map>()->fn) {
    case Fn::exp:
      return is_limited_above(operands[0]) ? Range::unknown : Range::large;
    case Fn::pow:
      return real_constant(operands[1]).value_or(2) <= 1 ? Range::unknown : Range::large;
    case Fn::sinh:
    case Fn::cosh:
    case Fn::tan:
      return Range::large;
    case Fn::sqrt:
    case Fn::rsqrt:
    case Fn::log:
      return Range::unknown;
    case Fn::mul:
      return operands[0] == operands[1] && !is_bounded(operands[0]) ? Range::large : joined;
    case Fn::div:
      if (constant_of(operands[1])) return joined;
      return range_of(operands[0]) == Range::exact ? Range::exact : Range::unknown;
    case Fn::floor:
    case Fn::ceil:
    case Fn::round:
    case Fn::mod:
    case Fn::rem:
      return std::max(joined, Range::unknown);
    default:
      return joined;
  }
}

Range cast_range(Value from) {
  if (is_integer(from.dtype()) && bit_width(from.dtype()) > 8) return Range::exact;
  return from.dtype() == DType::boolean ? Range::weight : Range::unknown;
}

Range range_of(const Node& node, const std::vector<Range>& ranges, DType half) {
  const Op& op = node.op();
  if (const auto* constant = op.as<Constant>()) return constant_range(constant->tensor, half);
  if (op.is<Iota>() || op.is<Sizes>()) return Range::exact;
  if (op.is<Map>()) return map_range(node, ranges);
  if (op.is<Cast>()) return cast_range(node.operands()[0]);
  if (op.is<Softmax>() || op.is<LayerNorm>() || op.is<RmsNorm>() || op.is<GroupNorm>()) return Range::activation;
  if (is_product(node) && !needs_f32(node, ranges, half)) return Range::activation;

  const Range joined = joined_range(node, ranges);
  const auto* reduction = op.as<Reduce>();
  const bool grows =
      reduction && (reduction->reduction == Reduction::sum || reduction->reduction == Reduction::product);
  const bool is_opaque =
      op.role() == Role::dynamic || op.is<Input>() || op.is<Random>() || op.is<Scan>() || op.is<Fourier>();
  return grows || is_opaque ? std::max(joined, Range::unknown) : joined;
}

}  // namespace

bool is_product(const Node& node) {
  const Op& op = node.op();
  return op.is<MatMul>() || op.is<Conv>() || op.is<ConvTranspose>() || op.is<Attention>();
}

bool needs_f32(const Node& product, const std::vector<Range>& ranges, DType half) {
  const auto factors = std::span(product.operands()).first(product.op().is<Attention>() ? 3 : 2);
  return std::ranges::any_of(factors, [&](Value x) {
    const Range range = ranges[x.node().id()];
    return range == Range::exact || (range == Range::large && half == DType::f16);
  });
}

std::vector<Range> value_ranges(const Graph& graph, DType half) {
  std::vector<Range> ranges(graph.id_limit(), Range::unknown);
  for (const Node* node : graph.nodes()) {
    if (node->types().size() == 1 && node->result().dtype() == DType::f32)
      ranges[node->id()] = range_of(*node, ranges, half);
  }
  return ranges;
}

}  // namespace cutaway::passes
