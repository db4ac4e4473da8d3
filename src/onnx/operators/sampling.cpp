// Operators that read an image between its pixels.
#include "onnx/operators/formulas.h"
#include "onnx/operators/linear.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

// One of the whole positions around a coordinate, as a float, and its share. Outside the image it counts as 0.
struct Tap {
  Value position;
  Value weight;
};

using Taps = std::vector<Tap>;

Taps linear_taps(Value at) {
  const Value low = map(Fn::floor, at);
  return {{low, 1 - (at - low)}, {low + 1, at - low}};
}

Taps cubic_taps(Value at) {
  Taps taps;
  for (int offset = -1; offset <= 2; ++offset) {
    const Value position = map(Fn::floor, at) + offset;
    taps.push_back({position, cubic_weight(map(Fn::abs, position - at), -0.75)});
  }
  return taps;
}

// Combines the weighted pixels at all combinations of taps, as [positions..., channels]. `image` is channels-first.
Value sampled(Value image, Value item, const std::vector<Taps>& axes, Fn combine = Fn::add) {
  Taps corners{{cast(item, DType::i64), Value()}};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    Taps longer;
    for (const Tap& tap : axes[axis]) {
      const Size& length = image.shape()[axis + 2];
      const Value inside = both(less_equal(0, tap.position), less(tap.position, number(tap.position, length)));
      const Value index = cast(select(inside, tap.position, 0), DType::i64);
      const Value weight = select(inside, tap.weight, 0);
      for (const Tap& corner : corners) {
        longer.push_back(
            {corner.position * number(index, length) + index, corner.weight ? corner.weight * weight : weight});
      }
    }
    corners = longer;
  }
  const Value pixels = flattened(channels_last(image), image.rank() - 1);
  Value result;
  for (const Tap& corner : corners) {
    const Value term = cast(gather(pixels, corner.position, 0), corner.weight.dtype()) *
                       unsqueeze(corner.weight, corner.weight.rank());
    result = result ? map(combine, result, term) : term;
  }
  return result;
}

Value column(Value x, int axis, int index) { return squeeze(slice(x, axis, index, 1), axis); }

Value reflected(Value x, double low, Value span) {
  const Value folded = span - map(Fn::abs, map(Fn::mod, x - low, span * 2) - span);
  return select(less(0, span), folded + low, 0);
}

Value grid_sample(Call& n) {
  const Value x = n.ranked(0, 3, 6);
  const Value grid = at_least_f32(n.ranked(1, x.rank(), x.rank()));
  const int rank = x.rank() - 2;
  if (provably_differ(grid.dim(-1), rank) || provably_differ(grid.dim(0), x.dim(0))) {
    throw Error(codes::shape_mismatch, "the grid {} does not fit the input {}", n[1].type(), x.type())
        .label(n.label(0))
        .label(n.label(1, formatted("must be [{}, ..., {}]", x.dim(0), rank)));
  }
  const std::string mode = n.opset() < 20 ? n.choice("mode", {"bilinear", "nearest", "bicubic"})
                                          : n.choice("mode", {"linear", "nearest", "cubic"});
  const std::string padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligned = n.flag("align_corners");
  std::vector<Taps> axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Value length = number(grid, x.dim(axis + 2));
    const Value unit = column(grid, rank + 1, rank - 1 - axis) + 1;
    const Value at = aligned ? unit / 2 * (length - 1) : (unit * length - 1) / 2;
    const auto confined = [&](Value position) {
      if (padding == "reflection") position = reflected(position, aligned ? 0 : -0.5, aligned ? length - 1 : length);
      return padding == "zeros" ? position : clamp(position, 0, length - 1);
    };
    if (mode == "nearest") {
      axes.push_back({{confined(map(Fn::round, at)), number(at, 1)}});
    } else if (mode.ends_with("linear")) {
      axes.push_back(linear_taps(confined(at)));
    } else {
      for (Tap& tap : axes.emplace_back(cubic_taps(at))) tap.position = confined(tap.position);
    }
  }
  return cast(channels_first(sampled(x, along(iota(n.graph(), x.dim(0)), 0, rank + 1), axes)), x.dtype());
}

