#include "ops/movement.h"

#include <algorithm>
#include <numeric>

#include "base/codes.h"

namespace cutaway {
namespace {

void require_no_negative(const Shape& sizes, std::string_view what) {
  if (std::ranges::none_of(sizes, [](const Size& size) { return provably_less(size, 0); })) return;
  throw Error(codes::shape_mismatch, "the {} {} has a negative size", what, sizes);
}

}  // namespace

Ints identity_permutation(int rank) {
  Ints permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  return permutation;
}

Ints inverse_permutation(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

Type Reshape::infer(const Operands& in) const {
  require_no_negative(shape, "shape");
  if (provably_differ(in[0].count(), product(shape))) {
    throw Error(codes::shape_mismatch, "cannot reshape {} to {}", in[0], shape)
        .label(in.label(0, formatted("has {} elements", in[0].count())))
        .note("the new shape holds {} elements", product(shape))
        .help("if the shape has a size baked in that should vary, write -1 or 0 in its place");
  }
  return {in[0].dtype, shape};
}

Type Transpose::infer(const Operands& in) const {
  if (!std::ranges::is_permutation(permutation, identity_permutation(in[0].rank()))) {
    throw Error(codes::invalid_attribute, "{} is not a permutation of the axes of {}", permutation, in[0])
        .label(in.label(0, formatted("has rank {}", in[0].rank())))
        .help("list each axis from 0 to {} once", in[0].rank() - 1);
  }
  return {in[0].dtype, permuted(in[0].shape, permutation)};
}

Type Broadcast::infer(const Operands& in) const {
  require_no_negative(shape, "shape");
  in.require_broadcast(0, shape);
  return {in[0].dtype, shape};
}

Type Slice::infer(const Operands& in) const {
  const auto rank = static_cast<int>(sizes.size());
  in.require_rank(0, rank, rank);
  require_no_negative(sizes, "slice");
  for (int axis = 0; axis < rank; ++axis) {
    if (!provably_less(0, sizes[axis])) continue;
    for (const Size& end : {starts[axis], starts[axis] + (sizes[axis] - 1) * steps[axis]}) {
      if (!provably_less(end, 0) && !provably_at_most(in[0].dim(axis), end)) continue;
      throw Error(codes::index_out_of_range, "position {} lies outside axis {} of {}", end, axis, in[0])
          .label(in.label(0, formatted("has {} on axis {}", in[0].dim(axis), axis)));
    }
  }
  return {in[0].dtype, sizes};
}

Type Pad::infer(const Operands& in) const {
  in.require_rank(0, static_cast<int>(before.size()), static_cast<int>(after.size()));
  in.require_rank(1, 0, 0);
  in.require_same_dtype(0, 1);
  require_no_negative(before, "padding");
  require_no_negative(after, "padding");
  Type result = in[0];
  for (int axis = 0; axis < result.rank(); ++axis) result.shape[axis] = before[axis] + result.dim(axis) + after[axis];
  return result;
}

Type Concat::infer(const Operands& in) const {
  in.require_count(1, kAnyNumber);
  in.require_axis(0, axis);
  Type result = in[0];
  for (int position = 1; position < in.count(); ++position) {
    in.require_same_dtype(0, position);
    const Type& part = in[position];
    if (part.rank() != result.rank()) {
      throw Error(codes::shape_mismatch, "cannot concatenate {} with {}: their ranks differ", in[0], part)
          .label(in.label(0, formatted("has rank {}", in[0].rank())))
          .label(in.label(position, formatted("has rank {}", part.rank())))
          .help("reshape or unsqueeze the operands to one rank");
    }
    for (int other = 0; other < result.rank(); ++other) {
      if (other != axis && provably_differ(result.dim(other), part.dim(other))) {
        throw Error(codes::shape_mismatch, "cannot concatenate {} with {} along axis {}", in[0], part, axis)
            .label(in.label(0, formatted("has {} on axis {}", result.dim(other), other)))
            .label(in.label(position, formatted("has {} on axis {}", part.dim(other), other)))
            .help("pad, slice or resize one operand, so that all axes but {} agree", axis);
      }
      if (other != axis && part.dim(other).is_constant()) result.shape[other] = part.dim(other);
    }
    result.shape[axis] = result.dim(axis) + part.dim(axis);
  }
  return result;
}

}  // namespace cutaway
