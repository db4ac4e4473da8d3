#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

// flatten(transpose(x)) w  =>  flatten(x) w', where w' has its rows in the order in which x has its elements.
Outcome fold_flatten_into_weights(Rewriter& rewriter, Value root) {
  if (!root.as<MatMul>() || !has_constant_weights(root) || !root.operand(0).as<Reshape>()) return Outcome::no_match;
  const Value flat = root.operand(0);
  const Value moved = flat.operand(0);
  if (!moved.as<Transpose>()) return Outcome::no_match;
  const Ints& permutation = moved.as<Transpose>()->permutation;

  int first = 0;  // The first of the axes that become the columns.
  while (first < moved.rank() && product(std::span(moved.shape()).subspan(first)) != flat.dim(-1)) {
    if (permutation[first] != first) return Outcome::no_match;
    ++first;
  }
  Shape rows(moved.shape().begin() + first, moved.shape().end());
  if (rows.empty() || !is_static(rows)) return Outcome::no_match;

  Ints back = inverse_permutation(permutation);
  back.erase(back.begin(), back.begin() + first);
  for (int64_t& axis : back) axis -= first;
  const Value weights = root.operand(1);
  back.push_back(std::ssize(rows));
  rows.push_back(weights.dim(1));
  const Value reordered = reshape(transpose(reshape(weights, rows), back), weights.shape());
  return rewriter.replace(root, matmul(reshape(moved.operand(0), flat.shape()), reordered));
}

constexpr Rule kRules[] = {{"fold_flatten", fold_flatten_into_weights}};

}  // namespace

Rules fold_flatten() { return kRules; }

}  // namespace cutaway::passes
