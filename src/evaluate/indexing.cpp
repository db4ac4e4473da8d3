#include <cstring>
#include <numeric>

#include "base/codes.h"
#include "evaluate/operators.h"
#include "evaluate/wide.h"

namespace cutaway::evaluation {
namespace {

Ints positions_on_axis(const Tensor& indices, int64_t length) {
  Ints positions = indices.to_ints();
  for (int64_t& position : positions) {
    if (position < -length || position >= length) {
      throw Error(codes::index_out_of_range, "index {} lies outside an axis of length {}", position, length)
          .help("use indices from {} to {}", -length, length - 1);
    }
    if (position < 0) position += length;
  }
  return positions;
}

// For each index, the row-major position of the element of `x` that it selects.
Ints selected_elements(const Tensor& x, const Tensor& indices, int axis) {
  const Ints strides = dense_strides(x.shape());
  Ints elements = positions_on_axis(indices, x.shape()[axis]);
  for (int64_t i = 0; i < indices.count(); ++i) {
    elements[i] *= strides[axis];
    int64_t rest = i;
    for (int other = x.rank(); other-- > 0; rest /= indices.shape()[other]) {
      if (other != axis) elements[i] += rest % indices.shape()[other] * strides[other];
    }
  }
  return elements;
}

void copy_elements(Tensor& to, int64_t to_first, const Tensor& from, int64_t from_first, int64_t count) {
  const size_t bytes = byte_size(to.dtype());
  std::memcpy(to.data() + to_first * bytes, from.data() + from_first * bytes, count * bytes);
}

Reduction as_reduction(Combine combine) {
  if (combine == Combine::add) return Reduction::sum;
  if (combine == Combine::mul) return Reduction::product;
  return combine == Combine::min ? Reduction::min : Reduction::max;
}

}  // namespace

Tensor compute(const Gather& op, const Tensors& in, const Ints& shape) {
  const Lines lines(in[0].shape(), op.axis);
  Tensor result(in[0].dtype(), shape);
  if (result.count() == 0) return result;
  const Ints positions = positions_on_axis(in[1], lines.length);
  int64_t written = 0;
  for (int64_t outer = 0; outer < lines.outer; ++outer) {
    for (const int64_t position : positions) {
      copy_elements(result, written, in[0], (outer * lines.length + position) * lines.inner, lines.inner);
      written += lines.inner;
    }
  }
  return result;
}

Tensor compute(const GatherElements& op, const Tensors& in, const Ints& shape) {
  const Ints elements = selected_elements(in[0], in[1], op.axis);
  Tensor result(in[0].dtype(), shape);
  for (int64_t i = 0; i < result.count(); ++i) copy_elements(result, i, in[0], elements[i], 1);
  return result;
}

Tensor compute(const Scatter& op, const Tensors& in, const Ints& shape) {
  const Ints elements = selected_elements(in[0], in[1], op.axis);
  Tensor result = in[0].strided(0, shape, dense_strides(shape));
  with_wide_type(result.dtype(), [&]<class T>(T /*zero*/) {
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      T old;
      T update;
      read(result, {elements[i], 1}, &old);
      read(in[2], {i, 1}, &update);
      if (op.combine != Combine::replace) update = combined(as_reduction(op.combine), old, update);
      write(result, {elements[i], 1}, &update);
    }
  });
  return result;
}

Tensor compute(const Sort& op, const Tensors& in, const Ints& shape) {
  const Lines lines(in[0].shape(), op.axis);
  const Lines result_lines(shape, op.axis);
  Tensor result(DType::i64, shape);
  with_wide_type(in[0].dtype(), [&]<class T>(T /*zero*/) {
    for_ranges(lines.count(), lines.length * 8, [&](int64_t begin, int64_t end) {
      std::vector<T> keys(lines.length);
      Ints order(lines.length);
      for (int64_t line = begin; line < end; ++line) {
        read(in[0], lines[line], keys.data());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
          if (op.descending) std::swap(a, b);
          return keys[a] < keys[b] || (std::isnan(keys[b]) && !std::isnan(keys[a]));
        });
        write(result, result_lines[line], order.data());
      }
    });
  });
  return result;
}

}  // namespace cutaway::evaluation
