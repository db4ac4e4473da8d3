// Resize, one axis at a time: each result is a weighted sum of a few gathered positions.
#include <cmath>

#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

// How one axis changes. The values are f32 scalars, in which ONNX Runtime works out coordinates too.
struct Stretch {
  int axis = 0;
  Size from;
  Size to;
  Value scale;
  Value first;  // The region of interest, as fractions of the axis.
  Value last;
};

Value element(Value list, int64_t position) { return reshape(slice(cast(list, DType::f32), 0, position, 1), {}); }
Value real(Call& n, const Size& size) { return size_scalar(n.graph(), DType::f32, size); }
Size whole(Call& n, Value x) { return n.known().read_sizes(cast(x, DType::i64), Sign::not_negative)[0]; }

std::string transformation(Call& n) {
  if (n.opset() < 11) return "asymmetric";
  return n.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                   "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

Value checked_list(Call& n, int position, int64_t count, std::string_view what) {
  if (n.length(position) == count) return reshape(n[position], {count});
  throw Error(codes::shape_mismatch, "expected {} {}, but got {}", count, what, n.length(position))
      .label(n.label(0, formatted("has rank {}", n[0].rank())))
      .label(n.label(position))
      .help("cover every axis, the batch and the channels too, or name the axes in `axes`");
}

void set_scales(Call& n, Value scales, std::vector<Stretch>& stretches) {
  const std::optional<Tensor> known = n.known().tensor(scales);
  for (int i = 0; i < std::ssize(stretches); ++i) {
    Stretch& stretch = stretches[i];
    if (known && !(known->get(i).real() > 0 && known->get(i).real() < 0x1p31)) {
      throw Error(codes::invalid_attribute, "a scale must be positive, but is {}", known->get(i).real());
    }
    stretch.scale = element(scales, i);
    Value length = real(n, stretch.from) * stretch.scale;
    if (stretch.first) length = length * (stretch.last - stretch.first);
    stretch.to = whole(n, length);
  }
}

void set_sizes(Call& n, std::vector<Stretch>& stretches) {
  checked_list(n, 3, std::ssize(stretches), "sizes");
  const Shape sizes = n.sizes(3, Sign::not_negative);
  const std::string policy = n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Value common;
  for (size_t i = 0; i < stretches.size(); ++i) {
    Stretch& stretch = stretches[i];
    stretch.to = sizes[i];
    stretch.scale = stretch.to == stretch.from ? real(n, 1) : real(n, stretch.to) / real(n, stretch.from);
    common = common ? map(policy == "not_larger" ? Fn::min : Fn::max, common, stretch.scale) : stretch.scale;
  }
  if (policy == "stretch") return;
  for (Stretch& stretch : stretches) {
    stretch.scale = common;
    stretch.to = whole(n, real(n, stretch.from) * common + 0.5);
  }
}

std::vector<Stretch> stretches_of(Call& n) {
  std::vector<Stretch> stretches;
  for (const int64_t axis : n.axes(n.ints("axes", identity_permutation(n[0].rank())))) {
    stretches.push_back({static_cast<int>(axis), n[0].dim(axis)});
  }
  const int64_t count = std::ssize(stretches);
  for (int i = 0; i < count && transformation(n) == "tf_crop_and_resize"; ++i) {
    const Value region = checked_list(n, 1, 2 * count, "bounds in `roi`");
    stretches[i].first = element(region, i);
    stretches[i].last = element(region, count + i);
  }
  const int scales = n.opset() < 11 ? 1 : 2;
  if (const std::vector<double> listed = n.reals("scales"); n.has("scales")) {
    const Tensor tensor = Tensor::from_reals(DType::f32, {std::ssize(listed)}, listed);
    set_scales(n, reshape(constant(n.graph(), tensor), {count}), stretches);
  } else if (n.has(3) && n.length(3) > 0) {
    set_sizes(n, stretches);
  } else {
    set_scales(n, checked_list(n, scales, count, "scales"), stretches);
  }
  return stretches;
}

// Where in the input each position of the result lies.
Value coordinates(Call& n, const Stretch& stretch) {
  const std::string mode = transformation(n);
  const Value i = iota(n.graph(), stretch.to, DType::f32);
  const Value from = real(n, stretch.from);
  const Value to = real(n, stretch.to);
  if (mode == "asymmetric") return i / stretch.scale;
  if (mode == "tf_half_pixel_for_nn") return (i + 0.5) / stretch.scale;
  if (mode == "align_corners") return i * (from - 1) / map(Fn::max, to - 1, 1);
  if (mode == "tf_crop_and_resize") {
    const Value spread = stretch.first * (from - 1) + i * (stretch.last - stretch.first) * (from - 1) / (to - 1);
    return select(less(1, to), spread, (stretch.first + stretch.last) * (from - 1) * 0.5);
  }
  const Value centred = (i + 0.5) / stretch.scale - 0.5;
  if (mode == "pytorch_half_pixel") return select(less(1, to), centred, 0);
  return mode == "half_pixel" ? centred : centred + (from - to / stretch.scale) * 0.5;
}

Value picked(Value x, const Stretch& stretch, Value positions) {
  const Value index = cast(positions, DType::i64);
  return gather(x, clamp(index, 0, number(index, stretch.from - 1)), stretch.axis);
}

Value nearest(Call& n, Value x, const Stretch& stretch, Value at) {
  const std::string mode = n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (n.opset() < 11) return picked(x, stretch, select(less(stretch.scale, 1), map(Fn::ceil, at), map(Fn::floor, at)));
  if (mode == "round_prefer_floor") return picked(x, stretch, map(Fn::ceil, at - 0.5));
  if (mode == "round_prefer_ceil") return picked(x, stretch, map(Fn::floor, at + 0.5));
  return picked(x, stretch, map(mode == "floor" ? Fn::floor : Fn::ceil, at));
}

Value interpolated(Call& n, Value x, const Stretch& stretch, Value at, bool cubic) {
  if (stretch.from == 1) return picked(x, stretch, at);  // The weights add up to 1.
  const int radius = cubic ? 2 : 1;
  // Antialiasing widens the kernel as the axis shrinks.
  const Value sharpness = n.flag("antialias") ? map(Fn::min, stretch.scale, 1) : real(n, 1);
  const Size half = whole(n, map(Fn::ceil, radius / sharpness));
  const Value offsets = iota(n.graph(), 2 * half, DType::f32) - real(n, half - 1);
  const Value positions = unsqueeze(map(Fn::floor, at), 1) + offsets;  // [results, taps]
  const Value distance = map(Fn::abs, positions - unsqueeze(at, 1)) * sharpness;
  Value weights = cubic ? cubic_weight(distance, n.real("cubic_coeff_a")) : map(Fn::relu, 1 - distance);
  if (n.flag("exclude_outside"))
    weights = select(both(less_equal(0, positions), less(positions, real(n, stretch.from))), weights, 0);
  if (n.flag("exclude_outside") || n.flag("antialias")) weights = weights / reduce(Reduction::sum, weights, {1});
  weights = cast(weights, x.dtype());
  if (half != radius) {
    Shape shape(x.rank() + 1 - stretch.axis, 1);
    std::ranges::copy(weights.shape(), shape.begin());
    const Value terms = picked(x, stretch, positions) * reshape(weights, shape);
    return squeeze(reduce(Reduction::sum, terms, {stretch.axis + 1}), stretch.axis + 1);
  }
  Value sum;
  for (int tap = 0; tap < 2 * radius; ++tap) {
    const auto column = [&](Value table) { return squeeze(slice(table, 1, tap, 1), 1); };
    const Value term = picked(x, stretch, column(positions)) * along(column(weights), stretch.axis, x.rank());
    sum = sum ? sum + term : term;
  }
  return sum;
}

Value resize(Call& n) {
  const std::string mode = n.opset() < 10   ? n.choice("mode", {"nearest", "linear", "bilinear"})
                           : n.opset() < 11 ? n.choice("mode", {"nearest", "linear"})
                                            : n.choice("mode", {"nearest", "linear", "cubic"});
  const DType dtype = n[0].dtype();
  Value x = mode == "nearest" || is_float(dtype) ? n[0] : cast(n[0], DType::f32);
  Value inside;
  for (const Stretch& stretch : stretches_of(n)) {
    if (!stretch.first && stretch.to == stretch.from && n.known().sizes(stretch.scale) == Shape{1}) continue;
    const Value at = coordinates(n, stretch);
    x = mode == "nearest" ? nearest(n, x, stretch, at) : interpolated(n, x, stretch, at, mode == "cubic");
    if (!stretch.first) continue;
    const Value within =
        along(both(less_equal(0, at), less_equal(at, real(n, stretch.from - 1))), stretch.axis, x.rank());
    inside = inside ? both(inside, within) : within;
  }
  if (inside) x = select(inside, x, n.real("extrapolation_value"));
  if (x.dtype() == dtype) return x;
  return cast(clamp(map(Fn::round, x), lowest(dtype).real(), highest(dtype).real()), dtype);
}

constexpr Operator kOperators[] = {{"Resize", resize}, {"Upsample", resize}};

}  // namespace

Family resize_operators() { return kOperators; }

}  // namespace cutaway::importer
