#include "analysis/debug/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace cutaway::debug {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class T>
Difference compare_elements(const T* actual, const T* expected, int64_t count) {
  Difference result{.count = count};
  T worst = 0;
  T largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    const T a = actual[i];
    const T e = expected[i];
    T apart = std::abs(a - e);
    if (!std::isfinite(apart)) [[unlikely]] {
      result.shared_nans += std::isnan(a) && std::isnan(e);
      if (a == e || (std::isnan(a) && std::isnan(e))) continue;
      result.new_nans += std::isnan(a);
      result.new_infinities += std::isinf(a);
      apart = kInfinity;
    }
    if (std::isfinite(e)) largest = std::max(largest, std::abs(e));
    result.new_zeros += a == 0 && e != 0;
    if (apart > worst) [[unlikely]] {
      worst = apart;
      result.position = i;
    }
  }
  if (count == 0) return result;
  result.actual = actual[result.position];
  result.expected = expected[result.position];
  result.largest = largest;
  result.error = largest > 0 ? double{worst} / largest : worst;
  return result;
}

}  // namespace

Difference compare(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return {.error = kInfinity, .shape_differs = true};
  const auto fits_f32 = [](const Tensor& tensor) { return is_half(tensor.dtype()) || tensor.dtype() == DType::f32; };
  const DType common = fits_f32(actual) && fits_f32(expected) ? DType::f32 : DType::f64;
  const Tensor a = actual.converted(common).aligned();
  const Tensor e = expected.converted(common).aligned();
  return common == DType::f32 ? compare_elements(a.data<float>(), e.data<float>(), a.count())
                              : compare_elements(a.data<double>(), e.data<double>(), a.count());
}

Tensor rounded(const Tensor& tensor, DType half) {
  return tensor.dtype() == DType::f32 ? tensor.converted(half).converted(DType::f32) : tensor;
}

}  // namespace cutaway::debug
