#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/tensor.h"
#include "base/thread_pool.h"
#include "ops/reduce.h"

// The evaluator computes in three wide types: double, int64_t and uint64_t.
namespace cutaway::evaluation {

// Calls `function` with a zero of the wide type that holds every value of `dtype`.
template <class Function>
void with_wide_type(DType dtype, const Function& function) {
  if (is_float(dtype)) {
    function(double{});
  } else if (dtype == DType::u64) {
    function(uint64_t{});
  } else {
    function(int64_t{});
  }
}

// `count` elements, from position `first` on and `step` apart.
struct Run {
  int64_t first;
  int64_t count;
  int64_t step = 1;
};

template <class T>
void read(const Tensor& tensor, Run run, T* values);
template <class T>
void write(Tensor& tensor, Run run, const T* values);

// Integers wrap around.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T combined(Reduction reduction, T a, T b) {
  if (reduction == Reduction::sum || reduction == Reduction::mean) return Wrapping<T>(a) + Wrapping<T>(b);
  if (reduction == Reduction::product) return Wrapping<T>(a) * Wrapping<T>(b);
  return std::isnan(a) || (reduction == Reduction::min ? a < b : a > b) ? a : b;
}

template <class T>
T widened(Scalar value) {
  return std::is_integral_v<T> ? static_cast<T>(value.integer()) : static_cast<T>(value.real());
}

// A tensor seen as lines along one axis.
struct Lines {
  Lines(const Ints& shape, int axis)
      : outer(product(std::span(shape).first(axis))),
        length(shape[axis]),
        inner(product(std::span(shape).subspan(axis + 1))) {}

  int64_t count() const { return outer * inner; }
  Run operator[](int64_t line) const { return {line / inner * length * inner + line % inner, length, inner}; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Calls `task(begin, end)` on the thread pool, for ranges that cover `count` items of about `cost` operations each.
template <class Task>
void for_ranges(int64_t count, int64_t cost, const Task& task) {
  const int64_t length = divide_up(1 << 16, std::max<int64_t>(cost, 1));
  ThreadPool::shared().for_each(divide_up(count, length), [&](int64_t range, int /*thread*/) {
    task(range * length, std::min(count, (range + 1) * length));
  });
}

}  // namespace cutaway::evaluation
