// Convolutions and pooling. The core operators are channels-last, so each is wrapped in transposes.
#include <algorithm>

#include "onnx/operators/formulas.h"
#include "onnx/operators/linear.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

constexpr int64_t kLargestAttribute = int64_t{1} << 31;

Ints per_axis(const Call& n, std::string_view name, int64_t count, int64_t least, int64_t fallback) {
  Ints values = n.ints(name, Ints(count, fallback));
  const auto is_valid = [&](int64_t value) { return value >= least && value < kLargestAttribute; };
  if (std::ssize(values) == count && std::ranges::all_of(values, is_valid)) return values;
  throw Error(codes::invalid_attribute, "`{}` is {}, but must hold {} numbers of at least {}", name, values, count,
              least)
      .label(n.label(0, formatted("has {} spatial axes", n[0].rank() - 2)))
      .help("correct `{}`, or give the input the rank that was meant", name);
}

Window explicit_window(const Call& n, int rank) {
  const Ints pads = per_axis(n, "pads", int64_t{2} * rank, 0, 0);
  return {per_axis(n, "strides", rank, 1, 1), per_axis(n, "dilations", rank, 1, 1),
          Shape(pads.begin(), pads.begin() + rank), Shape(pads.begin() + rank, pads.end())};
}

std::string padding_mode(const Call& n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Size reach(const Window& window, int axis, const Size& taps) { return (taps - 1) * window.dilations[axis] + 1; }

void share_padding(Window& window, int axis, const Size& total, bool more_after) {
  window.pad_before[axis] = floor_divide(more_after ? total : total + 1, 2);
  window.pad_after[axis] = total - window.pad_before[axis];
}

Shape taps_of(const Call& n, Value x, Value weights) {
  if (x.rank() != weights.rank()) {
    throw Error(codes::shape_mismatch, "the input has rank {}, but the weights are for rank {}", x.rank(),
                weights.rank())
        .label(n.label(0, formatted("has rank {}", x.rank())))
        .label(Operands(Values{x, weights}).label(1, formatted("has rank {}", weights.rank())))
        .help("give the input a batch axis, a channel axis, and one axis for each of the kernel's");
  }
  Operands(Values{x}).require_rank(0, 3, kAnyNumber);
  Shape taps = sizes_between(weights, 2, weights.rank());
  const Ints stated = n.ints("kernel_shape");
  if (stated.empty() || !provably_differ(Type{.shape = taps}, Type{.shape = to_shape(stated)})) return taps;
  throw Error(codes::invalid_attribute, "`kernel_shape` is {}, but the weights have a kernel of {}", stated, taps)
      .help("correct `kernel_shape`, or remove it");
}

Value with_bias(Value y, Value bias) {
  if (bias && (bias.rank() != 1 || provably_differ(bias.dim(0), y.dim(-1)))) {
    throw Error(codes::shape_mismatch, "the bias {} does not fit {} filters", bias.type(), y.dim(-1))
        .label(Operands(Values{bias}).label(0, formatted("has {} values", bias.type().count())))
        .help("give the bias the shape [{}]", y.dim(-1));
  }
  return channels_first(bias ? y + bias : y);
}

// [channels, outputs / groups, taps...]  =>  [outputs, taps..., channels / groups]
Value transposed_filters(Call& n, int64_t groups) {
  const Value weights = n[1];
  if (groups < 1 || provably_differ(n[0].dim(1), weights.dim(0)) ||
      provably_differ(floor_modulo(weights.dim(0), groups), 0)) {
    throw Error(codes::shape_mismatch, "the input has {} channels, but the weights take {} in {} groups", n[0].dim(1),
                weights.dim(0), groups)
        .label(n.label(0, formatted("has {} channels", n[0].dim(1))))
        .label(n.label(1, formatted("takes {} channels", weights.dim(0))))
        .help("the first axis of the weights must equal the channels, and be a multiple of `group`");
  }
  Shape shape = weights.shape();
  shape[0] = floor_divide(shape[0], groups);
  shape.insert(shape.begin(), groups);
  const Value by_group = channels_last(reshape(weights, shape));
  shape = sizes_between(by_group, 1, by_group.rank());
  shape[0] = shape[0] * groups;
  return reshape(by_group, shape);
}

Value transposed_convolution(Call& n) {
  const Value x = n[0];
  const Shape taps = taps_of(n, x, n[1]);
  const int rank = x.rank() - 2;
  Window window = explicit_window(n, rank);
  const Ints extra = per_axis(n, "output_padding", rank, 0, 0);
  const Ints wanted = n.ints("output_shape");
  const std::string mode = padding_mode(n);
  if (!wanted.empty() && std::ssize(wanted) != rank && std::ssize(wanted) != x.rank()) {
    throw Error(codes::invalid_attribute, "`output_shape` is {}, but there are {} spatial axes", wanted, rank);
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const Size full = (x.dim(axis + 2) - 1) * window.strides[axis] + reach(window, axis, taps[axis]) + extra[axis];
      const Size total =
          full - (wanted.empty() ? x.dim(axis + 2) * window.strides[axis] : wanted[wanted.size() - rank + axis]);
      share_padding(window, axis, max(total, 0), mode == "SAME_UPPER");
      window.pad_after[axis] = total - window.pad_before[axis];
    }
    window.pad_after[axis] = window.pad_after[axis] - extra[axis];
  }
  const int64_t groups = n.integer("group");
  return with_bias(n.graph().emit(ConvTranspose{window, groups}, {channels_last(x), transposed_filters(n, groups)}),
                   n.get(2));
}

