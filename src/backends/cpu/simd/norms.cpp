#include "backends/cpu/simd/norms.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/norms.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

// The sum of term(column, lanes) over a row. Lanes past its end are ignored.
template <class Term>
HWY_INLINE float sum_over(int64_t count, const Term& term) {
  Floats even = splat(0);
  Floats odd = splat(0);
  int64_t c = 0;
  for (; c + 2 * kLanes <= count; c += 2 * kLanes) {
    even += term(c, kLanes);
    odd += term(c + kLanes, kLanes);
  }
  for (; c < count; c += kLanes) even += hn::IfThenElseZero(hn::FirstN(kFloats, count - c), term(c, count - c));
  return hn::ReduceSum(kFloats, even + odd);
}

template <class Term>
HWY_INLINE void store_row(float* out, int64_t count, const Term& term) {
  int64_t c = 0;
  for (; c + kLanes <= count; c += kLanes) store(term(c, kLanes), out + c);
  if (c < count) store_some(term(c, count - c), out + c, count - c);
}

}  // namespace

void normalise_row(const float* x, const float* scale, const float* bias, float epsilon, int64_t count, float* out) {
  const auto size = static_cast<float>(count);
  const Floats mean =
      splat(bias != nullptr ? sum_over(count, [&](int64_t c, int64_t n) { return load(x + c, n); }) / size : 0);
  const float squares = sum_over(count, [&](int64_t c, int64_t n) {
    const Floats centred = load(x + c, n) - mean;
    return centred * centred;
  });
  const Floats factor = splat(1 / std::sqrt(squares / size + epsilon));
  store_row(out, count, [&](int64_t c, int64_t n) {
    return hn::MulAdd((load(x + c, n) - mean) * factor, load(scale + c, n),
                      bias != nullptr ? load(bias + c, n) : splat(0));
  });
}

void softmax_row(const float* x, int64_t count, bool log, float* out) {
  Floats largest = splat(-kInfinity);
  for (int64_t c = 0; c < count; c += kLanes)
    largest = hn::Max(largest, hn::LoadNOr(largest, kFloats, x + c, count - c));
  largest = hn::MaxOfLanes(kFloats, largest);
  const float total = sum_over(count, [&](int64_t c, int64_t n) {
    const Floats weight = exp(load(x + c, n) - largest);
    store(weight, out + c, n);
    return weight;
  });
  const Floats last = splat(log ? std::log(total) : 1 / total);
  store_row(out, count,
            [&](int64_t c, int64_t n) { return log ? load(x + c, n) - largest - last : load(out + c, n) * last; });
}

float attention_weights(float* scores, const float* mask, float scale, int64_t count) {
  const auto scaled = [&](int64_t c, int64_t n) {
    return hn::MulAdd(load(scores + c), splat(scale), mask != nullptr ? load(mask + c, n) : splat(0));
  };
  Floats largest = splat(-kInfinity);
  int64_t end = 0;
  for (; end + kLanes <= count; end += kLanes) {
    const Floats score = scaled(end, kLanes);
    store(score, scores + end);
    largest = hn::Max(score, largest);
  }
  if (end < count) {
    const Floats score = hn::IfThenElse(hn::FirstN(kFloats, count - end), scaled(end, count - end), splat(-kInfinity));
    store(score, scores + end);
    largest = hn::Max(score, largest);
  }
  largest = hn::Max(hn::MaxOfLanes(kFloats, largest), splat(std::numeric_limits<float>::lowest()));

  // Weights this small change nothing, and their products could be subnormal, which is very slow.
  const Floats negligible = splat(-80);
  Floats total = splat(0);
  for (int64_t c = 0; c < count; c += kLanes) {
    const Floats power = (load(scores + c) - largest) * splat(1.44269504F);
    const Floats weight = hn::IfThenZeroElse(power < negligible, exp2_in_range(greater(negligible, power)));
    store(weight, scores + c);
    total += weight;
  }
  return hn::ReduceSum(kFloats, total);
}

void column_moments(const float* x, int64_t rows, int64_t columns, float* means, float* squares) {
  for (int64_t c = 0; c < columns; c += kLanes) {
    const auto sum_down = [&](const auto& term) {
      Floats even = splat(0);
      Floats odd = splat(0);
      for (int64_t r = 0; r < rows; r += 2) {
        even += term(load(x + r * columns + c, columns - c));
        if (r + 1 < rows) odd += term(load(x + (r + 1) * columns + c, columns - c));
      }
      return even + odd;
    };
    const Floats mean = sum_down([](Floats value) { return value; }) / splat(static_cast<float>(rows));
    store(mean, means + c, columns - c);
    store(sum_down([&](Floats value) { return (value - mean) * (value - mean); }), squares + c, columns - c);
  }
}

void standardise_columns(const float* x, const float* centre, const float* scale, const float* bias, int64_t rows,
                         int64_t columns, float* out) {
  for (int64_t r = 0; r < rows; ++r, x += columns, out += columns) {
    store_row(out, columns, [&](int64_t c, int64_t n) {
      return hn::MulAdd(load(x + c, n) - load(centre + c, n), load(scale + c, n), load(bias + c, n));
    });
  }
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(normalise_row);
HWY_EXPORT(softmax_row);
HWY_EXPORT(attention_weights);
HWY_EXPORT(column_moments);
HWY_EXPORT(standardise_columns);

void normalise_row(const float* x, const float* scale, const float* bias, float epsilon, int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(normalise_row)(x, scale, bias, epsilon, count, out);
}
void softmax_row(const float* x, int64_t count, bool log, float* out) {
  HWY_DYNAMIC_DISPATCH(softmax_row)(x, count, log, out);
}
float attention_weights(float* scores, const float* mask, float scale, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(attention_weights)(scores, mask, scale, count);
}
void column_moments(const float* x, int64_t rows, int64_t columns, float* means, float* squares) {
  HWY_DYNAMIC_DISPATCH(column_moments)(x, rows, columns, means, squares);
}
void standardise_columns(const float* x, const float* centre, const float* scale, const float* bias, int64_t rows,
                         int64_t columns, float* out) {
  HWY_DYNAMIC_DISPATCH(standardise_columns)(x, centre, scale, bias, rows, columns, out);
}

}  // namespace cutaway::cpu::simd
#endif
