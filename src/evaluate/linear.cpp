#include <functional>

#include "evaluate/operators.h"
#include "evaluate/wide.h"

namespace cutaway::evaluation {
namespace {

constexpr int64_t kTile = 4;  // Sums are kept in squares of this side, which fit into registers.

// A product whose operands and result are reached through functions, so that a convolution can be one too.
template <class T>
struct Product {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  std::function<void(int64_t row, T* values)> read_left_row;
  std::function<void(int64_t column, T* values)> read_right_column;
  std::function<void(int64_t row, const T* values)> write_row;
};

template <class T>
void multiply_tile(const T* left, const T* panel, int64_t depth, T* result, int64_t result_stride) {
  Wrapping<T> sums[kTile][kTile] = {};
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kTile; ++i) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < kTile; ++j) sums[i][j] += Wrapping<T>(left[i * depth + k]) * panel[k * kTile + j];
    }
  }
  for (int64_t i = 0; i < kTile; ++i) std::copy_n(sums[i], kTile, result + i * result_stride);
}

template <class T>
void multiply(const Product<T>& product) {
  constexpr int64_t kBand = 4 * kTile;
  const int64_t depth = product.depth;
  const int64_t width = round_up(product.columns, kTile);

  std::vector<T> panels(width * depth);  // [column / kTile][k][column % kTile]
  for_ranges(product.columns, depth, [&](int64_t begin, int64_t end) {
    std::vector<T> values(depth);
    for (int64_t column = begin; column < end; ++column) {
      product.read_right_column(column, values.data());
      for (int64_t k = 0; k < depth; ++k) panels[(column / kTile * depth + k) * kTile + column % kTile] = values[k];
    }
  });

  for_ranges(divide_up(product.rows, kBand), kBand * depth * width, [&](int64_t begin, int64_t end) {
    std::vector<T> left(kBand * depth);
    std::vector<T> result(kBand * width);
    for (int64_t first = begin * kBand; first < end * kBand; first += kBand) {
      const int64_t rows = std::min(kBand, product.rows - first);
      for (int64_t row = 0; row < rows; ++row) product.read_left_row(first + row, left.data() + row * depth);
      for (int64_t column = 0; column < width; column += kTile) {
        for (int64_t row = 0; row < rows; row += kTile) {
          multiply_tile(left.data() + row * depth, panels.data() + column * depth, depth, &result[row * width + column],
                        width);
        }
      }
      for (int64_t row = 0; row < rows; ++row) product.write_row(first + row, &result[row * width]);
    }
  });
}

// For each matrix of the result, the number of the operand's matrix that it comes from.
Ints matrices_of(const Tensor& operand, const Ints& shape) {
  const Ints own(operand.shape().begin(), operand.shape().end() - 2);
  const Tensor numbers = compute(Iota{DType::i64, product(own)}, {}, {product(own)}).reshaped(own);
  return broadcast_to(numbers, {shape.begin(), shape.end() - 2}).to_ints();
}

// Which pixel of the input each tap of each pixel of the result meets. Pixels are counted through the whole batch.
struct Sweep {
  static constexpr int64_t kPadding = -1;

  int64_t source(int64_t pixel, int64_t tap) const {
    int64_t offset = 0;
    int64_t pixels = 1;
    for (int axis = window.rank(); axis-- > 0;) {
      const int64_t position = pixel % result[axis + 1];
      const int64_t shift = tap % taps[axis] * window.dilations[axis] - window.pad_before[axis].value();
      const int64_t stride = window.strides[axis];
      if (transposed && (position - shift) % stride != 0) return kPadding;
      const int64_t at = transposed ? (position - shift) / stride : position * stride + shift;
      if (at < 0 || at >= input[axis + 1]) return kPadding;
      offset += at * pixels;
      pixels *= input[axis + 1];
      pixel /= result[axis + 1];
      tap /= taps[axis];
    }
    return pixel * pixels + offset;
  }

  const Window& window;
  Ints input;
  Ints taps;
  Ints result;
  bool transposed = false;
};

DType product_dtype(const Tensors& in) { return in[0].dtype() == in[1].dtype() ? in[0].dtype() : DType::i32; }

