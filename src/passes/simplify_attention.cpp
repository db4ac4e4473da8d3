#include <cmath>

#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

// The heads of x, each once, if x holds each of them several times in a row. Otherwise null.
Value distinct_heads(Value x) {
  const Transpose* moved = x.as<Transpose>();
  const Value joined = moved ? x.operand(0) : x;
  const auto axis = static_cast<int>(moved ? moved->permutation[2] : 2);
  Shape shape = joined.shape();
  Value source;
  if (joined.as<Broadcast>()) {
    source = with_rank(joined.operand(0), 4);
    shape[axis] = 1;
    if (source.shape() != shape) return {};
  } else if (joined.as<Reshape>() && joined.operand(0).as<Broadcast>() && joined.operand(0).rank() == 5) {
    source = with_rank(joined.operand(0).operand(0), 5);
    shape[axis] = source.dim(axis);
    Shape split = shape;
    split.insert(split.begin() + axis + 1, 1);
    if (source.shape() != split) return {};
    split[axis + 1] = joined.operand(0).dim(axis + 1);
    if (joined.operand(0).shape() != split) return {};
  } else {
    return {};
  }
  return moved ? transpose(reshape(source, shape), moved->permutation) : reshape(source, shape);
}

// Grouped-query attention is exported with its keys and values repeated.
Outcome share_key_heads(Rewriter& rewriter, Value root) {
  if (!root.as<Attention>()) return Outcome::no_match;
  Values operands = root.node().operands();
  operands[1] = distinct_heads(operands[1]);
  operands[2] = distinct_heads(operands[2]);
  if (!operands[1] || !operands[2] || operands[1].dim(2) != operands[2].dim(2)) return Outcome::no_match;
  return rewriter.replace(root, reapplied(root, operands));
}

// Whether `mask` shows each query the keys up to its own, and hides the rest: as booleans, or as zeros and a fill so
// low that the weights are zero.
bool is_causal_mask(const Tensor& mask, Value attention) {
  const Size& queries = attention.dim(1);
  const Size& keys = attention.operand(1).dim(1);
  if (queries * keys != mask.count() || mask.rank() < 2 || keys != mask.shape().back()) return false;
  const bool is_boolean = mask.dtype() == DType::boolean;
  const double shown = is_boolean ? 1 : 0;
  const double hidden = is_boolean ? 0 : std::max(-1e9, lowest(mask.dtype()).real());
  if (queries != mask.shape()[mask.rank() - 2]) return false;
  for (int64_t i = 0; i < mask.count(); ++i) {
    const double value = mask.get(i).real();
    if (i % keys.value() <= i / keys.value() ? value != shown : !(value <= hidden)) return false;
  }
  return true;
}

// A constant mask that hides nothing, or exactly the future, need not be read.
Outcome drop_plain_mask(Rewriter& rewriter, Value root) {
  const auto* op = root.as<Attention>();
  const Tensor* mask = op && root.node().operands().size() == 4 ? constant_of(root.operand(3)) : nullptr;
  if (!mask) return Outcome::no_match;
  Attention unmasked{op->scale, op->causal};
  if (!is_number(root.operand(3), 0)) {
    if (!is_causal_mask(*mask, root)) return Outcome::no_match;
    unmasked.causal = true;
  }
  return rewriter.replace(root, root.graph().emit(unmasked, {root.operand(0), root.operand(1), root.operand(2)}));
}

// select(triangle and padding, 0, -infinity) is a causal attention with a padding mask, which has one row for all
// queries. A finite fill would give another answer where padding hides all that a query may see.
Outcome split_off_causal_mask(Rewriter& rewriter, Value root) {
  if (!root.as<Attention>() || root.node().operands().size() < 4) return Outcome::no_match;
  Values operands = root.node().operands();
  const Value mask = operands[3];
  if (!is_map(mask, Fn::select) || !is_number(mask.operand(1), 0) || !is_number(mask.operand(2), -INFINITY))
    return Outcome::no_match;
  const auto [padding, triangle] = with_constant(mask.operand(0), Fn::bit_and);
  if (!padding || !is_causal_mask(*constant_of(triangle), root)) return Outcome::no_match;
  Attention causal = *root.as<Attention>();
  causal.causal = true;
  operands[3] = select(padding, mask.operand(1), mask.operand(2));
  return rewriter.replace(root, root.graph().emit(causal, operands));
}

constexpr Rule kRules[] = {{"split_off_causal_mask", split_off_causal_mask},
                           {"share_key_heads", share_key_heads},
                           {"drop_plain_mask", drop_plain_mask}};

}  // namespace

Rules simplify_attention() { return kRules; }

}  // namespace cutaway::passes