// Samples lie on the axes [regions, rows, samples of a row, columns, samples of a column].
Value roi_align(Call& n) {
  const Value x = n.ranked(0, 4, 4);
  const bool is_half_pixel = n.opset() >= 16 && n.choice("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Value corners = at_least_f32(n.ranked(1, 2, 2)) * n.real("spatial_scale") - (is_half_pixel ? 0.5 : 0);
  const int64_t ratio = n.integer("sampling_ratio");
  const bool takes_maximum = n.choice("mode", {"avg", "max"}) == "max";
  std::vector<Taps> axes;
  Value used = scalar(n.graph(), DType::boolean, 1);
  Value samples = number(corners, 1);
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t bins = n.integer(axis == 0 ? "output_height" : "output_width");
    const Value start = along(column(corners, 1, 1 - axis), 0, 5);
    const Value extent = along(column(corners, 1, 3 - axis), 0, 5) - start;
    const Value bin = (is_half_pixel ? extent : map(Fn::max, extent, 1)) / bins;
    // Each region has its own number of samples. All get room for the most, and the rest are masked.
    const Value count = ratio > 0 ? number(bin, ratio) : map(Fn::relu, map(Fn::ceil, bin));
    const Value most = map(Fn::max, reduce(Reduction::max, count, identity_permutation(count.rank())), 1);
    const Size room = n.known().read_sizes(cast(most, DType::i64), Sign::not_negative)[0];
    const Value sample = along(iota(n.graph(), room, bin.dtype()), 2 * axis + 2, 5);
    const Value at =
        start + along(iota(n.graph(), bins, bin.dtype()), 2 * axis + 1, 5) * bin + (sample + 0.5) * bin / count;
    const Value length = number(at, x.dim(axis + 2));
    const Value is_near = both(less_equal(-1, at), less_equal(at, length));
    axes.push_back(linear_taps(select(is_near, clamp(at, 0, length - 1), -2)));
    used = both(used, less(sample, count));
    samples = samples * map(Fn::max, count, 1);
  }
  const Value values = sampled(x, along(n.ranked(2, 1, 1), 0, 5), axes, takes_maximum ? Fn::max : Fn::add);
  const Value masked = select(unsqueeze(used, used.rank()), values, takes_maximum ? -kInfinity : 0);
  Value pooled = reduce(takes_maximum ? Reduction::max : Reduction::sum, masked, {2, 4});
  pooled = takes_maximum ? select(equal(pooled, -kInfinity), 0, pooled) : pooled / unsqueeze(samples, samples.rank());
  return cast(channels_first(without_axes(pooled, {2, 4})), x.dtype());
}

// Each bin is the maximum of a masked image, first over its columns and then over its rows.
Value max_roi_pool(Call& n) {
  const Ints bins = n.ints("pooled_shape");
  if (bins.size() != 2) throw Error(codes::invalid_attribute, "`pooled_shape` must hold 2 sizes, but is {}", bins);
  const Value regions = at_least_f32(n.ranked(1, 2, 2));
  const Value corners = map(Fn::floor, regions * n.real("spatial_scale") + 0.5);
  Value y = gather(n.ranked(0, 4, 4), cast(column(regions, 1, 0), DType::i64), 0);
  for (int axis = 3; axis >= 2; --axis) {
    const Value start = along(column(corners, 1, 4 - axis), 0, 5);
    const Value bin = map(Fn::max, along(column(corners, 1, 6 - axis), 0, 5) - start + 1, 1) / bins[axis - 2];
    const Value index = along(iota(n.graph(), bins[axis - 2], bin.dtype()), axis, 5);
    const Value offset = along(iota(n.graph(), y.dim(axis), bin.dtype()), axis + 1, 5) - start;
    const Value inside =
        both(less_equal(map(Fn::floor, index * bin), offset), less(offset, map(Fn::ceil, (index + 1) * bin)));
    y = squeeze(reduce(Reduction::max, select(inside, unsqueeze(y, axis), -kInfinity), {axis + 1}), axis + 1);
  }
  return select(equal(y, -kInfinity), 0, y);
}

