// Operators that tell a shape or change it.
#include <algorithm>

#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

Value shape_of(Call& n) {
  const int64_t rank = n[0].rank();
  const auto position = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int first = position(n.integer("start", 0));
  const Shape sizes = sizes_between(n[0], first, std::max(first, position(n.integer("end", rank))));
  for (const Size& size : sizes) n.known().note_axis_size(size);
  return sizes_value(n.graph(), DType::i64, {std::ssize(sizes)}, sizes);
}

// Resolves 0 and -1 with tensors, for a shape that depends on data, and has the host read the sizes that result.
Shape computed_shape(Call& n, const Elements& known) {
  const int64_t rank = n.length(1);
  Value target = reshape(n[1], {rank});
  if (!n.flag("allowzero")) {
    Shape present = n[0].shape();
    present.resize(rank);
    target = select(equal(target, 0), sizes_value(n.graph(), DType::i64, {rank}, present), target);
  }
  const Value others = reduce(Reduction::product, map(Fn::abs, target), {0});
  target = select(less(target, 0), number(target, n[0].type().count()) / others, target);
  Shape shape = n.known().read_sizes(target, Sign::not_negative);
  for (size_t axis = 0; axis < known.size(); ++axis) {
    if (known[axis] && known[axis]->top != 0 && known[axis]->top != -1) shape[axis] = known[axis]->top;
  }
  return shape;
}

Value reshape_to(Call& n) {
  const Value x = n[0];
  n.ranked(1, 0, 1);
  if (!n.known().sizes(n[1]) && !n.known().is_constant(n[1]))
    return reshape(x, computed_shape(n, n.known().elements(n[1])));
  const Shape asked = n.sizes(1, Sign::any);
  const auto refuse = [&](std::string_view why) {
    return Error(codes::shape_mismatch, "cannot reshape {} to {}", x.type(), asked)
        .label(n.label(0, formatted("has {} elements", x.type().count())))
        .label(n.label(1, std::string(why)));
  };
  Shape shape = asked;
  std::optional<size_t> open;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !n.flag("allowzero")) {
      if (axis >= x.shape().size()) throw refuse(formatted("copies axis {}, which is not there", axis));
      shape[axis] = x.shape()[axis];
    } else if (shape[axis] == -1 && !open) {
      shape[*(open = axis)] = 1;
    } else if (provably_less(shape[axis], 0)) {
      throw refuse(formatted("holds {}", shape[axis])).help("only one size may be negative, and it must be -1");
    }
  }
  const Size rest = product(shape);
  if (open && rest == 0) throw refuse("leaves -1 undecided, as the other sizes make 0");
  if (open) shape[*open] = floor_divide(x.type().count(), rest);
  if (provably_differ(x.type().count(), product(shape))) {
    throw refuse(formatted(open ? "needs a multiple of {}" : "asks for {}", rest))
        .help("if the shape has a size baked in that should vary, write -1 or 0 in its place");
  }
  return reshape(x, shape);
}

Value flatten(Call& n) {
  const int64_t axis = n.integer("axis");
  return flattened(n[0], axis == n[0].rank() ? n[0].rank() : n.axis(axis));
}

// Whether an axis has the size 1 decides a rank. If only the data can tell, the axis stays.
void settle_or_keep(Call& n, int axis) {
  try {
    n.defer(*n.entry(0), /*needs_elements=*/false);
  } catch (const Error&) {
    n.warn(
        Error(codes::assumed_size, "the size of axis {} depends on data, so the axis is kept even where it is 1", axis)
            .help("give Squeeze the `axes` to remove"));
  }
}

Value squeeze_axes(Call& n) {
  const Value x = n[0];
  Ints axes = n.axes(n.ints("axes", 1).value_or(Ints()));
  if (axes.empty()) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.dim(axis) == 1) axes.push_back(axis);
      if (x.dim(axis) != 1 && !provably_differ(x.dim(axis), 1)) settle_or_keep(n, axis);
    }
  }
  for (const int64_t axis : axes) {
    if (!provably_differ(x.dim(axis), 1)) continue;
    throw Error(codes::shape_mismatch, "cannot squeeze axis {} of {}, as its size is not 1", axis, x.type())
        .label(n.label(0, formatted("has {} on axis {}", x.dim(axis), axis)))
        .help("name an axis of size 1, or pick one position with Gather");
  }
  return without_axes(x, axes);
}

