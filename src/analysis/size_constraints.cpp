#include "analysis/size_constraints.h"

#include <algorithm>
#include <set>

#include "ops/builder.h"

namespace cutaway {
namespace {

class Collector {
 public:
  explicit Collector(const Graph& graph) {
    for (const Value input : graph.inputs()) {
      for (const Size& size : input.shape()) {
        for (const std::string& symbol : size.symbols()) given_.insert(symbol);
      }
    }
  }

  void visit(const Node& node) {
    node_ = &node;
    const Op& op = node.op();
    const Values& in = node.operands();
    if (op.is<Reshape>()) require(in[0].type().count(), node.result().type().count());
    if (op.is<MatMul>()) require(in[0].dim(-1), in[1].dim(-2));
    if (const auto* conv = op.as<Conv>()) require(in[0].dim(-1), in[1].dim(-1) * conv->groups);
    if (op.is<Map>() || op.is<Broadcast>()) {
      for (const Value operand : in) {
        for (int axis = -operand.rank(); axis < 0; ++axis) {
          if (operand.dim(axis) != 1)
            require(operand.dim(axis), (op.is<Map>() ? widest(in, axis) : node.result()).dim(axis), true);
        }
      }
    }
    if (const auto* joint = op.as<Concat>()) {
      for (const Value part : in) {
        for (int axis = 0; axis < part.rank(); ++axis) {
          if (axis != joint->axis) require(in[0].dim(axis), part.dim(axis));
        }
      }
    }
  }

  std::vector<SizeConstraint> found;

 private:
  // The first operand that does not simply repeat along this axis.
  static Value widest(const Values& operands, int axis) {
    return *std::ranges::find_if(operands, [&](Value x) { return x.rank() >= -axis && x.dim(axis) != 1; });
  }

  void require(const Size& left, const Size& right, bool broadcasts = false) {
    if (left == right || !seen_.insert(formatted("{}={}", left, right)).second) return;
    std::vector<std::string> symbols = (left - right).symbols();
    for (const std::string& symbol : left.symbols()) {
      if (std::ranges::count(symbols, symbol) == 0) symbols.push_back(symbol);
    }
    if (std::ranges::all_of(symbols, [&](const std::string& symbol) { return given_.contains(symbol); })) {
      found.push_back({left, right, broadcasts, node_, std::move(symbols)});
    }
  }

  const Node* node_ = nullptr;
  std::set<std::string> given_;
  std::set<std::string> seen_;
};

}  // namespace

bool SizeConstraint::holds(const Bindings& bindings) const {
  try {
    const int64_t a = left.substituted(bindings).value();
    const int64_t b = right.substituted(bindings).value();
    return a > 0 && b > 0 && (a == b || (broadcasts && (a == 1 || b == 1)));
  } catch (const Error& error) {  // A size is divided by zero, or overflows.
    if (error.blame() != Blame::input) throw;
    return false;
  }
}

std::vector<SizeConstraint> size_constraints(const Graph& graph) {
  Collector collector(graph);
  for (const Node* node : graph.nodes()) collector.visit(*node);
  return std::move(collector.found);
}

}  // namespace cutaway