// Samples lie on the axes [batch * offset groups, taps..., positions...].
Value deformable_convolution(Call& n) {
  const Value x = n.ranked(0, 3, 5);
  const Value weights = n.ranked(1, x.rank(), x.rank());
  const int rank = x.rank() - 2;
  const Shape taps = sizes_between(weights, 2, x.rank());
  const Shape positions = sizes_between(n.ranked(2, x.rank(), x.rank()), 2, x.rank());
  const Window window = window_of(n, x, taps);
  const Size offset_groups = n.integer("offset_group", 1);
  const Size groups = n.integer("group", 1);

  Shape by_group = x.shape();
  by_group[0] = x.dim(0) * offset_groups;
  by_group[1] = floor_divide(x.dim(1), offset_groups);
  Shape lattice{by_group[0]};
  for (const Shape* part : {&taps, &positions}) lattice.insert(lattice.end(), part->begin(), part->end());
  const Value offsets = reshape(at_least_f32(n[2]), {by_group[0], product(taps), rank, product(positions)});
  const auto steps = [&](int axis) {
    return along(iota(n.graph(), lattice[axis], offsets.dtype()), axis, 2 * rank + 1);
  };
  std::vector<Taps> axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Value plain = steps(1 + axis) * window.dilations[axis] + steps(1 + rank + axis) * window.strides[axis];
    axes.push_back(
        linear_taps(plain - number(plain, window.pad_before[axis]) + reshape(column(offsets, 2, axis), lattice)));
  }
  Value values = cast(sampled(reshape(x, by_group), steps(0), axes), x.dtype());
  if (n.has(4)) values = values * unsqueeze(reshape(n[4], lattice), 2 * rank + 1);

  const Value patches = transpose(
      reshape(values, {x.dim(0), offset_groups, product(taps), product(positions), by_group[1]}), {0, 1, 4, 2, 3});
  const Size depth = weights.dim(1) * product(taps);
  const Value y = matmul(reshape(weights, {groups, floor_divide(weights.dim(0), groups), depth}),
                         reshape(patches, {x.dim(0), groups, depth, product(positions)}));
  Shape shape{x.dim(0), weights.dim(0)};
  shape.insert(shape.end(), positions.begin(), positions.end());
  return n.has(3) ? reshape(y, shape) + along(n[3], 1, x.rank()) : reshape(y, shape);
}

// Adds each column into a padded image, then cuts the padding off.
Value columns_to_image(Call& n) {
  const Value x = n.ranked(0, 3, 3);
  const Shape image = n.sizes(1, Sign::not_negative);
  const Shape taps = n.sizes(2, Sign::not_negative);
  if (image.size() != taps.size()) {
    throw Error(codes::shape_mismatch, "the image {} and the block {} differ in rank", image, taps)
        .label(n.label(1))
        .label(n.label(2));
  }
  const auto rank = static_cast<int>(image.size());
  const Window window = window_of(n, x, taps);
  Shape shape{x.dim(0), floor_divide(x.dim(1), product(taps))};
  Value target = scalar(n.graph(), DType::i64, 0);
  for (int axis = 0; axis < rank; ++axis) {
    const Size length = shape.emplace_back(window.pad_before[axis] + image[axis] + window.pad_after[axis]);
    const Size positions =
        floor_divide(length - (taps[axis] - 1) * window.dilations[axis] - 1, window.strides[axis]) + 1;
    target = target * number(target, length) +
             along(iota(n.graph(), taps[axis]), axis, 2 * rank) * window.dilations[axis] +
             along(iota(n.graph(), positions), rank + axis, 2 * rank) * window.strides[axis];
  }
  const Value updates = reshape(x, {shape[0] * shape[1], target.type().count()});
  const Value zeros = flattened(filled(n.graph(), {x.dtype(), shape}, 0), 2);
  const Value targets = broadcast(flattened(target, 0), updates.shape());
  Value y = reshape(n.graph().emit(Scatter{1, Combine::add}, {zeros, targets, updates}), shape);
  for (int axis = 0; axis < rank; ++axis) y = slice(y, axis + 2, window.pad_before[axis], image[axis]);
  return y;
}

constexpr Operator kOperators[] = {
    {"Col2Im", columns_to_image}, {"DeformConv", deformable_convolution},
    {"GridSample", grid_sample},  {"MaxRoiPool", max_roi_pool},
    {"RoiAlign", roi_align},
};

}  // namespace

Family sampling_operators() { return kOperators; }

}  // namespace cutaway::importer
