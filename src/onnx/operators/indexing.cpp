// Operators that read or write by the values of another tensor.
#include <algorithm>

#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

constexpr int64_t kMostCheckedIndices = 1 << 20;

// Indices that are constant are checked now, and the others when the model runs.
void check_indices(Call& n, int first_axis, int depth = 1) {
  if (depth == 0 || !n.known().is_constant(n[1]) || n[1].type().count().value() > kMostCheckedIndices) return;
  if (!n.known().tensor(n[1])) return;
  int64_t position = 0;
  for (const int64_t index : n.ints(1)) {
    const int64_t axis = first_axis + position++ % depth;
    const Size& length = n[0].dim(axis);
    if (!length.is_constant() || (index >= -length.value() && index < length.value())) continue;
    throw Error(codes::index_out_of_range, "the index {} lies outside axis {}, whose size is {}", index, axis, length)
        .label(n.label(0, formatted("has {} on axis {}", length, axis)))
        .label(n.label(1, formatted("holds {}", index)))
        .help("keep the indices from {} to {}, or enlarge the table", -length, length - 1);
  }
}

Value gather_slices(Call& n) {
  const int axis = n.axis(n.integer("axis"));
  check_indices(n, axis);
  return gather(n[0], n[1], axis);
}

Value gather_elements(Call& n) {
  const int axis = n.axis(n.integer("axis"));
  check_indices(n, axis);
  return n.graph().emit(GatherElements{axis}, {n[0], n[1]});
}

// Row-major positions among the axes `first` to `first + depth` of x, from indices whose last axis is `depth` long.
// They are out of range if any index is.
Value flat_positions(Value x, Value indices, int first, int depth) {
  const int last = indices.rank() - 1;
  if (depth == 1) return squeeze(indices, last);
  Value flat = filled(x.graph(), {DType::i64, sizes_between(indices, 0, last)}, 0);
  Value valid = scalar(x.graph(), DType::boolean, 1);
  for (int i = 0; i < depth; ++i) {
    const Value index = wrapped_index(squeeze(slice(indices, last, i, 1), last), x.dim(first + i));
    const Value length = number(index, x.dim(first + i));
    flat = flat * length + index;
    valid = both(valid, both(less_equal(0, index), less(index, length)));
  }
  return select(valid, flat, number(flat, count_between(x, first, first + depth)));
}

int index_depth(Call& n, int64_t batch) {
  const Value indices = n.ranked(1, 1, kAnyNumber);
  if (!indices.dim(-1).is_constant()) n.defer(*n.entry(1), /*needs_elements=*/false);
  const int64_t depth = indices.dim(-1).value();
  if (batch >= 0 && batch < indices.rank() && batch + depth <= n[0].rank()) return static_cast<int>(depth);
  throw Error(codes::shape_mismatch, "indices of {} coordinates after {} batch axes do not fit {}", depth, batch,
              n[0].type())
      .label(n.label(0, formatted("has rank {}", n[0].rank())))
      .label(n.label(1, formatted("has {} on its last axis", depth)));
}

Value gather_nd(Call& n) {
  const Value x = n[0];
  const int depth = index_depth(n, n.integer("batch_dims", 0));
  const auto batch = static_cast<int>(n.integer("batch_dims", 0));
  check_indices(n, batch, depth);
  const Value flat = flat_positions(x, n[1], batch, depth);
  const Size rows = count_between(x, batch, batch + depth);
  const Shape item = sizes_between(x, batch + depth, x.rank());
  Shape shape = flat.shape();
  shape.insert(shape.end(), item.begin(), item.end());
  if (batch == 0) return reshape(gather(reshape(x, {rows, product(item)}), flat, 0), shape);
  const Value table = reshape(x, {count_between(x, 0, batch), rows, product(item)});
  const Value picks = unsqueeze(flattened(flat, batch), 2);
  const Value spread = broadcast(picks, {table.dim(0), picks.dim(1), table.dim(2)});
  return reshape(n.graph().emit(GatherElements{1}, {table, spread}), shape);
}

Combine combination(Call& n) {
  const std::string name = n.choice("reduction", {"none", "add", "mul", "min", "max"});
  for (const Combine combine : {Combine::add, Combine::mul, Combine::min, Combine::max}) {
    if (name == to_string(combine)) return combine;
  }
  return Combine::replace;
}