Tensor convolve(const Tensors& in, const Window& window, int64_t groups, bool transposed, const Ints& shape) {
  const Tensor& x = in[0];
  const Tensor& weights = in[1];
  Tensor result(product_dtype(in), shape);
  if (result.count() == 0) return result;
  const Sweep sweep{window, x.shape(), {weights.shape().begin() + 1, weights.shape().end() - 1}, shape, transposed};
  const int64_t taps = product(sweep.taps);
  const int64_t pixels = result.count() / shape.back();
  const int64_t channels = weights.shape().back();
  const int64_t filters = shape.back() / groups;
  const int64_t depth = taps * channels;

  Ints sources(pixels * taps);
  for (int64_t i = 0; i < std::ssize(sources); ++i) sources[i] = sweep.source(i / taps, i % taps);

  with_wide_type(result.dtype(), [&]<class T>(T zero) {
    for (int64_t group = 0; group < groups; ++group) {
      const auto read_patch = [&](int64_t pixel, T* values) {
        for (int64_t tap = 0; tap < taps; ++tap, values += channels) {
          if (const int64_t source = sources[pixel * taps + tap]; source == Sweep::kPadding) {
            std::fill_n(values, channels, zero);
          } else {
            read(x, {(source * groups + group) * channels, channels}, values);
          }
        }
      };
      multiply<T>(
          {pixels, depth, filters, read_patch,
           [&](int64_t filter, T* values) { read(weights, {(group * filters + filter) * depth, depth}, values); },
           [&](int64_t pixel, const T* values) {
             write(result, {(pixel * groups + group) * filters, filters}, values);
           }});
    }
  });
  return result;
}

}  // namespace

Tensor compute(const MatMul& /*op*/, const Tensors& in, const Ints& shape) {
  Tensor result(product_dtype(in), shape);
  if (result.count() == 0) return result;
  const int64_t m = shape[shape.size() - 2];
  const int64_t k = in[0].shape().back();
  const int64_t n = shape.back();
  const Ints left = matrices_of(in[0], shape);
  const Ints right = matrices_of(in[1], shape);
  with_wide_type(result.dtype(), [&]<class T>(T /*zero*/) {
    // Neighbours that share their right matrix make one taller product.
    for (int64_t first = 0, end = 0; first < std::ssize(left); first = end) {
      while (end < std::ssize(right) && right[end] == right[first]) ++end;
      multiply<T>({(end - first) * m, k, n,
                   [&](int64_t row, T* values) { read(in[0], {(left[first + row / m] * m + row % m) * k, k}, values); },
                   [&](int64_t column, T* values) { read(in[1], {right[first] * k * n + column, k, n}, values); },
                   [&](int64_t row, const T* values) { write(result, {(first * m + row) * n, n}, values); }});
    }
  });
  return result;
}

Tensor compute(const Conv& op, const Tensors& in, const Ints& shape) {
  return convolve(in, op.window, op.groups, /*transposed=*/false, shape);
}

Tensor compute(const ConvTranspose& op, const Tensors& in, const Ints& shape) {
  return convolve(in, op.window, op.groups, /*transposed=*/true, shape);
}

Tensor compute(const Pool& op, const Tensors& in, const Ints& shape) {
  Tensor result(in[0].dtype(), shape);
  if (result.count() == 0) return result;
  const Sweep sweep{op.window, in[0].shape(), op.taps, shape};
  const int64_t channels = shape.back();
  const int64_t taps = product(op.taps);
  with_wide_type(result.dtype(), [&]<class T>(T /*zero*/) {
    for_ranges(result.count() / channels, taps * channels, [&](int64_t begin, int64_t end) {
      std::vector<T> values(channels);
      std::vector<T> totals;
      for (int64_t pixel = begin; pixel < end; ++pixel) {
        totals.assign(channels, widened<T>(neutral_element(op.reduction, result.dtype())));
        for (int64_t tap = 0; tap < taps; ++tap) {
          const int64_t source = sweep.source(pixel, tap);
          if (source == Sweep::kPadding) continue;
          read(in[0], {source * channels, channels}, values.data());
          for (int64_t c = 0; c < channels; ++c) totals[c] = combined(op.reduction, totals[c], values[c]);
        }
        write(result, {pixel * channels, channels}, totals.data());
      }
    });
  });
  return result;
}

}  // namespace cutaway::evaluation
