// Attention, in the standard's form and in those that ONNX Runtime's optimiser writes.
#include <cmath>
#include <utility>

#include "onnx/operators/formulas.h"
#include "onnx/operators/linear.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

// To [batch, length, heads, depth], from [batch, length, heads * depth] or from [batch, heads, length, depth].
Value by_heads(Value x, const Size& heads) {
  Operands(Values{x}).require_rank(0, 3, 4);
  if (x.rank() == 4) return transpose(x, {0, 2, 1, 3});
  return reshape(x, {x.dim(0), x.dim(1), heads, floor_divide(x.dim(2), heads)});
}

Value heads_first(Value x) { return transpose(x, {0, 2, 1, 3}); }
Value merged_heads(Value x) { return reshape(x, {x.dim(0), x.dim(1), x.dim(2) * x.dim(3)}); }

// Keys or values, after those of earlier steps.
Value after(Value past, Value now) { return past ? heads_first(concat({past, heads_first(now)}, 2)) : now; }

Value added(Value mask, Value more) { return mask ? mask + cast(more, mask.dtype()) : more; }

Value penalty_unless(Value allowed, double penalty) {
  return select(allowed, scalar(allowed.graph(), DType::f32, 0), penalty);
}

// With `earlier` set, the attention is causal, and that many keys precede the first query.
Value attend(Call& n, Value q, Value k, Value v, Value mask, const std::optional<Size>& earlier) {
  if (!q.dim(3).is_constant()) n.defer(*n.entry(0), /*needs_elements=*/false);
  const double given = n.real("scale", 0);
  Attention attention{given != 0 ? given : 1 / std::sqrt(static_cast<double>(q.dim(3).value())), earlier == Size(0)};
  if (earlier && !attention.causal) {
    const Value query = unsqueeze(iota(n.graph(), q.dim(1)), 1);
    mask =
        added(mask, penalty_unless(less_equal(iota(n.graph(), k.dim(1)), query + number(query, *earlier)), -kInfinity));
  }
  return n.graph().emit(attention, mask ? Values{q, k, v, mask} : Values{q, k, v});
}

Data standard_attention(Call& n) {
  if (n.real("softcap") != 0 || n.wants(3) || n.has(6) || n[2].dtype() != n[0].dtype()) return n.expand();
  const bool is_merged = n[0].rank() == 3;
  const Value q = by_heads(n[0], is_merged ? n.integer("q_num_heads") : 0);
  const Value k = after(n.get(4), by_heads(n[1], is_merged ? n.integer("kv_num_heads") : 0));
  const Value v = after(n.get(5), by_heads(n[2], is_merged ? n.integer("kv_num_heads") : 0));
  Value mask = n.get(3);
  if (mask)
    mask = mask.dtype() == DType::boolean ? penalty_unless(mask, -kInfinity)
           : is_float(mask.dtype())       ? mask
                                          : cast(mask, DType::f32);
  if (mask && mask.rank() > 0 && mask.dim(-1) != 1 && provably_less(mask.dim(-1), k.dim(1))) {
    mask = padded(mask, mask.rank() - 1, 0, k.dim(1) - mask.dim(-1), -kInfinity);
  }
  const Size earlier = n.has(4) ? n[4].dim(2) : 0;
  const Value y = attend(n, q, k, v, mask, n.flag("is_causal") ? std::optional(earlier) : std::nullopt);
  return {is_merged ? merged_heads(y) : heads_first(y), heads_first(k), heads_first(v)};
}

// From the lengths of the sequences, or from ones and zeros for each key or each pair of query and key.
Value padding_mask(Call& n, int position, Value k) {
  if (!n.has(position)) return {};
  const Value given = cast(n.ranked(position, 1, 3), DType::i64);
  if (given.rank() == 1 && provably_differ(given.dim(0), k.dim(0))) throw n.unsupported("a mask of start positions");
  const Value allowed = given.rank() == 1 ? less(iota(n.graph(), k.dim(1)), unsqueeze(given, 1)) : less(0, given);
  const Value mask = penalty_unless(unsqueeze(allowed, 1), n.real("mask_filter_value", -10000));
  return mask.rank() == 4 ? mask : unsqueeze(mask, 1);
}

std::optional<Size> keys_before(const Call& n, Value q, Value k) {
  return n.flag("unidirectional") ? std::optional(k.dim(1) - q.dim(1)) : std::nullopt;
}

