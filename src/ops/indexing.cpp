#include "ops/indexing.h"

#include <array>

#include "base/codes.h"

namespace cutaway {
namespace {

void require_element_indices(const Operands& in, int axis) {
  in.require_axis(0, axis);
  in.require_integer(1);
  in.require_rank(1, in[0].rank(), in[0].rank());
  for (int other = 0; other < in[0].rank(); ++other) {
    if (other == axis || !provably_less(in[0].dim(other), in[1].dim(other))) continue;
    throw Error(codes::shape_mismatch, "the indices {} reach beyond the data {} on axis {}", in[1], in[0], other)
        .label(in.label(0, formatted("has {} on axis {}", in[0].dim(other), other)))
        .label(in.label(1, formatted("has {} on axis {}", in[1].dim(other), other)));
  }
}

}  // namespace

std::string_view to_string(Combine combine) {
  return std::array{"replace", "add", "mul", "min", "max"}[static_cast<size_t>(combine)];
}

Type Gather::infer(const Operands& in) const {
  in.require_axis(0, axis);
  in.require_integer(1);
  Type result = in[0];
  result.shape.insert(result.shape.erase(result.shape.begin() + axis), in[1].shape.begin(), in[1].shape.end());
  return result;
}

Type GatherElements::infer(const Operands& in) const {
  require_element_indices(in, axis);
  return {in[0].dtype, in[1].shape};
}

Type Scatter::infer(const Operands& in) const {
  require_element_indices(in, axis);
  in.require_same_dtype(0, 2);
  if (provably_differ(Type{.shape = in[1].shape}, Type{.shape = in[2].shape})) {
    throw Error(codes::shape_mismatch, "the updates {} must have the shape of the indices {}", in[2], in[1])
        .label(in.label(1))
        .label(in.label(2));
  }
  return in[0];
}

Type Sort::infer(const Operands& in) const {
  in.require_axis(0, axis);
  if (provably_less(in[0].dim(axis), count) || provably_less(count, 0)) {
    throw Error(codes::shape_mismatch, "cannot take the top {} along axis {} of {}", count, axis, in[0])
        .label(in.label(0, formatted("has {} on axis {}", in[0].dim(axis), axis)))
        .help("use a k from 0 to {}", in[0].dim(axis));
  }
  Type result{DType::i64, in[0].shape};
  result.shape[axis] = count;
  return result;
}

}  // namespace cutaway
