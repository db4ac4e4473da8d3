#include "passes/weight_arithmetic.h"

#include <algorithm>
#include <cstring>

#include "base/thread_pool.h"
#include "ops/linear.h"
#include "ops/map.h"

namespace cutaway::passes {
namespace {

constexpr int64_t kElementsPerTask = 1 << 16;

// Weights are read where the file has them, which may be at any byte.
float load(const std::byte* floats, int64_t position) {
  float value = 0;
  std::memcpy(&value, floats + position * sizeof(float), sizeof(float));
  return value;
}

// By one scale for each position of the first axis, or of the last.
std::optional<Tensor> scaled(const Tensor& weights, const Tensor& scales) {
  if (weights.rank() < 2 || scales.rank() != weights.rank() || weights.count() == 0) return {};
  const auto is_along = [&](int axis) {
    return scales.count() == weights.shape()[axis] && scales.count() == scales.shape()[axis];
  };
  const bool by_row = is_along(0);
  if (!by_row && !is_along(weights.rank() - 1)) return {};

  const int64_t columns = by_row ? weights.count() / scales.count() : scales.count();
  const int64_t rows = weights.count() / columns;
  const int64_t band = divide_up(kElementsPerTask, columns);
  Tensor result(DType::f32, weights.shape());
  ThreadPool::shared().for_each(divide_up(rows, band), [&](int64_t task, int /*thread*/) {
    const std::byte* from = weights.data();
    const std::byte* factors = scales.data();
    auto* to = result.data<float>();
    for (int64_t row = task * band; row < std::min(rows, (task + 1) * band); ++row) {
      for (int64_t column = 0, i = row * columns; column < columns; ++column, ++i) {
        to[i] = load(from, i) * load(factors, by_row ? row : column);
      }
    }
  });
  return result;
}

std::optional<Tensor> row_times(const Tensor& row, const Tensor& matrix) {
  if (row.rank() != 2 || matrix.rank() != 2 || row.shape()[0] != 1) return {};
  constexpr int64_t kBand = 256;
  const int64_t columns = matrix.shape()[1];
  Tensor result(DType::f32, {1, columns});
  ThreadPool::shared().for_each(divide_up(columns, kBand), [&](int64_t band, int /*thread*/) {
    const int64_t width = std::min(kBand, columns - band * kBand);
    const std::byte* from = matrix.data();
    double sums[kBand] = {};
    for (int64_t k = 0; k < row.count(); ++k) {
      const double factor = load(row.data(), k);
      for (int64_t i = 0; i < width; ++i) sums[i] += factor * load(from, k * columns + band * kBand + i);
    }
    std::transform(sums, sums + width, result.data<float>() + band * kBand,
                   [](double sum) { return static_cast<float>(sum); });
  });
  return result;
}

}  // namespace

std::optional<Tensor> evaluate_on_weights(const Op& op, const std::vector<Tensor>& operands) {
  if (operands.size() != 2 || operands[0].dtype() != DType::f32) return {};
  if (op.is<MatMul>()) return row_times(operands[0], operands[1]);
  return op.is<Map>() && op.as<Map>()->fn == Fn::mul ? scaled(operands[0], operands[1]) : std::nullopt;
}

}  // namespace cutaway::passes