Values multi_head_attention(Call& n) {
  if (n.has(8) || n.has(9) || n.wants(3)) throw n.unsupported("a shared cache, or the scores as an output");
  const Size heads = n.integer("num_heads");
  const auto unpacked = [&](int position, int part) {
    return merged_heads(squeeze(slice(n[position], 3, part, 1), 3));
  };
  Values parts = n[0].rank() == 5   ? Values{unpacked(0, 0), unpacked(0, 1), unpacked(0, 2)}
                 : n[1].rank() == 5 ? Values{n[0], unpacked(1, 0), unpacked(1, 1)}
                                    : Values{n[0], n[1], n[2]};
  Size start = 0;
  for (Value& part : parts) {
    if (n.has(3) && part.rank() == 3)
      part = part + slice(n[3], 0, std::exchange(start, start + part.dim(2)), part.dim(2));
    part = by_heads(part, heads);
  }
  const Value k = after(n.get(6), parts[1]);
  const Value v = after(n.get(7), parts[2]);
  Value mask = padding_mask(n, 4, k);
  if (n.has(5)) mask = added(mask, n[5]);
  return {merged_heads(attend(n, parts[0], k, v, mask, keys_before(n, parts[0], k))), heads_first(k), heads_first(v)};
}

// Self-attention on the three projections, side by side in `product`. The numbers are those of the node's inputs.
Values self_attention(Call& n, Value product, int padding_at, int past_at, Value bias) {
  if (n.flag("do_rotary") || n.flag("past_present_share_buffer"))
    throw n.unsupported("rotary embedding or a shared cache");
  const Value all = n.has(2) ? product + n[2] : product;
  const Shape widths = n.ints("qkv_hidden_sizes").size() == 3 ? to_shape(n.ints("qkv_hidden_sizes"))
                                                              : Shape(3, floor_divide(all.dim(2), 3));
  const auto part = [&](const Size& start, int index) {
    return by_heads(slice(all, 2, start, widths[index]), n.integer("num_heads"));
  };
  const auto past = [&](int index) { return n.has(past_at) ? squeeze(slice(n[past_at], 0, index, 1), 0) : Value(); };
  const Value q = part(0, 0);
  const Value k = after(past(0), part(widths[0], 1));
  const Value v = after(past(1), part(widths[0] + widths[1], 2));
  Value mask = padding_mask(n, padding_at, k);
  if (bias) mask = added(mask, bias);
  const Value y = merged_heads(attend(n, q, k, v, mask, keys_before(n, q, k)));
  return {y, n.wants(1) ? concat({unsqueeze(heads_first(k), 0), unsqueeze(heads_first(v), 0)}, 0) : Value()};
}

Values projecting_attention(Call& n) {
  return self_attention(n, matmul(n.ranked(0, 3, 3), n.ranked(1, 2, 2)), 3, 4, n.get(5));
}

Values quantised_attention(Call& n) {
  const Value sums = cast(integer_product(n.ranked(0, 3, 3), n.get(6), n.ranked(1, 2, 2), n.get(7)), DType::f32);
  return self_attention(n, cast(sums * (at_least_f32(n.single(3)) * at_least_f32(n[4])), n[2].dtype()), 5, 8, {});
}

// Turns pairs of the first elements of each head of [batch, length, heads, depth], by angles from two tables.
Value rotated(Value x, Value positions, Value cosines, Value sines, const Size& half, bool is_interleaved) {
  const auto rows = [&](Value table) { return unsqueeze(gather(slice(table, 1, 0, half), positions, 0), 2); };
  const Value first = slice(x, 3, 0, half, is_interleaved ? 2 : 1);
  const Value second = is_interleaved ? slice(x, 3, 1, half, 2) : slice(x, 3, half, half);
  const Value real = first * rows(cosines) - second * rows(sines);
  const Value imaginary = first * rows(sines) + second * rows(cosines);
  const Value turned = is_interleaved ? reshape(concat({unsqueeze(real, 4), unsqueeze(imaginary, 4)}, 4),
                                                {x.dim(0), x.dim(1), x.dim(2), half * 2})
                                      : concat({real, imaginary}, 3);
  return x.dim(3) == half * 2 ? turned : concat({turned, slice(x, 3, half * 2, x.dim(3) - half * 2)}, 3);
}

