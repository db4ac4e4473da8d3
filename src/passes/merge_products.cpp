#include <algorithm>

#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

// activation(product + bias), where the last two are optional.
struct Branch {
  Value product;
  Value bias;
  std::optional<Fn> activation;
  Value result;
  Origins origins;
};

bool is_pointwise_product(Value x) {
  if (!has_constant_weights(x) || x.as<ConvTranspose>()) return false;
  const Value weights = x.operand(1);
  return x.as<MatMul>() || (x.as<Conv>()->groups == 1 && weights.type().count() == weights.dim(0) * weights.dim(-1));
}

Branch branch_from(Value product) {
  Branch branch{product, {}, {}, product, product.node().origins()};
  const auto extend = [&](Value next) {
    branch.result = next;
    merge_into(branch.origins, next.node().origins());
  };
  if (const Value next = sole_reader(product)) {
    if (const WithConstant sum = with_constant(next, Fn::add); sum && is_per_channel(sum.constant, product)) {
      branch.bias = sum.constant;
      extend(next);
    }
  }
  if (const Value next = sole_reader(branch.result); next && next.as<Map>() && arity(next.as<Map>()->fn) == 1) {
    branch.activation = next.as<Map>()->fn;
    extend(next);
  }
  return branch;
}

// Arithmetic that follows a product runs in its epilogue for free, and would need a kernel after a merged one.
bool has_longer_epilogue(const Branch& branch) {
  const Value next = sole_reader(branch.result);
  return next && (next.as<Map>() || next.as<Cast>());
}

// x w1 + b1, x w2 + b2  =>  slices of x [w1 w2] + [b1 b2]. Attention's three projections become one this way.
Outcome merge_sibling_products(Rewriter& rewriter, Value root) {
  if (!is_pointwise_product(root)) return Outcome::no_match;
  const Value x = root.operand(0);
  const Branch own = branch_from(root);
  if (has_longer_epilogue(own)) return Outcome::no_match;

  std::vector<Branch> branches;
  for (const Node* reader : x.readers()) {
    const Value sibling = reader->result();
    if (!is_pointwise_product(sibling) || to_string(reader->op()) != to_string(root.node().op())) continue;
    Branch branch = branch_from(sibling);
    if (branch.activation == own.activation && !has_longer_epilogue(branch)) branches.push_back(std::move(branch));
  }
  if (branches.size() < 2) return Outcome::no_match;

  Graph& graph = root.graph();
  Values weights;
  Values biases;
  for (const Branch& branch : branches) {
    weights.push_back(branch.product.operand(1));
    biases.push_back(as_vector(branch.bias ? branch.bias : scalar(graph, x.dtype(), 0), branch.product.dim(-1)));
  }
  Value all = reapplied(root, {x, concat(weights, root.as<MatMul>() ? 1 : 0)});
  if (std::ranges::any_of(branches, [](const Branch& branch) { return static_cast<bool>(branch.bias); })) {
    all = all + concat(biases, 0);
  }
  if (own.activation) all = map(*own.activation, all);

  Values old;
  Values parts;
  Size start = 0;
  for (const Branch& branch : branches) {
    graph.set_current_origins(branch.origins);
    old.push_back(branch.result);
    parts.push_back(slice(all, all.rank() - 1, start, branch.product.dim(-1)));
    start = start + branch.product.dim(-1);
  }
  return rewriter.replace(old, parts);
}

constexpr Rule kRules[] = {{"merge_products", merge_sibling_products}};

}  // namespace

Rules merge_products() { return kRules; }

}  // namespace cutaway::passes