Value scatter_elements(Call& n) {
  const int axis = n.axis(n.integer("axis"));
  check_indices(n, axis);
  return n.graph().emit(Scatter{axis, combination(n)}, n.operands());
}

Value scatter_nd(Call& n) {
  const Value x = n[0];
  const int depth = index_depth(n, 0);
  check_indices(n, 0, depth);
  const Value flat = flat_positions(x, n[1], 0, depth);
  Shape expected = flat.shape();
  std::ranges::copy(sizes_between(x, depth, x.rank()), std::back_inserter(expected));
  if (provably_differ(n[2].type(), {x.dtype(), expected})) {
    throw Error(codes::shape_mismatch, "the updates are {}, but the indices select {}", n[2].type(), expected)
        .label(n.label(1))
        .label(n.label(2))
        .help("expand or reshape the updates to {}", expected);
  }
  const Value updates = flattened(n[2], flat.rank());
  const Value rows = broadcast(flattened(flat, flat.rank()), updates.shape());
  return reshape(n.graph().emit(Scatter{0, combination(n)}, {flattened(x, depth), rows, updates}), x.shape());
}

Value tensor_scatter(Call& n) {
  const int axis = n.axis(n.integer("axis"));
  const Value update = n.ranked(1, n[0].rank(), n[0].rank());
  Value rows = positions_along(update, axis);
  if (n.has(2)) rows = rows + along(n[2], 0, update.rank());
  if (n.choice("mode", {"linear", "circular"}) == "circular") rows = map(Fn::mod, rows, number(rows, n[0].dim(axis)));
  return n.graph().emit(Scatter{axis}, {n[0], broadcast(rows, update.shape()), update});
}

Value one_hot(Call& n) {
  const int rank = n[0].rank() + 1;
  const int axis = n.axis(n.integer("axis"), rank);
  const Size depth = n.known().read_sizes(reshape(cast(n[1], DType::i64), {}), Sign::not_negative)[0];
  const Value hot = equal(unsqueeze(wrapped_index(n[0], depth), axis), along(iota(n.graph(), depth), axis, rank));
  const Value values = reshape(n[2], {2});
  return select(hot, slice(values, 0, 1, 1), slice(values, 0, 0, 1));
}

Value reverse_sequence(Call& n) {
  const Value x = n.ranked(0, 2, kAnyNumber);
  const int time = n.axis(n.integer("time_axis"));
  const Value lengths = along(n[1], n.axis(n.integer("batch_axis")), x.rank());
  const Value steps = positions_along(x, time);
  const Value sources = select(less(steps, lengths), lengths - steps - 1, steps);
  return n.graph().emit(GatherElements{time}, {x, broadcast(sources, x.shape())});
}

Value non_zero(Graph& graph, Value x) {
  return graph.emit(NonZero{graph.fresh_symbol("found")}, {x.rank() == 0 ? reshape(x, {1}) : x});
}

Value positions_of_non_zero(Call& n) {
  if (n[0].rank() != 1 || !n.known().tensor(n[0])) return non_zero(n.graph(), n[0]);
  // Old exporters write arange(n) as NonZero(ones(n)).
  const std::vector<double> values = n.fixed(0).to_reals();
  Ints positions = identity_permutation(static_cast<int>(values.size()));
  std::erase_if(positions, [&](int64_t position) { return values[position] == 0; });
  return constant(n.graph(), Tensor::from_ints(DType::i64, {1, std::ssize(positions)}, positions));
}

Value compress(Call& n) {
  const Value kept = squeeze(non_zero(n.graph(), n.ranked(1, 1, 1)), 0);
  if (n.has("axis")) return gather(n[0], kept, n.axis(n.integer("axis")));
  return gather(reshape(n[0], {n[0].type().count()}), kept, 0);
}

constexpr Operator kOperators[] = {
    {"Compress", compress},
    {"Gather", gather_slices},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"NonZero", positions_of_non_zero},
    {"OneHot", one_hot},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter},
};

}  // namespace

Family indexing_operators() { return kOperators; }

}  // namespace cutaway::importer
