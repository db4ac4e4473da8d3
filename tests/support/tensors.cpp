#include "support/tensors.h"

#include "evaluate/evaluate.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

struct CloseTo {
  using is_gtest_matcher = void;

  bool MatchAndExplain(const Tensor& actual, testing::MatchResultListener* listener) const {
    if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) return false;
    const double error = relative_error(actual, expected);
    *listener << "whose relative error is " << error;
    if (tolerance == 0 && !is_float(actual.dtype())) return actual.to_ints() == expected.to_ints();
    return error <= tolerance;
  }
  void DescribeTo(std::ostream* stream) const { *stream << "is within " << tolerance << " of " << to_string(expected); }
  void DescribeNegationTo(std::ostream* stream) const { *stream << "differs from " << to_string(expected); }

  Tensor expected;
  double tolerance;
};

}  // namespace

Tensor random_tensor(DType dtype, const Ints& shape, uint64_t seed) {
  if (is_float(dtype)) return random_tensor(dtype, shape, seed, -1, 1);
  if (dtype == DType::boolean) return random_tensor(dtype, shape, seed, 0, 2);
  return random_tensor(dtype, shape, seed, is_signed(dtype) ? -8 : 0, 9);
}

Tensor random_tensor(DType dtype, const Ints& shape, uint64_t seed, double low, double high) {
  Graph graph;
  const Type type{is_float(dtype) && dtype != DType::f64 ? DType::f32 : DType::f64, to_shape(shape)};
  const Value x = graph.emit(Random{.type = type, .seed = seed}) * (high - low) + low;
  graph.add_output("x", cast(is_float(dtype) ? x : map(Fn::floor, x), dtype));
  return evaluate(graph, {})[0];
}

double default_tolerance(DType dtype) {
  if (dtype == DType::f64) return 1e-12;
  if (dtype == DType::f32) return 1e-5;
  if (dtype == DType::f16) return 3e-3;
  return dtype == DType::bf16 ? 2e-2 : 0;
}

testing::Matcher<const Tensor&> IsCloseTo(Tensor expected, double tolerance) {
  if (tolerance < 0) tolerance = default_tolerance(expected.dtype());
  return CloseTo{std::move(expected), tolerance};
}

testing::Matcher<const std::vector<Tensor>&> AreCloseTo(const std::vector<Tensor>& expected, double tolerance) {
  std::vector<testing::Matcher<const Tensor&>> each;
  for (const Tensor& tensor : expected) each.push_back(IsCloseTo(tensor, tolerance));
  return testing::ElementsAreArray(each);
}

void PrintTo(const Tensor& tensor, std::ostream* stream) { *stream << to_string(tensor); }

}  // namespace cutaway
