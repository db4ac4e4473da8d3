// Softmax and the normalisations.
#include <cmath>

#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

template <bool log>
Value softmax(Call& n) {
  const Value x = n[0];
  const int axis = n.axis(n.integer("axis"));
  if (n.opset() >= 13 || axis == x.rank() - 1) return n.graph().emit(Softmax{axis, log}, {x});
  return reshape(n.graph().emit(Softmax{1, log}, {flattened(x, axis)}), x.shape());
}

Value per_channel(Call& n, int position, const Size& channels) {
  const Value vector = n[position];
  if (vector.rank() == 1 && !provably_differ(vector.dim(0), channels)) return vector;
  throw Error(codes::shape_mismatch, "expected one value for each of {} channels, but got {}", channels, vector.type())
      .label(n.label(0, formatted("has {} channels", channels)))
      .label(n.label(position, formatted("has {} values", vector.type().count())))
      .help("give this node {} channels, or parameters of the shape [{}]", vector.type().count(), channels);
}

Values batch_norm(Call& n) {
  const Value x = n[0].rank() == 1 ? unsqueeze(n[0], 1) : n.ranked(0, 2, kAnyNumber);
  const auto parameter = [&](int position) {
    if (n.integer("spatial", 1) == 0) return at_least_f32(n[position]);
    return cast(along(per_channel(n, position, x.dim(1)), 1, x.rank()),
                x.dtype() == DType::f64 ? DType::f64 : DType::f32);
  };
  Value mean = parameter(3);
  Value variance = parameter(4);
  Values results(1);
  if (n.flag("training_mode")) {
    Ints axes = identity_permutation(x.rank());
    axes.erase(axes.begin() + 1);
    const auto moved = [&](Value old, Value now, int position) {
      return cast(reshape(old * n.real("momentum") + now * (1 - n.real("momentum")), {x.dim(1)}), n[position].dtype());
    };
    const Value batch_mean = reduce(Reduction::mean, at_least_f32(x), axes);
    const Value centred = at_least_f32(x) - batch_mean;
    const Value batch_variance = reduce(Reduction::mean, centred * centred, axes);
    results.push_back(moved(std::exchange(mean, batch_mean), batch_mean, 3));
    results.push_back(moved(std::exchange(variance, batch_variance), batch_variance, 4));
  } else if (n.wants(1)) {
    throw n.unsupported("the outputs for training of an opset before 14");
  }
  const Value factor = parameter(1) / map(Fn::sqrt, variance + n.real("epsilon"));
  results[0] = reshape(x * cast(factor, x.dtype()) + cast(parameter(2) - mean * factor, x.dtype()), n[0].shape());
  return results;
}

Values layer_norm(Call& n) {
  const Value x = n[0];
  const int axis = n.axis(n.integer("axis"));
  const Value bias = n.has(2) ? n[2] : scalar(n.graph(), x.dtype(), 0);
  const Value y = n.graph().emit(LayerNorm{axis, n.real("epsilon")}, {x, n[1], bias});
  if (!n.wants(1) && !n.wants(2)) return {y};
  const Ints axes = axes_between(axis, x.rank());
  const Value wide = cast(x, n.dtype("stash_type"));
  const Value mean = reduce(Reduction::mean, wide, axes);
  const Value centred = wide - mean;
  return {y, mean, map(Fn::rsqrt, reduce(Reduction::mean, centred * centred, axes) + n.real("epsilon"))};
}

Value rms_norm(Call& n) {
  return cast(n.graph().emit(RmsNorm{n.axis(n.integer("axis")), n.real("epsilon")}, {n[0], n[1]}), n[1].dtype());
}

Value grouped_norm(Call& n, const Size& groups, Value scale, Value bias) {
  return channels_first(n.graph().emit(GroupNorm{groups, n.real("epsilon")}, {channels_last(n[0]), scale, bias}));
}

Value instance_norm(Call& n) {
  const Size channels = n.ranked(0, 2, kAnyNumber).dim(1);
  return grouped_norm(n, channels, per_channel(n, 1, channels), per_channel(n, 2, channels));
}

Value group_norm(Call& n) {
  const Size channels = n.ranked(0, 2, kAnyNumber).dim(1);
  const int64_t groups = n.integer("num_groups");
  const auto parameter = [&](int position) {
    if (n.opset() >= 21 || n[position].type().count() != groups) return per_channel(n, position, channels);
    // Before opset 21 there is one value for each group.
    return reshape(broadcast(reshape(n[position], {groups, 1}), {groups, floor_divide(channels, groups)}), {channels});
  };
  return grouped_norm(n, groups, parameter(1), parameter(2));
}

Value lp_norm(Call& n) {
  const Value x = at_least_f32(n[0]);
  const Ints axes{n.axis(n.integer("axis"))};
  const int64_t p = n.integer("p");
  if (p != 1 && p != 2) throw Error(codes::invalid_attribute, "`p` must be 1 or 2, but is {}", p);
  const Value norm =
      p == 1 ? reduce(Reduction::sum, map(Fn::abs, x), axes) : map(Fn::sqrt, reduce(Reduction::sum, x * x, axes));
  return cast(select(equal(norm, 0), 0, x / norm), n[0].dtype());
}

Value local_response_norm(Call& n) {
  const Value x = channels_last(at_least_f32(n.ranked(0, 2, kAnyNumber)));
  const int64_t size = n.integer("size");
  const int last = x.rank() - 1;
  if (size < 1 || size > 1024) throw Error(codes::invalid_attribute, "`size` must be from 1 to 1024, but is {}", size);
  const Value squares = padded(x * x, last, (size - 1) / 2, size / 2);
  Value total = slice(squares, last, 0, x.dim(last));
  for (int64_t i = 1; i < size; ++i) total = total + slice(squares, last, i, x.dim(last));
  const Value base = total * (n.real("alpha") / static_cast<double>(size)) + n.real("bias");
  return cast(channels_first(x * map(Fn::pow, base, -n.real("beta"))), n[0].dtype());
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", batch_norm}, {"GroupNormalization", group_norm}, {"InstanceNormalization", instance_norm},
    {"LRN", local_response_norm},       {"LayerNormalization", layer_norm}, {"LogSoftmax", softmax<true>},
    {"LpNormalization", lp_norm},       {"RMSNormalization", rms_norm},     {"Softmax", softmax<false>},
};

}  // namespace

Family normalisation_operators() { return kOperators; }

}  // namespace cutaway::importer
