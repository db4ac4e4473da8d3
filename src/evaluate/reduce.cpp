#include <complex>
#include <numbers>

#include "evaluate/operators.h"
#include "evaluate/wide.h"

namespace cutaway::evaluation {
namespace {

using Signal = std::vector<std::complex<double>>;

// Halves an even length, and sums directly over an odd one. `roots` holds the powers of a root of unity whose order
// is a multiple of the length.
Signal transformed(const Signal& x, const Signal& roots) {
  const size_t length = x.size();
  const size_t step = roots.size() / length;
  Signal result(length);
  if (length % 2 == 1) {
    for (size_t k = 0; k < length; ++k) {
      for (size_t i = 0; i < length; ++i) result[k] += x[i] * roots[i * k % length * step];
    }
    return result;
  }
  Signal even;
  Signal odd;
  for (size_t i = 0; i < length; ++i) (i % 2 == 0 ? even : odd).push_back(x[i]);
  even = transformed(even, roots);
  odd = transformed(odd, roots);
  for (size_t k = 0; k < length; ++k) result[k] = even[k % even.size()] + roots[k * step] * odd[k % odd.size()];
  return result;
}

}  // namespace

Tensor compute(const Reduce& op, const Tensors& in, const Ints& shape) {
  Tensor result(in[0].dtype(), shape);
  if (result.count() == 0) return result;
  Ints order = identity_permutation(in[0].rank());
  std::ranges::stable_partition(order, [&](int64_t axis) { return std::ranges::count(op.axes, axis) == 0; });
  const Tensor rows = compute(Transpose{order}, in, permuted(in[0].shape(), order));
  const int64_t length = rows.count() / result.count();
  with_wide_type(result.dtype(), [&]<class T>(T /*zero*/) {
    for_ranges(result.count(), length, [&](int64_t begin, int64_t end) {
      std::vector<T> values(length);
      for (int64_t row = begin; row < end; ++row) {
        read(rows, {row * length, length}, values.data());
        T total = widened<T>(neutral_element(op.reduction, result.dtype()));
        for (const T value : values) total = combined(op.reduction, total, value);
        if (op.reduction == Reduction::mean && (length > 0 || is_float(result.dtype()))) total /= T(length);
        write(result, {row, 1}, &total);
      }
    });
  });
  return result;
}

Tensor compute(const Scan& op, const Tensors& in, const Ints& shape) {
  const Lines lines(shape, op.axis);
  Tensor result(in[0].dtype(), shape);
  with_wide_type(result.dtype(), [&]<class T>(T /*zero*/) {
    std::vector<T> values(lines.length);
    for (int64_t line = 0; line < lines.count(); ++line) {
      read(in[0], lines[line], values.data());
      T total = widened<T>(neutral_element(op.reduction, result.dtype()));
      for (int64_t i = 0; i < lines.length; ++i) {
        T& value = values[op.reverse ? lines.length - 1 - i : i];
        const T before = std::exchange(total, combined(op.reduction, total, value));
        value = op.exclusive ? before : total;
      }
      write(result, lines[line], values.data());
    }
  });
  return result;
}

Tensor compute(const Fourier& op, const Tensors& in, const Ints& shape) {
  Tensor result(in[0].dtype(), shape);
  if (result.count() == 0) return result;
  const int64_t length = shape[shape.size() - 2];
  Signal roots(length);
  for (int64_t i = 0; i < length; ++i) {
    roots[i] = std::polar(1.0, (op.inverse ? 2 : -2) * std::numbers::pi * double(i) / double(length));
  }
  for_ranges(result.count() / (2 * length), length * 64, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const Run run{line * 2 * length, 2 * length};
      Signal signal(length);
      read(in[0], run, reinterpret_cast<double*>(signal.data()));
      signal = transformed(signal, roots);
      for (std::complex<double>& value : signal) value /= op.inverse ? double(length) : 1.0;
      write(result, run, reinterpret_cast<const double*>(signal.data()));
    }
  });
  return result;
}

}  // namespace cutaway::evaluation
