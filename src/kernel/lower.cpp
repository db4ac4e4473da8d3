#include "kernel/lower.h"

#include <algorithm>

#include "kernel/edit.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

using Kind = Instruction::Kind;
using Guards = std::vector<Guard>;

// Where a value is wanted. Unless all guards hold, the coordinates may be out of range and the result is not used.
struct Place {
  Coordinates at;
  Guards guards;

  bool operator==(const Place&) const = default;
};

class Lowering {
 public:
  Lowering(int nest, const Nests& nests, const Cuts& cuts)
      : id_(nest), nest_(nests.all[nest]), nests_(nests), cuts_(cuts) {}

  Group run() && {
    const bool has_anchor = nest_.kind == Nest::Kind::epilogue || nest_.kind == Nest::Kind::opaque;
    if (has_anchor) add_anchor(nest_.members[0]);
    std::ranges::copy_if(nest_.members, std::back_inserter(group_.outputs),
                         [&](Value member) { return cuts_.is_stored(member); });
    if (nest_.kind == Nest::Kind::opaque) return std::move(group_);

    group_.kernel = {nest_.extents, nest_.parallel_axes};
    for (int buffer = 0; buffer < std::ssize(group_.outputs); ++buffer) {
      const Value output = group_.outputs[buffer];
      add({.kind = Kind::store,
           .dtype = output.dtype(),
           .arguments = {get(output, {})},
           .index = nests_.home(output).element,
           .buffer = buffer});
    }
    remove_dead_code(group_.kernel);
    if (!has_anchor) simplify_axes(group_.kernel);
    return std::move(group_);
  }

 private:
  int add(Instruction instruction) { return append(group_.kernel, std::move(instruction)); }
  int literal(DType dtype, Scalar value) { return add({.kind = Kind::literal, .dtype = dtype, .value = value}); }

  int input(Value buffer) {
    const auto position = std::ranges::find(group_.inputs, buffer) - group_.inputs.begin();
    if (position == std::ssize(group_.inputs)) group_.inputs.push_back(buffer);
    return static_cast<int>(position);
  }

  void add_anchor(Value anchor) {
    group_.anchor = anchor.node().op();
    group_.anchor_type = anchor.type();
    group_.origins = anchor.node().origins();
    for (const Value operand : anchor.node().operands()) group_.operand_types.push_back(operand.type());
    for (const OperandView& operand : cuts_.views.at(anchor)) {
      group_.operands.push_back(operand.view);
      group_.operands.back().buffer = input(operand.buffer);
      merge_into(group_.origins, operand.origins);
    }
  }

  // The instruction that gives `value` at `place`. A member of the nest is only ever wanted at its own element.
  int get(Value value, Place place) {
    const bool is_member = nests_.home(value).nest == id_;
    const std::optional<Scalar> number = single_constant(value);
    if (is_member || number) place = {};
    std::vector<std::pair<Place, int>>& known = lowered_[value];
    const auto found = std::ranges::find(known, place, &std::pair<Place, int>::first);
    if (found != known.end()) return found->second;

    int result = 0;
    if (number) {
      result = literal(value.dtype(), *number);
    } else if (is_member) {
      result = compute(value, {unflattened(nests_.home(value).element, sizes_of(value))});
    } else {
      result = is_in_memory(without_reshapes(value)) ? load(value, place) : compute(value, place);
    }
    known.emplace_back(std::move(place), result);
    return result;
  }

  bool is_in_memory(Value value) const { return value.node().op().role() == Role::source || cuts_.is_stored(value); }

  int load(Value value, const Place& place) {
    const Guard bounds{flattened(place.at, sizes_of(value)), count_of(value)};
    for (; value.as<Reshape>(); value = value.operand(0)) merge_into(group_.origins, value.node().origins());
    return add({.kind = Kind::load,
                .dtype = value.dtype(),
                .index = bounds.index,
                .guards = bounds.always_holds() ? Guards() : place.guards,
                .buffer = input(value)});
  }

  int compute(Value value, const Place& place) {
    merge_into(group_.origins, value.node().origins());
    if (only_moves(value)) return get(value.operand(0), {operand_coordinates(value, place.at), place.guards});
    if (const auto* map = value.as<Map>()) {
      Instruction instruction{.kind = Kind::map, .dtype = value.dtype(), .fn = map->fn};
      for (const Value operand : value.node().operands()) {
        instruction.arguments.push_back(get(operand, {unbroadcast(place.at, sizes_of(operand)), place.guards}));
      }
      return add(std::move(instruction));
    }
    if (const auto* cast = value.as<Cast>()) return convert(get(value.operand(0), place), *cast);
    if (value.as<Iota>()) {
      return convert(add({.kind = Kind::index, .dtype = DType::i64, .index = place.at[0]}), Cast{value.dtype()});
    }
    if (const auto* reduce = value.as<Reduce>()) {
      const Value operand = value.operand(0);
      return reduced(get(operand, {unflattened(nests_.home(value).reduced, sizes_of(operand))}), reduce->reduction);
    }
    if (value.as<Pool>()) return pool(value, place);
    if (value.as<Pad>()) return pad(value, place);
    if (value.as<Concat>()) return concatenate(value, place);
    if (value.as<Gather>() || value.as<GatherElements>()) return gather(value, place);
    ensure(value == nest_.members[0], "a {} was fused into its reader", value.node().op().name());
    return add({.kind = Kind::anchor, .dtype = value.dtype()});
  }

