#include "ops/linear.h"

#include <algorithm>

#include "base/codes.h"

namespace cutaway {
namespace {

// The faults below speak of channels and spatial axes, not of shapes: the model's author sees channels-first ones.

void require_window(const Operands& in, const Window& window) {
  const auto positive = [](int64_t value) { return value > 0; };
  in.require_rank(0, window.rank() + 2, window.rank() + 2);
  if (window.dilations.size() == window.strides.size() && window.pad_before.size() == window.strides.size() &&
      window.pad_after.size() == window.strides.size() && std::ranges::all_of(window.strides, positive) &&
      std::ranges::all_of(window.dilations, positive)) {
    return;
  }
  throw Error(codes::invalid_attribute, "strides {} and dilations {} must be positive, one for each spatial axis",
              window.strides, window.dilations);
}

Size reach(const Window& window, int axis, const Size& taps) { return (taps - 1) * window.dilations[axis] + 1; }

Size positions(const Operands& in, const Window& window, int axis, const Size& taps) {
  const Size padded = window.pad_before[axis] + in[0].dim(axis + 1) + window.pad_after[axis];
  if (provably_less(padded, reach(window, axis, taps))) {
    throw Error(codes::shape_mismatch, "a window of {} does not fit into spatial axis {}, which is {} with its padding",
                reach(window, axis, taps), axis, padded)
        .label(in.label(0, formatted("has {} on that axis", in[0].dim(axis + 1))))
        .help("use a larger input, a smaller kernel or more padding");
  }
  return floor_divide(padded - reach(window, axis, taps), window.strides[axis]) + 1;
}

// As in a processor's integer instructions, u8 times i8 is summed in i32.
DType product_dtype(const Operands& in) {
  if (in[0].dtype == DType::u8 && in[1].dtype == DType::i8) return DType::i32;
  in.require_same_dtype(0, 1);
  return in[0].dtype;
}

void require_filters(const Operands& in, const Window& window, int64_t groups) {
  require_window(in, window);
  in.require_rank(1, in[0].rank(), in[0].rank());
  if (groups < 1 || provably_differ(floor_modulo(in[1].dim(0), groups), 0)) {
    throw Error(codes::invalid_attribute, "{} filters cannot be split into {} groups", in[1].dim(0), groups)
        .label(in.label(1, formatted("has {} filters", in[1].dim(0))))
        .help("set `group` to a divisor of the number of filters");
  }
  const Size expected = in[1].dim(-1) * groups;
  if (provably_differ(in[0].dim(-1), expected)) {
    throw Error(codes::shape_mismatch, "the input has {} channels, but the weights take {}", in[0].dim(-1), expected)
        .label(in.label(0, formatted("has {} channels", in[0].dim(-1))))
        .label(in.label(1, formatted("takes {} channels in each group, and `group` is {}", in[1].dim(-1), groups)))
        .help("give this node {} channels, or weights whose channels times `group` make {}", expected, in[0].dim(-1));
  }
}

}  // namespace

Type MatMul::infer(const Operands& in) {
  in.require_rank(0, 2, kAnyNumber);
  in.require_rank(1, 2, kAnyNumber);
  const DType dtype = product_dtype(in);
  const Type& a = in[0];
  const Type& b = in[1];
  if (provably_differ(a.dim(-1), b.dim(-2))) {
    throw Error(codes::shape_mismatch, "cannot multiply {} by {}", a, b)
        .label(in.label(0, formatted("has {} columns", a.dim(-1))))
        .label(in.label(1, formatted("has {} rows", b.dim(-2))))
        .help(a.dim(-1) == b.dim(-1) ? "the sizes agree if the second operand is transposed"
                                     : "the first operand needs as many columns as the second has rows");
  }
  std::optional<Shape> shape =
      broadcast_shapes({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  if (!shape) {
    throw Error(codes::shape_mismatch, "cannot multiply {} by {}: their leading axes do not broadcast", a, b)
        .label(in.label(0))
        .label(in.label(1));
  }
  shape->insert(shape->end(), {a.dim(-2), b.dim(-1)});
  return {dtype, *shape};
}

void Window::fields(Fields& f) {
  const Window plain = unit(rank());
  if (strides != plain.strides) f("strides", strides);
  if (dilations != plain.dilations) f("dilations", dilations);
  if (pad_before != plain.pad_before) f("pad_before", pad_before);
  if (pad_after != plain.pad_after) f("pad_after", pad_after);
}

void Conv::fields(Fields& f) {
  window.fields(f);
  if (groups != 1) f("groups", groups);
}

Type Conv::infer(const Operands& in) const {
  require_filters(in, window, groups);
  Type result{product_dtype(in), in[0].shape};
  for (int axis = 0; axis < window.rank(); ++axis) {
    result.shape[axis + 1] = positions(in, window, axis, in[1].dim(axis + 1));
  }
  result.shape.back() = in[1].dim(0);
  return result;
}

void ConvTranspose::fields(Fields& f) {
  window.fields(f);
  if (groups != 1) f("groups", groups);
}

Type ConvTranspose::infer(const Operands& in) const {
  in.require_same_dtype(0, 1);
  require_filters(in, window, groups);
  Type result = in[0];
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Size full = (in[0].dim(axis + 1) - 1) * window.strides[axis] + reach(window, axis, in[1].dim(axis + 1));
    result.shape[axis + 1] = full - window.pad_before[axis] - window.pad_after[axis];
    if (provably_less(result.dim(axis + 1), 0)) {
      throw Error(codes::shape_mismatch, "the padding removes more than the {} results of spatial axis {}", full, axis)
          .help("use less padding or a larger input");
    }
  }
  result.shape.back() = in[1].dim(0);
  return result;
}

void Pool::fields(Fields& f) {
  f("", reduction);
  f("taps", taps);
  window.fields(f);
}

Type Pool::infer(const Operands& in) const {
  require_window(in, window);
  if (std::ssize(taps) != window.rank() || std::ranges::any_of(taps, [](int64_t size) { return size < 1; })) {
    throw Error(codes::invalid_attribute, "the kernel {} needs one positive size for each spatial axis", taps);
  }
  Type result = in[0];
  for (int axis = 0; axis < window.rank(); ++axis) result.shape[axis + 1] = positions(in, window, axis, taps[axis]);
  return result;
}

}  // namespace cutaway
