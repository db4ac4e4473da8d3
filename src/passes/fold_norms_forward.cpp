#include <algorithm>

#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

// (n * g + b) w  =>  n (g w) + b w. The bare norm that remains has nothing to load but its data.
Outcome fold_norm_into_products(Rewriter& rewriter, Value root) {
  const auto* layer = root.as<LayerNorm>();
  const auto* rms = root.as<RmsNorm>();
  if ((!layer && !rms) || root.dtype() != DType::f32 || root.is_output()) return Outcome::no_match;
  const Value scale = root.operand(1);
  const Value bias = layer ? root.operand(2) : Value{};
  const auto is_foldable = [&](Value parameter) {
    return constant_of(parameter) && parameter.dtype() == DType::f32 && is_per_channel(parameter, root);
  };
  if (is_bare_norm(root) || !is_foldable(scale) || (bias && !is_foldable(bias))) return Outcome::no_match;
  Values products;
  for (const Node* reader : root.readers()) {
    if (!reader->op().is<MatMul>() || !has_constant_weights(reader->result())) return Outcome::no_match;
    products.push_back(reader->result());
  }

  Graph& graph = root.graph();
  Values operands{root.operand(0), scalar(graph, DType::f32, 1)};
  if (bias) operands.push_back(scalar(graph, DType::f32, 0));
  const Value bare = reapplied(root, operands);
  Values results;
  for (const Value product : products) {
    Origins origins = product.node().origins();
    merge_into(origins, root.node().origins());
    graph.set_current_origins(origins);
    const Value weights = product.operand(1);
    const Size& width = weights.dim(0);
    const Value scaled = matmul(bare, weights * unsqueeze(as_vector(scale, width), 1));
    results.push_back(bias ? scaled + squeeze(matmul(unsqueeze(as_vector(bias, width), 0), weights), 0) : scaled);
  }
  return rewriter.replace(products, results);
}

constexpr Rule kRules[] = {{"fold_norm_into_product", fold_norm_into_products}};

}  // namespace

Rules fold_norms_forward() { return kRules; }

}  // namespace cutaway::passes
