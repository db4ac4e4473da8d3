// Sequences and optionals. Their structure is settled by the import, so that only their tensors reach the graph.
#include <algorithm>
#include <utility>

#include "onnx/operators/formulas.h"
#include "onnx/operators/loop.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

constexpr int64_t kLongestSequence = 100'000;

Data sequence(Values items) { return {Datum::sequence_of(std::move(items))}; }

// The operand at `position` as a place in the sequence, of which there are `places`.
int64_t place_in(Call& n, int position, int64_t places) {
  const int64_t length = std::ssize(n.sequence(0));
  const int64_t given = n.has(position) ? n.integer(position) : places - 1;
  const int64_t place = given < 0 ? given + length : given;
  if (place >= 0 && place < places) return place;
  throw Error(codes::index_out_of_range, "position {} lies outside a sequence of {}", given, length).label(n.label(0));
}

Value item_at(Call& n) {
  const Values& items = n.sequence(0);
  const auto is_alike = [&](Value item) { return item.type() == items[0].type(); };
  if (!items.empty() && !n.known().is_constant(n[1]) && std::ranges::all_of(items, is_alike)) {
    return gather(stacked(items), n.single(1), 0);
  }
  return items[place_in(n, 1, std::ssize(items))];
}

Data with_item(Call& n) {
  Values items = n.sequence(0);
  if (!items.empty()) Operands(Values{items[0], n[1]}).require_same_dtype(0, 1);
  items.insert(items.begin() + place_in(n, 2, std::ssize(items) + 1), n[1]);
  return sequence(items);
}

Data without_item(Call& n) {
  Values items = n.sequence(0);
  items.erase(items.begin() + place_in(n, 1, std::ssize(items)));
  return sequence(items);
}

Data split_to_sequence(Call& n) {
  const int axis = n.axis(n.integer("axis"));
  const Size length = n[0].dim(axis);
  Shape parts;
  if (n.has(1) && n[1].rank() > 0) {
    parts = n.sizes(1, Sign::not_negative);
  } else {
    if (!length.is_constant()) n.defer(*n.entry(0), /*needs_elements=*/false);
    const int64_t step = n.has(1) ? n.integer(1) : 1;
    if (step < 1) throw Error(codes::shape_mismatch, "cannot split into parts of {}", step).label(n.label(1));
    if (length.value() / step > kLongestSequence) throw n.unsupported(formatted("over {} parts", kLongestSequence));
    for (int64_t left = length.value(); left > 0; left -= step) parts.emplace_back(std::min(left, step));
  }
  Values items;
  Size start = 0;
  for (const Size& part : parts) {
    const Value item = slice(n[0], axis, std::exchange(start, start + part), part);
    items.push_back(n.has(1) || n.flag("keepdims") ? item : squeeze(item, axis));
  }
  if (!provably_differ(start, length)) return sequence(items);
  throw Error(codes::shape_mismatch, "cannot split the size {} into {}", length, parts)
      .label(n.label(0))
      .label(n.label(1));
}

Value concat_from_sequence(Call& n) {
  const Values& items = n.sequence(0);
  if (items.empty()) throw Error(codes::shape_mismatch, "cannot concatenate an empty sequence").label(n.label(0));
  const bool stacks = n.flag("new_axis");
  const int axis = n.axis(n.integer("axis"), items[0].rank() + (stacks ? 1 : 0));
  return stacks ? move_axis(stacked(items), 0, axis) : concat(items, axis);
}

Data element_of(Call& n) {
  if (n.has(0)) return {n.datum(0)};
  throw Error(codes::invalid_model, "the optional is empty").help("guard the node with OptionalHasElement and If");
}

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", concat_from_sequence},
    {"Optional", [](Call& n) { return Data{n.datum(0)}; }},
    {"OptionalGetElement", element_of},
    {"OptionalHasElement", [](Call& n) { return scalar(n.graph(), DType::boolean, n.has(0) ? 1 : 0); }},
    {"SequenceAt", item_at},
    {"SequenceConstruct", [](Call& n) { return sequence(n.operands()); }},
    {"SequenceEmpty", [](Call& /*n*/) { return sequence({}); }},
    {"SequenceErase", without_item},
    {"SequenceInsert", with_item},
    {"SequenceLength", [](Call& n) { return scalar(n.graph(), DType::i64, std::ssize(n.sequence(0))); }},
    {"SplitToSequence", split_to_sequence},
};

}  // namespace

Family sequence_operators() { return kOperators; }

}  // namespace cutaway::importer