  int convert(int argument, const Cast& cast) {
    if (group_.kernel.body[argument].dtype == cast.to) return argument;
    return add({.kind = Kind::cast, .dtype = cast.to, .arguments = {argument}, .cast = cast});
  }

  int reduced(int argument, Reduction reduction) {
    if (product(std::span(nest_.extents).subspan(nest_.parallel_axes)) == 1) return argument;
    const DType dtype = group_.kernel.body[argument].dtype;
    return add({.kind = Kind::reduce, .dtype = dtype, .arguments = {argument}, .reduction = reduction});
  }

  // `value` where the coordinates lie inside it, and elsewhere `otherwise`, unless that is absent.
  int get_or(Value value, Place place, const std::vector<int>& axes_to_check, std::optional<int> otherwise) {
    Guards own;
    for (const int axis : axes_to_check) {
      const Guard guard{place.at[axis], value.dim(axis).value()};
      if (guard.never_holds()) return otherwise ? *otherwise : literal(value.dtype(), 0);
      if (!guard.always_holds()) own.push_back(guard);
    }
    place.guards.insert(place.guards.end(), own.begin(), own.end());
    const int inside = get(value, place);
    if (own.empty() || !otherwise) return inside;

    const Instruction& fill = group_.kernel.body[*otherwise];
    if (Instruction load = group_.kernel.body[inside];
        load.kind == Kind::load && load.guards == place.guards && fill.kind == Kind::literal) {
      load.value = fill.value;
      return add(std::move(load));
    }
    const int holds = add({.kind = Kind::inside, .dtype = DType::boolean, .guards = std::move(own)});
    return add({.kind = Kind::map, .dtype = value.dtype(), .arguments = {holds, inside, *otherwise}, .fn = Fn::select});
  }

  int pool(Value value, Place place) {
    const Pool& pool = *value.as<Pool>();
    const Coordinates taps = axes_over(pool.taps, nest_.parallel_axes);
    std::vector<int> spatial;
    for (int axis = 0; axis < pool.window.rank(); ++axis) {
      Index& at = place.at[spatial.emplace_back(axis + 1)];
      at = at * pool.window.strides[axis] + taps[axis] * pool.window.dilations[axis] -
           pool.window.pad_before[axis].value();
    }
    const int neutral = literal(value.dtype(), neutral_element(pool.reduction, value.dtype()));
    return reduced(get_or(value.operand(0), place, spatial, neutral), pool.reduction);
  }

  int pad(Value value, Place place) {
    const Pad& pad = *value.as<Pad>();
    std::vector<int> padded;
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (pad.before[axis] == 0 && pad.after[axis] == 0) continue;
      place.at[padded.emplace_back(axis)] = place.at[axis] - pad.before[axis].value();
    }
    return get_or(value.operand(0), place, padded, get(value.operand(1), {{}, place.guards}));
  }

  int concatenate(Value value, Place place) {
    const int axis = value.as<Concat>()->axis;
    std::optional<int> result;
    for (const Value part : value.node().operands()) {
      const int64_t length = part.dim(axis).value();
      if (!Guard{place.at[axis], length}.never_holds()) result = get_or(part, place, {axis}, result);
      place.at[axis] = place.at[axis] - length;
    }
    return result ? *result : literal(value.dtype(), 0);
  }

  int gather(Value value, Place place) {
    const Value table = value.operand(0);
    const Value indices = value.operand(1);
    const bool by_element = value.as<GatherElements>() != nullptr;
    const int axis = by_element ? value.as<GatherElements>()->axis : value.as<Gather>()->axis;
    const auto first = place.at.begin() + axis;
    const auto end = first + (by_element ? 1 : indices.rank());
    const int64_t extent = table.dim(axis).value();
    const int position =
        add({.kind = Kind::position,
             .dtype = DType::i64,
             .arguments = {get(indices, {by_element ? place.at : Coordinates(first, end), place.guards})},
             .guards = place.guards,
             .extent = extent});
    if (extent == 0) return convert(position, Cast{value.dtype()});
    place.at.insert(place.at.erase(first, end), Index::position(position, extent));
    return get(table, std::move(place));
  }

  int id_;
  const Nest& nest_;
  const Nests& nests_;
  const Cuts& cuts_;
  Group group_;
  std::map<Value, std::vector<std::pair<Place, int>>> lowered_;
};

}  // namespace

Group lower(int nest, const Nests& nests, const Cuts& cuts) { return Lowering(nest, nests, cuts).run(); }

}  // namespace cutaway
