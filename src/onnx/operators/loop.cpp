#include "onnx/operators/loop.h"

#include <algorithm>
#include <charconv>

#include "base/codes.h"
#include "ops/builder.h"

namespace cutaway::importer {
namespace {

constexpr int64_t kMostUnrolledTrips = 4;

// Graph::fresh_symbol() ends each name with its number.
bool is_made_since(const std::string& symbol, int first_symbol) {
  int number = -1;
  std::from_chars(symbol.data() + symbol.find_last_not_of("0123456789") + 1, symbol.data() + symbol.size(), number);
  return symbol.starts_with('_') && number >= first_symbol;
}

// Frees each size of `type` that a trip changes. Returns whether it freed any.
bool loosen(Graph& graph, Type& type, const Type& initial, const Type& next) {
  if (next.dtype != type.dtype) {
    throw Error(codes::type_mismatch, "a carried value enters the loop's body as {}, but leaves it as {}",
                long_name(type.dtype), long_name(next.dtype))
        .help("insert a Cast to {} at the end of the body", long_name(type.dtype));
  }
  if (next.rank() != type.rank()) throw RankChanges();
  bool changed = false;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (type.dim(axis) != initial.dim(axis) || next.dim(axis) == initial.dim(axis)) continue;
    type.shape[axis] = graph.fresh_symbol("carried");
    changed = true;
  }
  return changed;
}

// `trips` is given where it is known beforehand.
Values emit_loop(Target& outer, Values operands, const std::optional<Size>& trips, const LoopBody& body) {
  const int first_symbol = outer.graph.provenance().generated_symbols;
  const Values initial(operands.begin() + 2, operands.end());
  Types types;
  for (const Value value : initial) types.push_back(value.type());
  while (true) {
    Target inner(outer);
    const Value trip = inner.graph.emit(Input{"trip", {DType::i64, {}}});
    const Value condition = inner.graph.emit(Input{"condition", {DType::boolean, {}}});
    Values carried;
    for (const Type& type : types)
      carried.push_back(inner.graph.emit(Input{formatted("carried{}", carried.size()), type}));
    const Trip next = body(inner, trip, condition, carried);
    bool changed = false;
    for (size_t i = 0; i < types.size(); ++i)
      changed |= loosen(outer.graph, types[i], initial[i].type(), next.carried[i].type());
    if (changed) continue;

    const Value goes_on = next.condition ? reshape(next.condition, {}) : condition;
    const bool never_stops = goes_on == condition || single_constant(goes_on) == Scalar(1);
    const Size stack = trips && never_stops ? *trips : outer.graph.fresh_symbol("trips");
    Types results;
    inner.graph.add_output("condition", goes_on);
    for (size_t i = 0; i < types.size(); ++i) {
      inner.graph.add_output(next.carried[i].name(), next.carried[i]);
      results.push_back(seen_from_outside(outer.graph, types[i], first_symbol));
    }
    for (const Value slice : next.slices) {
      inner.graph.add_output(slice.name(), slice);
      Shape& shape = results.emplace_back(seen_from_outside(outer.graph, slice.type(), first_symbol)).shape;
      shape.insert(shape.begin(), stack);
    }
    std::ranges::copy(inner.captures(), std::back_inserter(operands));
    const Loop loop{std::make_shared<Graph>(inner.finish()), static_cast<int>(types.size()), results};
    return outer.graph.add(loop, operands).results();
  }
}

Values loop_operands(Value most_trips, Value condition, const Values& carried) {
  Values operands{most_trips, condition};
  operands.insert(operands.end(), carried.begin(), carried.end());
  return operands;
}

}  // namespace

Values repeat_while(Target& outer, Value most_trips, Value condition, const Values& carried, const LoopBody& body) {
  const std::optional<Shape> limit = outer.known.sizes(most_trips);
  const bool is_counted = limit && outer.known.sizes(condition) == Shape{1};
  return emit_loop(outer, loop_operands(most_trips, condition, carried),
                   is_counted ? std::optional(max(limit->at(0), 0)) : std::nullopt, body);
}

Values repeat(Target& outer, const Size& trips, const Values& carried, const LoopBody& body) {
  const Value always = scalar(outer.graph, DType::boolean, 1);
  if (!trips.is_constant() || trips == 0 || trips.value() > kMostUnrolledTrips) {
    return emit_loop(outer, loop_operands(size_scalar(outer.graph, DType::i64, trips), always, carried), trips, body);
  }
  Values results = carried;
  std::vector<Values> slices;
  for (int64_t trip = 0; trip < trips.value(); ++trip) {
    const Trip next = body(outer, scalar(outer.graph, DType::i64, trip), always, results);
    results = next.carried;
    slices.resize(next.slices.size());
    for (size_t i = 0; i < slices.size(); ++i) slices[i].push_back(next.slices[i]);
  }
  for (const Values& each : slices) results.push_back(stacked(each));
  return results;
}

Value stacked(const Values& slices) {
  Values parts;
  for (const Value slice : slices) parts.push_back(unsqueeze(slice, 0));
  return concat(parts, 0);
}

Type seen_from_outside(Graph& outer, Type type, int first_symbol) {
  for (Size& size : type.shape) {
    const auto is_inner = [&](const std::string& symbol) { return is_made_since(symbol, first_symbol); };
    if (std::ranges::any_of(size.symbols(), is_inner)) size = outer.fresh_symbol("size");
  }
  return type;
}

}  // namespace cutaway::importer