Value rotary_embedding(Call& n) {
  if (n.flag("is_packed_batching")) throw n.unsupported("`is_packed_batching`");
  const Size width = n.flag("rotary_embedding_dim") ? n.integer("rotary_embedding_dim") : n.ranked(2, 2, 2).dim(1) * 2;
  const Value x =
      by_heads(n[0], n.flag("num_heads") ? n.integer("num_heads") : floor_divide(n.ranked(0, 3, 4).dim(-1), width));
  const Value positions = n[1].rank() == 2 ? n[1] : n.single(1) + unsqueeze(iota(n.graph(), x.dim(1)), 0);
  const Value y =
      rotated(x, positions, n.ranked(2, 2, 2), n.ranked(3, 2, 2), floor_divide(width, 2), n.flag("interleaved"));
  return n[0].rank() == 3 ? merged_heads(y) : heads_first(y);
}

// A cache of `length` places: each sequence has `earlier` [batch, 1] of the past's, then those of `now`, then zeros.
Value written_after(Value past, Value now, Value earlier, const Size& length) {
  const Size& steps = now.dim(1);
  const Value step = unsqueeze(iota(now.graph(), length), 0) - earlier;
  const Value row = positions_along(earlier, 0) * number(step, steps) + clamp(step, 0, number(step, steps - 1));
  const Value fresh = heads_first(gather(reshape(now, {now.dim(0) * steps, now.dim(2), now.dim(3)}), row, 0));
  const Value place = reshape(step, {step.dim(0), 1, length, 1});
  const Value later = select(less(place, number(place, steps)), fresh, 0);
  return select(less(place, 0), past ? Term(padded(past, 2, 0, length - past.dim(2))) : Term(0), later);
}

// Causal. Input 5 gives the position of each sequence's last token, and input 6 the longest sequence's length.
Values group_query_attention(Call& n) {
  if (n.real("softcap", 0) != 0 || n.integer("smooth_softmax", -1) > 0 || n.has(10) || n.has(11) || n.has(12) ||
      n.wants(3)) {
    throw n.unsupported("a soft cap, a bias, sinks, a quantised cache, or the scores as an output");
  }
  const Size heads = n.integer("num_heads");
  const Size key_heads = n.integer("kv_num_heads");
  const auto part = [&](int position, const Size& first, const Size& count) {
    if (n.has(1)) return by_heads(n.ranked(position, 3, 3), count);
    return slice(by_heads(n.ranked(0, 3, 3), heads + key_heads * 2), 2, first, count);
  };
  Value q = part(0, 0, heads);
  Value k = part(1, heads, key_heads);
  const Value last = reshape(cast(n[5], DType::i64), {q.dim(0), 1});
  const Value earlier = map(Fn::max, last - number(last, q.dim(1) - 1), 0);  // A padded prompt has none.
  const Value positions = earlier + iota(n.graph(), q.dim(1));
  if (n.flag("do_rotary")) {
    const Value cosines = n.ranked(7, 2, 2);
    const Value sines = n.ranked(8, 2, 2);
    const Value at = n.has(9) ? n.ranked(9, 2, 2) : positions;
    for (Value* x : {&q, &k}) *x = rotated(*x, at, cosines, sines, cosines.dim(1), n.flag("rotary_interleaved"));
  }
  const Size length = max(n.size(6, Sign::not_negative), n.has(3) ? n.ranked(3, 4, 4).dim(2) : 0);
  const Value keys = written_after(n.get(3), k, earlier, length);
  const Value values =
      written_after(n.has(3) ? n.ranked(4, 4, 4) : Value(), part(2, heads + key_heads, key_heads), earlier, length);

  const Value age = reshape(positions, {q.dim(0), 1, q.dim(1), 1}) - iota(n.graph(), length);
  const int64_t window = n.integer("local_window_size", -1);
  const Value allowed = window > 0 ? both(less_equal(0, age), less(age, window)) : less_equal(0, age);
  const Value y =
      attend(n, q, heads_first(keys), heads_first(values), penalty_unless(allowed, -kInfinity), std::nullopt);
  return {merged_heads(y), keys, values};
}

constexpr Operator kOperators[] = {
    {"Attention", standard_attention},
    {"com.microsoft:Attention", projecting_attention},
    {"com.microsoft:GroupQueryAttention", group_query_attention},
    {"com.microsoft:MultiHeadAttention", multi_head_attention},
    {"com.microsoft:QAttention", quantised_attention},
    {"com.microsoft:RotaryEmbedding", rotary_embedding},
};

}  // namespace

Family attention_operators() { return kOperators; }

}  // namespace cutaway::importer