struct Pooling {
  explicit Pooling(Call& n) : Pooling(n, n.ranked(0, 3, kAnyNumber)) {}
  Pooling(Call& n, Value image)
      : x(channels_last(image)),
        taps(per_axis(n, "kernel_shape", x.rank() - 2, 1, 1)),
        stated(window_of(n, image, to_shape(taps))),
        window(stated) {
    if (!n.flag("ceil_mode") || padding_mode(n).starts_with("SAME")) return;
    // The last window may hang over the end, as long as it does not begin in the padding.
    for (int axis = 0; axis < window.rank(); ++axis) {
      const int64_t stride = window.strides[axis];
      const Size filled = window.pad_before[axis] + x.dim(axis + 1);
      const Size span = reach(window, axis, taps[axis]);
      const Size last =
          min(ceil_divide(filled + window.pad_after[axis] - span, stride), floor_divide(filled - 1, stride));
      window.pad_after[axis] = max(window.pad_after[axis], last * stride + span - filled);
    }
  }

  Value apply(Reduction reduction, Value to) const { return to.graph().emit(Pool{reduction, taps, window}, {to}); }

  // [positions, taps]: what each tap of each window reads along one spatial axis.
  Value sources(int axis, const Size& positions) const {
    const Value starts = unsqueeze(iota(x.graph(), positions), 1) * window.strides[axis];
    return starts + iota(x.graph(), taps[axis]) * window.dilations[axis] - number(starts, window.pad_before[axis]);
  }

  Value x;
  Ints taps;
  Window stated;
  Window window;  // With what `ceil_mode` adds.
};

// Where in the whole input each maximum lies. It lists every window, and takes the first position that holds the
// maximum.
Value positions_of_maxima(Call& n, const Pooling& pool, Value maxima) {
  const int rank = pool.window.rank();
  const Value x = n[0];
  Value values = x;
  Value positions = reshape(iota(n.graph(), x.type().count()), x.shape());
  Ints tap_axes;
  Shape spaced = maxima.shape();
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Value read = pool.sources(axis, maxima.dim(axis + 2));
    const Value length = number(read, x.dim(axis + 2));
    const Value inside = both(less_equal(0, read), less(read, length));
    const Value index = select(inside, read, length);  // The padded position, which matches nothing.
    values = gather(padded(values, axis + 2, 0, 1), index, axis + 2);
    positions = gather(padded(positions, axis + 2, 0, 1, highest(DType::i64)), index, axis + 2);
    tap_axes.push_back(2 * axis + 3);
    spaced.insert(spaced.begin() + axis + 3, 1);
  }
  Value is_maximum = equal(values, reshape(maxima, spaced));
  if (is_float(x.dtype())) is_maximum = map(Fn::bit_or, is_maximum, map(Fn::is_nan, values));
  const Value found =
      without_axes(reduce(Reduction::min, select(is_maximum, positions, highest(DType::i64)), tap_axes), tap_axes);
  if (!n.flag("storage_order")) return found;
  Ints reversed = identity_permutation(x.rank());
  std::reverse(reversed.begin() + 2, reversed.end());
  const Value by_columns =
      transpose(reshape(iota(n.graph(), x.type().count()), permuted(x.shape(), reversed)), reversed);
  return gather(reshape(by_columns, {x.type().count()}), found, 0);
}

