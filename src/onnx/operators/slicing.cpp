// Operators that cut, join and pad.
#include <algorithm>

#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

constexpr int64_t kFarthest = int64_t{1} << 40;  // Beyond any axis, yet safe to calculate with.

Size tamed(const Size& position) {
  return position.is_constant() ? std::clamp(position.value(), -kFarthest, kFarthest) : position;
}

// A position as Slice reads it: counted from the end if it is negative, then held to the range from `low` to `high`.
Size clamped(const Knowledge& known, const Size& given, const Size& length, int64_t low, const Size& high) {
  const Size position = tamed(given);
  if (position == kFarthest) return high;
  if (position == -kFarthest) return min(low, high);
  if (position == 0 && low == 0 && high == length) return 0;
  if (known.is_not_negative(position)) return min(position, high);
  // length - min(n, ...) cancels against the length, where max(length - n, ...) would not.
  if (provably_less(position, 0)) {
    const Size from_end = length - min(-position, length - low);
    return high == length ? from_end : min(from_end, high);
  }
  return min(max(position + length * known.less(position, 0), low), high);
}

Value slice_axis(const Knowledge& known, Value x, int axis, const Size& start, const Size& end, int64_t step) {
  const Size& length = x.dim(axis);
  const Size last = step > 0 ? length : length - 1;
  const Size first = clamped(known, start, length, 0, last);
  const Size stop = clamped(known, end, length, step > 0 ? 0 : -1, last);
  const Size distance = step > 0 ? stop - first : first - stop;
  const bool is_ordered = step > 0 && (first == 0 || stop == length);
  return slice(x, axis, first, ceil_divide(is_ordered ? distance : max(distance, 0), std::abs(step)), step);
}

// For starts that depend on data. The host reads only the sizes, so that a window that moves keeps its plan.
Value slice_from_data(Call& n, const Ints& axes, const Ints& steps) {
  Values firsts;
  Values counts;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Value length = size_scalar(n.graph(), DType::i64, n[0].dim(axes[i]));
    const auto position = [&](int operand, int64_t low) {
      const Value given =
          cast(slice(reshape(n[operand], {std::ssize(axes)}), 0, static_cast<int64_t>(i), 1), DType::i64);
      return clamp(select(less(given, 0), given + length, given), low, steps[i] > 0 ? length : length - 1);
    };
    const Value first = firsts.emplace_back(position(1, 0));
    const Value distance = steps[i] > 0 ? position(2, 0) - first : first - position(2, -1);
    counts.push_back((map(Fn::max, distance, 0) + (std::abs(steps[i]) - 1)) / std::abs(steps[i]));
  }
  const Shape sizes = n.known().read_sizes(concat(counts, 0), Sign::not_negative);
  Value x = n[0];
  for (size_t i = 0; i < axes.size(); ++i)
    x = gather(x, iota(n.graph(), sizes[i]) * steps[i] + firsts[i], static_cast<int>(axes[i]));
  return x;
}

Value slice_axes(Call& n) {
  const bool is_listed = n.opset() < 10 && n.op_type() == "Slice";
  const int64_t count = is_listed ? std::ssize(n.ints("starts")) : n.length(1);
  const int64_t ends_given = is_listed ? std::ssize(n.ints("ends")) : n.length(2);
  const Ints axes = n.axes(n.ints("axes", 3).value_or(identity_permutation(static_cast<int>(count))));
  Ints steps = n.has(4) ? n.ints(4) : Ints(count, 1);
  if (ends_given != count || std::ssize(axes) != count || std::ssize(steps) != count) {
    throw Error(codes::shape_mismatch, "the slice has {} starts, {} ends, {} axes and {} steps", count, ends_given,
                axes.size(), steps.size())
        .help("give one of each for every axis that is cut");
  }
  for (int64_t& step : steps) {
    if (step == 0) throw Error(codes::invalid_attribute, "a step cannot be 0").label(n.label(4, "holds 0"));
    step = tamed(step).value();
  }
  if (!is_listed && !n.known().sizes(n[1]) && !n.known().is_constant(n[1])) return slice_from_data(n, axes, steps);
  const Shape starts = is_listed ? to_shape(n.ints("starts")) : n.sizes(1, Sign::any);
  const Shape ends = is_listed ? to_shape(n.ints("ends")) : n.sizes(2, Sign::any);
  Value x = n[0];
  for (int64_t i = 0; i < count; ++i)
    x = slice_axis(n.known(), x, static_cast<int>(axes[i]), starts[i], ends[i], steps[i]);
  return x;
}

Shape equal_parts(Call& n, const Size& length) {
  const int count = n.result_count();
  if (n.integer("num_outputs", count) != count) {
    throw Error(codes::invalid_attribute, "`num_outputs` is {}, but the node has {} outputs", n.integer("num_outputs"),
                count);
  }
  Shape parts(count, n.opset() < 18 ? floor_divide(length, count) : ceil_divide(length, count));
  if (n.opset() >= 18) parts.back() = length - parts[0] * (count - 1);
  return parts;
}

