#include "passes/factors.h"
#include "passes/match.h"
#include "passes/rules.h"

// Makes the transposes that did not cancel as few as they can be.
namespace cutaway::passes {
namespace {

Outcome reshape_in_place_of_transpose(Rewriter& rewriter, Value root) {
  const auto* op = root.as<Transpose>();
  if (!op || !moves_only_unit_axes(root.operand(0).shape(), op->permutation)) return Outcome::no_match;
  return rewriter.replace(root, reshape(root.operand(0), root.shape()));
}

// transpose(reshape(transpose(x)))  =>  reshape(transpose(reshape(x)))
Outcome merge_transposes_across_reshape(Rewriter& rewriter, Value root) {
  const auto* outer = root.as<Transpose>();
  if (!outer || !root.operand(0).as<Reshape>() || root.operand(0).use_count() > 1) return Outcome::no_match;
  const Value first = root.operand(0).operand(0);
  const auto* inner = first.as<Transpose>();
  const std::optional<Factors> factors = inner ? factors_of(first.shape(), root.operand(0).shape()) : std::nullopt;
  if (!factors) return Outcome::no_match;

  const Ints in_memory = flattened(permuted(factors->of_source, inverse_permutation(inner->permutation)));
  const Ints in_result = flattened(permuted(factors->of_result, outer->permutation));
  const Value split = reshape(first.operand(0), permuted(factors->sizes, in_memory));
  const Value moved = transpose(split, permuted(inverse_permutation(in_memory), in_result));
  return rewriter.replace(root, reshape(moved, root.shape()));
}

constexpr Rule kRules[] = {
    {"reshape_in_place_of_transpose", reshape_in_place_of_transpose},
    {"merge_transposes", merge_transposes_across_reshape},
};

}  // namespace

Rules settle_transposes() { return kRules; }

}  // namespace cutaway::passes
