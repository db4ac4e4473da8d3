#include "analysis/outputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace cutaway {
namespace {

std::vector<RankedClass> ranked(std::span<const double> scores, int64_t count) {
  constexpr double kRoundingOfHalves = 1e-2;
  const auto [least, most] = std::ranges::minmax(scores);
  const bool are_probabilities =
      least >= 0 && std::abs(std::reduce(scores.begin(), scores.end()) - 1) < kRoundingOfHalves;
  double total = 0;
  for (const double score : scores) total += std::exp(score - most);

  std::vector<RankedClass> classes;
  for (const double score : scores) {
    classes.push_back({std::ssize(classes), score, are_probabilities ? score : std::exp(score - most) / total});
  }
  std::ranges::stable_sort(classes, {},
                           [](const RankedClass& one) { return std::isnan(one.score) ? INFINITY : -one.score; });
  classes.resize(std::min(count, std::ssize(classes)));
  return classes;
}

}  // namespace

ValueRange range_of(const Tensor& tensor) {
  ValueRange range{.min = NAN, .max = NAN};
  double sum = 0;
  for (int64_t position = 0; position < tensor.count(); ++position) {
    const double value = tensor.get(position).real();
    if (!std::isfinite(value)) {
      ++range.not_finite;
      continue;
    }
    range.min = std::fmin(range.min, value);
    range.max = std::fmax(range.max, value);
    sum += value;
  }
  range.mean = sum / static_cast<double>(tensor.count() - range.not_finite);
  return range;
}

int64_t class_count(const Tensor& scores) {
  for (int axis = scores.rank() - 1; axis >= std::min(scores.rank() - 1, 1) && axis >= 0; --axis) {
    if (scores.shape()[axis] != 1) return scores.shape()[axis];
  }
  return 1;
}

std::vector<std::vector<RankedClass>> top_classes(const Tensor& scores, int64_t count) {
  const std::vector<double> values = scores.to_reals();
  const int64_t classes = class_count(scores);
  std::vector<std::vector<RankedClass>> rows;
  for (size_t start = 0; start < values.size(); start += classes) {
    rows.push_back(ranked(std::span(values).subspan(start, classes), count));
  }
  return rows;
}

}  // namespace cutaway
