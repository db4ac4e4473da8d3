#include <algorithm>
#include <cmath>

#include "base/codes.h"
#include "onnx/source.h"
#include "viewer/model_json.h"

namespace cutaway::viewer {
namespace {

constexpr int kBins = 48;

Tensor weight_named(const Model& model, const std::string& name) {
  for (const OnnxGraph* graph : graphs_within(model.source().syntax.graph)) {
    const auto found = std::ranges::find(graph->initializers, name, &StoredTensor::name);
    if (found != graph->initializers.end()) return model.source().tensor(*found);
  }
  throw Error(codes::undefined_tensor, "the model has no weight `{}`", name);
}

}  // namespace

Json statistics_json(const Model& model, const std::string& weight) {
  return statistics_json(weight_named(model, weight));
}

Json statistics_json(const Tensor& weight) {
  const Tensor tensor = weight.aligned().converted(DType::f32);
  const std::span<const float> values(tensor.data<float>(), tensor.count());
  int64_t finite = 0;
  int64_t zeros = 0;
  double sum = 0;
  float low = INFINITY;
  float high = -INFINITY;
  for (const float value : values) {
    if (!std::isfinite(value)) continue;
    ++finite;
    zeros += value == 0 ? 1 : 0;
    sum += value;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  if (finite == 0) low = high = 0;
  const auto count = static_cast<double>(std::max<int64_t>(finite, 1));
  const double mean = sum / count;
  const double bins_per_unit = low < high ? kBins / (double{high} - low) : 0;
  double squares = 0;
  Ints histogram(kBins);
  for (const float value : values) {
    if (!std::isfinite(value)) continue;
    squares += (value - mean) * (value - mean);
    ++histogram[std::min(kBins - 1, static_cast<int>((double{value} - low) * bins_per_unit))];
  }
  return Json::object({{"count", tensor.count()},
                       {"zeros", zeros},
                       {"not_finite", tensor.count() - finite},
                       {"min", low},
                       {"max", high},
                       {"mean", mean},
                       {"deviation", std::sqrt(squares / count)},
                       {"histogram", histogram}});
}

}  // namespace cutaway::viewer