Values max_pool(Call& n) {
  const Pooling pool(n);
  const Value maxima = channels_first(pool.apply(Reduction::max, pool.x));
  return {maxima, n.wants(1) ? positions_of_maxima(n, pool, maxima) : Value()};
}

Value max_unpool(Call& n) {
  const Value x = n.ranked(0, 3, kAnyNumber);
  const Ints taps = per_axis(n, "kernel_shape", x.rank() - 2, 1, 1);
  const Window window = explicit_window(n, x.rank() - 2);
  Shape shape = x.shape();
  for (int axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] =
        (x.dim(axis + 2) - 1) * window.strides[axis] + taps[axis] - window.pad_before[axis] - window.pad_after[axis];
  }
  const Shape wanted = n.has(2) ? n.sizes(2, Sign::not_negative) : shape;
  const Shape flat{x.type().count()};
  const Value zeros = filled(n.graph(), {x.dtype(), {product(wanted)}}, 0);
  return reshape(n.graph().emit(Scatter{0}, {zeros, reshape(n[1], flat), reshape(x, flat)}), wanted);
}

Value powers(Call& n, Value x) {
  return map(Fn::pow, map(Fn::abs, at_least_f32(x)), static_cast<double>(n.integer("p")));
}
Value root(Call& n, Value sums) {
  return cast(map(Fn::pow, sums, 1 / static_cast<double>(n.integer("p"))), n[0].dtype());
}

Value lp_pool(Call& n) {
  const Pooling pool(n);
  return channels_first(root(n, pool.apply(Reduction::sum, powers(n, pool.x))));
}

Value over_image(Reduction reduction, Value x) { return reduce(reduction, x, axes_between(2, x.rank())); }

constexpr Operator kOperators[] = {
    {"AveragePool", [](Call& n) { return average_pool(n, n.ranked(0, 3, kAnyNumber)); }},
    {"Conv", [](Call& n) { return convolution(n, n[0], n[1], n.get(2)); }},
    {"ConvTranspose", transposed_convolution},
    {"GlobalAveragePool", [](Call& n) { return over_image(Reduction::mean, n[0]); }},
    {"GlobalLpPool", [](Call& n) { return root(n, over_image(Reduction::sum, powers(n, n[0]))); }},
    {"GlobalMaxPool", [](Call& n) { return over_image(Reduction::max, n[0]); }},
    {"LpPool", lp_pool},
    {"MaxPool", max_pool},
    {"MaxUnpool", max_unpool},
};

}  // namespace

Window window_of(const Call& n, Value x, const Shape& taps) {
  Window window = explicit_window(n, static_cast<int>(taps.size()));
  const std::string mode = padding_mode(n);
  for (int axis = 0; axis < window.rank() && mode != "NOTSET"; ++axis) {
    const Size& length = x.dim(axis + 2);
    const int64_t stride = window.strides[axis];
    const Size total = (ceil_divide(length, stride) - 1) * stride + reach(window, axis, taps[axis]) - length;
    share_padding(window, axis, mode == "VALID" ? 0 : max(total, 0), mode == "SAME_UPPER");
  }
  return window;
}

Value convolution(const Call& n, Value x, Value weights, Value bias) {
  const Conv conv{window_of(n, x, taps_of(n, x, weights)), n.integer("group", 1)};
  return with_bias(n.graph().emit(conv, {channels_last(x), channels_last(weights)}), bias);
}

Value average_pool(Call& n, Value x) {
  const Pooling pool(n, x);
  const Value sums = pool.apply(Reduction::sum, pool.x);
  const bool counts_pads = n.flag("count_include_pad");
  double whole = 1;
  Value partial;
  for (int axis = 0; axis < pool.window.rank(); ++axis) {
    const Size before = counts_pads ? pool.stated.pad_before[axis] : 0;
    const Size after = counts_pads ? pool.stated.pad_after[axis] : 0;
    if (before == pool.window.pad_before[axis] && after == pool.window.pad_after[axis]) {
      whole *= static_cast<double>(pool.taps[axis]);
      continue;
    }
    const Value read = pool.sources(axis, sums.dim(axis + 1));
    const Value counted =
        both(less_equal(number(read, -before), read), less(read, number(read, pool.x.dim(axis + 1) + after)));
    const Value count = along(reduce(Reduction::sum, cast(counted, DType::f32), {1}), axis + 1, sums.rank());
    partial = partial ? partial * count : count;
  }
  return channels_first(partial ? sums * cast(1.0 / (partial * whole), sums.dtype()) : sums * (1 / whole));
}

Family window_operators() { return kOperators; }

}  // namespace cutaway::importer
