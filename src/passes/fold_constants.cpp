#include "passes/fold_constants.h"

#include <algorithm>

#include "base/mapped_pages.h"
#include "evaluate/control_flow.h"
#include "evaluate/evaluate.h"
#include "passes/match.h"
#include "passes/rules.h"
#include "passes/weight_arithmetic.h"

namespace cutaway::passes {
namespace {

// Masks and position tables are worth storing up to this many elements. Beyond it, a result may not outgrow its
// operands.
constexpr int64_t kSmall = 1 << 20;
constexpr int64_t kLongestProduct = 1 << 29;  // In multiply-adds.

thread_local FoldingBudget* budget = nullptr;

bool is_small(Value x) { return is_static(x.shape()) && x.type().count().value() <= kSmall; }

// A broadcast is never folded for its own sake, since reading it costs nothing.
bool is_known(Value x) { return constant_of(x) || (constant_of(beneath_broadcast(x)) && is_small(x)); }

bool is_foldable(const Node& node) {
  const Op& op = node.op();
  if (op.role() == Role::dynamic || op.is<Input>() || op.is<Constant>() || op.is<Random>() || op.is<Broadcast>()) {
    return false;
  }
  if (!std::ranges::all_of(node.operands(), is_known) || !is_static(node.result().shape())) return false;
  struct FindSymbols final : Fields {
    void operator()(std::string_view /*name*/, Size& size) override { found |= !size.is_constant(); }
    void operator()(std::string_view /*name*/, Shape& sizes) override { found |= !is_static(sizes); }
    void operator()(std::string_view /*name*/, Type& type) override { found |= !is_static(type.shape); }
    void operator()(std::string_view /*name*/, std::shared_ptr<const Graph>& /*graph*/) override {}
    void text(std::string_view /*name*/, const std::string& /*value*/) override {}
    bool found = false;
  } symbols;
  op.with_fields(symbols);
  return !symbols.found;
}

int64_t stored_elements(const Node& node) {
  int64_t count = 0;
  for (const Value operand : node.operands()) count += constant_of(beneath_broadcast(operand))->count();
  return count;
}

bool takes_long(Value root) {
  const int64_t results = std::max<int64_t>(root.type().count().value(), 1);
  if (root.as<MatMul>()) return root.operand(0).dim(-1).value() > kLongestProduct / results;
  if (!root.as<Conv>() && !root.as<ConvTranspose>()) return false;
  return product(std::span(root.operand(1).shape()).subspan(1)).value() > kLongestProduct / results;
}

Outcome fold(Rewriter& rewriter, Value root) {
  if (takes_long(root)) return rewriter.missed("computing {} while building would take too long", root.type());
  ensure(budget != nullptr, "constants are folded outside a FoldingScope");
  if (!budget->spend(root.node())) {
    return rewriter.missed("folding has used up its time or memory, so {} is computed on each run", root.type());
  }
  std::vector<Tensor> operands;
  for (const Value operand : root.node().operands()) {
    const Tensor& stored = *constant_of(beneath_broadcast(operand));
    operands.push_back(constant_of(operand) ? stored : evaluate(operand.node().op(), {stored}).front());
  }
  const auto replace_by = [&](Tensor result) {
    for (const Tensor& operand : operands) release_mapped_pages(operand.data(), operand.bytes());
    return rewriter.replace(root, constant(root.graph(), budget->held(std::move(result), operands)));
  };
  if (std::optional<Tensor> quick = evaluate_on_weights(root.node().op(), operands))
    return replace_by(*std::move(quick));
  try {
    return replace_by(evaluate(root.node().op(), operands).front());
  } catch (const Error& error) {
    // The node may lie in a branch that is never taken. If it does run, the run reports the fault.
    if (error.blame() != Blame::input) throw;
    return rewriter.missed("{}", error.what());
  }
}

Outcome fold_any(Rewriter& rewriter, Value root) {
  if (!is_foldable(root.node())) return Outcome::no_match;
  if (!is_small(root) && root.type().count().value() > stored_elements(root.node())) return Outcome::no_match;
  return fold(rewriter, root);
}

Outcome fold_small(Rewriter& rewriter, Value root) {
  if (!is_foldable(root.node())) return Outcome::no_match;
  return is_small(root) || root.as<Reshape>() ? fold(rewriter, root) : Outcome::no_match;
}

void add_weights_within(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    if (const auto* weights = node->op().as<Constant>()) budget->add_weights(weights->tensor);
    for (const auto& subgraph : subgraphs_of(*node)) add_weights_within(*subgraph);
  }
}

constexpr Rule kAny[] = {{"fold_constants", fold_any}};
constexpr Rule kSmallOnly[] = {{"fold_constants", fold_small}};

}  // namespace

FoldingScope::FoldingScope() {
  if (!budget) budget = &own_;
}

FoldingScope::FoldingScope(const Graph& graph) : FoldingScope() {
  if (budget == &own_) add_weights_within(graph);
}

FoldingScope::~FoldingScope() {
  if (budget == &own_) budget = nullptr;
}

Rules fold_constants() { return kAny; }
Rules fold_small_constants() { return kSmallOnly; }

}  // namespace cutaway::passes
