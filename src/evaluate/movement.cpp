#include <cstring>

#include "evaluate/operators.h"
#include "evaluate/wide.h"

namespace cutaway::evaluation {
namespace {

// Copies `part` into `whole`, from position `start` of `axis` on. They agree on all other axes.
void place(const Tensor& part, Tensor& whole, int axis, int64_t start) {
  if (part.count() == 0) return;
  const Lines lines(whole.shape(), axis);
  const size_t step = lines.inner * byte_size(whole.dtype());
  const size_t bytes = part.shape()[axis] * step;
  for (int64_t outer = 0; outer < lines.outer; ++outer) {
    std::memcpy(whole.data() + (outer * lines.length + start) * step, part.data() + outer * bytes, bytes);
  }
}

}  // namespace

Tensor broadcast_to(const Tensor& x, const Ints& shape) {
  if (x.count() == product(shape)) return x.reshaped(shape);
  Ints strides = dense_strides(x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), shape.size() - x.rank(), 0);
  return x.strided(0, shape, strides);
}

Tensor compute(const Reshape& /*op*/, const Tensors& in, const Ints& shape) { return in[0].reshaped(shape); }

Tensor compute(const Transpose& op, const Tensors& in, const Ints& shape) {
  Ints moved = op.permutation;
  std::erase_if(moved, [&](int64_t axis) { return in[0].shape()[axis] == 1; });
  if (std::ranges::is_sorted(moved)) return in[0].reshaped(shape);
  return in[0].strided(0, shape, permuted(dense_strides(in[0].shape()), op.permutation));
}

Tensor compute(const Broadcast& /*op*/, const Tensors& in, const Ints& shape) { return broadcast_to(in[0], shape); }

Tensor compute(const Slice& op, const Tensors& in, const Ints& shape) {
  Ints strides = dense_strides(in[0].shape());
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    offset += op.starts[axis].value() * strides[axis];
    strides[axis] *= shape[axis] > 1 ? op.steps[axis] : 0;  // A step that is never taken may be huge.
  }
  return in[0].strided(offset, shape, strides);
}

Tensor compute(const Pad& op, const Tensors& in, const Ints& shape) {
  Tensor result = in[0];
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (result.shape()[axis] == shape[axis]) continue;
    Ints sizes = result.shape();
    sizes[axis] = shape[axis];
    Tensor wider = in[1].strided(0, sizes, Ints(sizes.size(), 0));
    place(result, wider, axis, op.before[axis].value());
    result = wider;
  }
  return result;
}

Tensor compute(const Concat& op, const Tensors& in, const Ints& shape) {
  Tensor result(in[0].dtype(), shape);
  int64_t start = 0;
  for (const Tensor& part : in) {
    place(part, result, op.axis, start);
    start += part.shape()[op.axis];
  }
  return result;
}

}  // namespace cutaway::evaluation