Values split(Call& n) {
  const int axis = n.axis(n.integer("axis"));
  const Size& length = n[0].dim(axis);
  Shape parts = n.has(1) ? n.sizes(1, Sign::not_negative) : to_shape(n.ints("split"));
  if (parts.empty()) parts = equal_parts(n, length);
  Size total = 0;
  for (const Size& part : parts) total = total + part;
  if (std::ssize(parts) != n.result_count() || provably_differ(total, length)) {
    throw Error(codes::shape_mismatch, "cannot split the size {} into {} for {} outputs", length, parts,
                n.result_count())
        .label(n.label(0, formatted("has {} on axis {}", length, axis)))
        .help("give a size for each output, so that they add up to {}", length);
  }
  Values results;
  Size start = 0;
  for (const Size& part : parts) {
    results.push_back(slice(n[0], axis, start, part));
    start = start + part;
  }
  return results;
}

Value concatenate(Call& n) {
  const Values parts = n.operands();
  const auto deepest = std::ranges::max_element(parts, {}, &Value::rank);
  const int axis = n.axis(n.integer("axis"), deepest->rank());
  if (std::ranges::all_of(parts, [&](Value part) { return part.rank() == deepest->rank(); }))
    return concat(parts, axis);
  std::vector<std::string> types;
  for (const Value part : parts) types.push_back(to_string(part.type()));
  Error error(codes::shape_mismatch, "cannot concatenate {} along axis {}: their ranks differ", joined(types, ", "),
              axis);
  for (int position = 0; position < n.count(); ++position) {
    error.primary().labels.push_back(n.label(position, formatted("has rank {}", parts[position].rank())));
  }
  throw std::move(error).help("reshape or unsqueeze the operands to rank {}", deepest->rank());
}

// Where each position of a padded axis reads from.
Value padding_sources(Graph& graph, const std::string& mode, const Size& length, const Size& before,
                      const Size& after) {
  Value position = iota(graph, before + length + after);
  position = position - number(position, before);
  if (mode == "edge") return clamp(position, 0, number(position, length - 1));
  if (mode == "wrap") return map(Fn::mod, position, number(position, length));
  const Value last = number(position, length - 1);
  return last - map(Fn::abs, map(Fn::mod, position, last * 2) - last);
}

Value pad(Call& n) {
  Value x = n[0];
  const std::string mode = n.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Shape pads = n.opset() < 11 ? to_shape(n.ints("pads")) : n.sizes(1, Sign::any);
  const Ints axes = n.has(3) ? n.axes(n.ints(3)) : identity_permutation(x.rank());
  if (pads.size() != 2 * axes.size()) {
    throw Error(codes::shape_mismatch, "{} axes need {} pads, but there are {}", axes.size(), 2 * axes.size(),
                pads.size())
        .label(n.label(0, formatted("has rank {}", x.rank())))
        .help("list the pads before each axis, then those after each");
  }
  Pad growth{Shape(x.rank()), Shape(x.rank())};
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<int>(axes[i]);
    const auto positive = [&](const Size& amount) {
      return n.known().is_not_negative(amount) ? amount : max(amount, 0);
    };
    const Size before = growth.before[axis] = positive(pads[i]);
    const Size after = growth.after[axis] = positive(pads[axes.size() + i]);
    x = slice(x, axis, before - pads[i], x.dim(axis) - (before - pads[i]) - (after - pads[axes.size() + i]));
    if (mode != "constant" && (before != 0 || after != 0)) {
      x = gather(x, padding_sources(n.graph(), mode, x.dim(axis), before, after), axis);
    }
  }
  if (mode != "constant" || (growth.before == Shape(x.rank()) && growth.after == growth.before)) return x;
  const bool has_fill = n.has(2) && n[2].type().count() != 0;
  return n.graph().emit(growth, {x, has_fill ? n.single(2) : scalar(n.graph(), x.dtype(), n.real("value", 0))});
}

Value triangle(Call& n) {
  const Value x = n.ranked(0, 2, kAnyNumber);
  const Value diagonal = positions_along(x, x.rank() - 1) - positions_along(x, x.rank() - 2);
  const Term k = n.has(1) ? Term(n.single(1)) : Term(0);
  return select(n.flag("upper") ? less_equal(k, diagonal) : less_equal(diagonal, k), x, 0);
}

// `border` is left, top, right and bottom. `scale` gives the height and the width in place of the last two.
Value crop(Call& n) {
  const Value x = n.ranked(0, 4, 4);
  const Ints border = n.ints("border");
  const Ints scale = n.ints("scale");
  if (border.size() != 4 || (!scale.empty() && scale.size() != 2)) {
    throw Error(codes::invalid_attribute, "`border` needs 4 numbers, and `scale` 2 or none");
  }
  const Size height = scale.empty() ? x.dim(2) - border[1] - border[3] : scale[0];
  const Size width = scale.empty() ? x.dim(3) - border[0] - border[2] : scale[1];
  return slice(slice(x, 2, border[1], height), 3, border[0], width);
}

constexpr Operator kOperators[] = {
    {"Concat", concatenate},
    {"Pad", pad},
    {"Slice", slice_axes},
    {"Split", split},
    {"Trilu", triangle},

    // These were experimental, and left the standard with ONNX 1.5.
    {"Crop", crop},
    {"DynamicSlice", slice_axes},
};

}  // namespace

Family slicing_operators() { return kOperators; }

}  // namespace cutaway::importer