Value unsqueeze_axes(Call& n) {
  Ints axes = n.has("axes") ? n.ints("axes") : n.ints(1);
  axes = n.axes(axes, n[0].rank() + static_cast<int>(axes.size()));
  std::ranges::sort(axes);
  Shape shape = n[0].shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(n[0], shape);
}

Value transpose_axes(Call& n) {
  Ints reversed = identity_permutation(n[0].rank());
  std::ranges::reverse(reversed);
  return transpose(n[0], n.ints("perm", reversed));
}

Value expand_to(Call& n) {
  const Shape asked = n.sizes(1, Sign::not_negative);
  for (const Size& size : asked) {
    if (!provably_less(size, 0)) continue;
    throw Error(codes::shape_mismatch, "cannot expand {} to {}, which has a negative size", n[0].type(), asked)
        .label(n.label(1, formatted("holds {}", size)))
        .help("to keep a size, write 1 in place of {}", size);
  }
  if (const std::optional<Shape> shape = broadcast_shapes(n[0].shape(), asked)) return broadcast(n[0], *shape);
  throw Error(codes::shape_mismatch, "cannot expand {} to {}", n[0].type(), asked)
      .label(n.label(0))
      .label(n.label(1, formatted("holds {}", asked)))
      .note("counted from the last axis, sizes must be equal or 1")
      .help("use Tile to repeat an axis whose size is not 1");
}

Value tile(Call& n) {
  const Shape repeats = n.sizes(1, Sign::not_negative);
  if (std::ssize(repeats) != n[0].rank()) {
    throw Error(codes::shape_mismatch, "{} repeats do not fit the {} axes of {}", repeats.size(), n[0].rank(),
                n[0].type())
        .label(n.label(0))
        .label(n.label(1, formatted("holds {}", repeats)))
        .help("give one number for each axis");
  }
  Shape spaced;
  Shape repeated;
  Shape merged;
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(n[0].dim(axis));
    repeated.push_back(n[0].dim(axis));
    merged.push_back(repeats[axis] * n[0].dim(axis));
  }
  return reshape(broadcast(reshape(n[0], spaced), repeated), merged);
}

int64_t block_size(Call& n) {
  const int64_t size = n.integer("blocksize");
  if (size < 1) throw Error(codes::invalid_attribute, "`blocksize` must be positive, but is {}", size);
  return size;
}

Size divided(Call& n, int axis, const Size& divisor) {
  const Size& size = n[0].dim(axis);
  if (!provably_differ(floor_modulo(size, divisor), 0)) return floor_divide(size, divisor);
  throw Error(codes::shape_mismatch, "with `blocksize` {}, axis {} must be a multiple of {}, but is {}", block_size(n),
              axis, divisor, size)
      .label(n.label(0, formatted("has {} on axis {}", size, axis)))
      .help("pad that axis, or correct `blocksize`");
}

Value depth_to_space(Call& n) {
  const Value x = n.ranked(0, 4, 4);
  const Size block = block_size(n);
  const Size depth = divided(n, 1, block * block);
  const Value blocks =
      n.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(x, {x.dim(0), block, block, depth, x.dim(2), x.dim(3)}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {x.dim(0), depth, block, block, x.dim(2), x.dim(3)}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block});
}

Value space_to_depth(Call& n) {
  const Value x = n.ranked(0, 4, 4);
  const Size block = block_size(n);
  const Size height = divided(n, 2, block);
  const Size width = divided(n, 3, block);
  const Value blocks = transpose(reshape(x, {x.dim(0), x.dim(1), height, block, width, block}), {0, 3, 5, 1, 2, 4});
  return reshape(blocks, {x.dim(0), x.dim(1) * block * block, height, width});
}

constexpr Operator kOperators[] = {
    {"DepthToSpace", depth_to_space},
    {"Expand", expand_to},
    {"Flatten", flatten},
    {"Identity", [](Call& n) { return Data{n.datum(0)}; }},
    {"Reshape", reshape_to},
    {"Shape", shape_of},
    {"Size", [](Call& n) { return size_scalar(n.graph(), DType::i64, n[0].type().count()); }},
    {"SpaceToDepth", space_to_depth},
    {"Squeeze", squeeze_axes},
    {"Tile", tile},
    {"Transpose", transpose_axes},
    {"Unsqueeze", unsqueeze_axes},
};

}  // namespace

Family shape_operators() { return kOperators; }

}  // namespace cutaway::importer
