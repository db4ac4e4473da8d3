#include <algorithm>
#include <cmath>

#include "passes/match.h"
#include "passes/rules.h"

// softmax(q k' * scale + masks) v  =>  attention(q, k, v, mask), in any order of scaling and masking.
namespace cutaway::passes {
namespace {

// A fill this low swallows any score that is added to it in f32, so selecting it and adding it are the same.
constexpr double kSwallowsScores = -1e9;

bool keeps_matrices(Value y) {
  return y.as<Reshape>() && y.rank() >= 2 && y.operand(0).rank() >= 2 && y.dim(-1) == y.operand(0).dim(-1) &&
         y.dim(-2) == y.operand(0).dim(-2);
}

bool casts_floats(Value y) {
  return y.as<Cast>() && is_ordinary_float(y.dtype()) && is_ordinary_float(y.operand(0).dtype());
}

// The x in x * number or x / number, whose factor goes into `scale`.
Value without_number(Value y, double& scale) {
  for (const Fn fn : {Fn::mul, Fn::div}) {
    const auto [x, constant] = with_constant(y, fn);
    const std::optional<double> number = x ? real_constant(constant) : std::nullopt;
    if (!number || !std::isfinite(*number) || *number <= 0 || x.rank() != y.rank()) continue;
    scale *= fn == Fn::mul ? *number : 1 / *number;
    return x;
  }
  return {};
}

// Takes the numbers out of a chain of scalings and views.
Value unscaled(Value y, double& scale) {
  if (const Value x = without_number(y, scale)) return unscaled(x, scale);
  if (y.node().op().role() != Role::view) return y;
  const Value x = unscaled(y.operand(0), scale);
  return x == y.operand(0) ? y : reapplied(y, {x});
}

// A mask for scores of shape `from`, once they are reshaped to `to`.
Value reshaped_mask(Value mask, const Shape& from, const Shape& to) {
  int varying = mask.rank();
  while (varying > 2 && mask.dim(-varying) == 1) --varying;
  const bool same_tail = varying <= std::ssize(to) && std::equal(from.end() - varying, from.end(), to.end() - varying);
  if (same_tail) return with_rank(mask, varying);
  const auto with_own_matrix = [&](Shape shape) {
    std::copy(mask.shape().end() - 2, mask.shape().end(), shape.end() - 2);
    return shape;
  };
  return reshape(broadcast(mask, with_own_matrix(from)), with_own_matrix(to));
}

// product * scale + mask
struct Scores {
  Value product;
  double scale = 1;
  Value mask;  // Null, or what broadcasts to the scores in their present shape.
};

void add_mask(Scores& scores, Value mask) {
  mask = beneath_broadcast(mask);
  scores.mask = scores.mask ? scores.mask + cast(mask, scores.mask.dtype()) : mask;
}

// Whether broadcasting with `mask` leaves the scores their shape, on all but the last `ignored` axes.
bool fits(Value mask, Value scores, int ignored = 0) {
  if (mask.rank() > scores.rank()) return false;
  for (int axis = -mask.rank(); axis < -ignored; ++axis) {
    if (scores.dim(axis) == 1 && mask.dim(axis) != 1) return false;
  }
  return true;
}

std::optional<Scores> as_scores(Value y, int depth = 10) {
  if (depth == 0 || y.use_count() > 1) return {};
  if (y.as<MatMul>()) return Scores{y};
  if (casts_floats(y)) return as_scores(y.operand(0), depth - 1);

  std::optional<Scores> scores;
  double factor = 1;
  if (const Value x = without_number(y, factor)) {
    if (!(scores = as_scores(x, depth - 1))) return {};
    scores->scale *= factor;
    if (scores->mask) scores->mask = scores->mask * factor;
  } else if (keeps_matrices(y)) {
    scores = as_scores(y.operand(0), depth - 1);
    if (scores && scores->mask) scores->mask = reshaped_mask(scores->mask, y.operand(0).shape(), y.shape());
  } else if (is_map(y, Fn::add)) {
    for (size_t side = 0; side < 2 && !scores; ++side) {
      if (fits(y.operand(1 - side), y.operand(side))) scores = as_scores(y.operand(side), depth - 1);
      if (scores) add_mask(*scores, y.operand(1 - side));
    }
  } else if (is_map(y, Fn::select)) {
    const size_t kept = real_constant(y.operand(2)) ? 1 : 2;
    const std::optional<double> fill = real_constant(y.operand(3 - kept));
    if (!fill || !(*fill <= kSwallowsScores) || !fits(y.operand(0), y.operand(kept))) return {};
    if (!(scores = as_scores(y.operand(kept), depth - 1))) return {};
    const Term through = scores->mask ? Term(cast(scores->mask, y.dtype())) : Term(0.0);
    scores->mask =
        kept == 1 ? select(y.operand(0), through, y.operand(2)) : select(y.operand(0), y.operand(1), through);
  }
  return scores;
}

// Where heads are folded into the batch, the projection's width tells how many there are. Any divisor is right,
// but the true one lets the transposes around the attention cancel.
Size heads_within_batch(Value q) {
  Value projection = q;
  while (projection.node().op().role() == Role::view) projection = projection.operand(0);
  if (projection.rank() == 0 || !projection.dim(-1).is_constant() || !q.dim(-1).is_constant() || q.dim(-1) == 0)
    return 1;
  const Size heads = floor_divide(projection.dim(-1), q.dim(-1));
  return heads != 0 && floor_modulo(q.dim(0), heads) == 0 ? heads : 1;
}

Shape with_matrix_of(Value x, Shape leading) {
  leading.insert(leading.end(), x.shape().end() - 2, x.shape().end());
  return leading;
}

Value emit_attention(Value root, Value softmax, const Scores& scores, bool zero_masked_rows) {
  Attention op{.scale = scores.scale, .zero_masked_rows = zero_masked_rows};
  const Value q = unscaled(scores.product.operand(0), op.scale);
  const Value k = unscaled(scores.product.operand(1), op.scale);
  const Shape leading(scores.product.shape().begin(), scores.product.shape().end() - 2);
  const Shape result_leading(root.shape().begin(), root.shape().end() - 2);
  const Size heads = leading.size() >= 2 ? leading.back() : leading.size() == 1 ? heads_within_batch(q) : 1;
  const Size batch = leading.size() >= 2 ? product(std::span(leading).first(leading.size() - 1))
                                         : floor_divide(product(leading), heads);

  const auto by_head = [&](Value x, const Shape& own_leading) {
    return reshape(broadcast(x, with_matrix_of(x, own_leading)), with_matrix_of(x, {batch, heads}));
  };
  Values operands{transpose(by_head(q, leading), {0, 2, 1, 3}), transpose(by_head(k, leading), {0, 3, 1, 2}),
                  transpose(by_head(root.operand(1), result_leading), {0, 2, 1, 3})};
  if (scores.mask) {
    operands.push_back(reshaped_mask(scores.mask, softmax.shape(), with_matrix_of(softmax, {batch, heads})));
  }
  return reshape(transpose(root.graph().emit(op, operands), {0, 2, 1, 3}), root.shape());
}

// The w in select(is_nan(w), 0, w), which PyTorch writes after the softmax for rows that are wholly masked.
Value without_nan_guard(Value y) {
  if (!is_map(y, Fn::select) || !is_number(y.operand(1), 0) || !is_map(y.operand(0), Fn::is_nan)) return {};
  return y.operand(0).operand(0) == y.operand(2) && y.operand(0).use_count() == 1 ? y.operand(2) : Value{};
}

Outcome recognise(Rewriter& rewriter, Value root) {
  if (!root.as<MatMul>()) return Outcome::no_match;
  Value weights = root.operand(0);
  bool guarded = false;
  bool shared = weights.use_count() > 1;
  for (;;) {
    const Value unguarded = without_nan_guard(weights);
    if (!unguarded && !casts_floats(weights) && !keeps_matrices(weights)) break;
    guarded |= static_cast<bool>(unguarded);
    weights = unguarded ? unguarded : weights.operand(0);
    shared |= weights.use_count() > (unguarded ? 2 : 1);
  }
  const Softmax* softmax = weights.as<Softmax>();
  if (!softmax || softmax->log || !is_ordinary_float(root.dtype())) return Outcome::no_match;
  if (softmax->axis != weights.rank() - 1) return rewriter.missed("the softmax is not over the keys");
  if (shared) return rewriter.missed("the attention weights have another reader");
  const std::optional<Scores> scores = as_scores(weights.operand(0));
  if (!scores) return rewriter.missed("the scores are not a scaled and masked product that only the softmax reads");
  if (scores->product.dtype() != root.dtype()) return rewriter.missed("the keys and the values differ in type");
  if (!fits(root.operand(1), root.operand(0), 2)) {
    return rewriter.missed("the same weights serve several sets of values");
  }
  return rewriter.replace(root, emit_attention(root, weights, *scores, guarded && scores->mask));
}

constexpr Rule kRules[] = {{"recognise_attention", recognise}};

}  // namespace

Rules recognise_attention() { return kRules; }

}  // namespace cutaway::passes
