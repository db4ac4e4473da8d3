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

template <class T, class Term>
HWY_INLINE void store_row(T* out, int64_t count, const Term& term) {
  int64_t c = 0;
  for (; c + kLanes <= count; c += kLanes) store(term(c, kLanes), out + c);
  if (c < count) store_some(term(c, count - c), out + c, count - c);
}

template <class T>
void normalise(const T* x, const float* scale, const float* bias, float epsilon, int64_t count, T* out) {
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

// The largest of score(column, lanes), which replace the scores if `kStores`. Those past the end become -infinity.
template <bool kStores, class Score>
HWY_INLINE Floats largest_score(float* scores, int64_t count, const Score& score) {
  Floats largest[2] = {splat(std::numeric_limits<float>::lowest()), splat(std::numeric_limits<float>::lowest())};
  int64_t c = 0;
  for (; c + 2 * kLanes <= count; c += 2 * kLanes) {
    CUTAWAY_UNROLL
    for (int i = 0; i < 2; ++i) {
      const Floats x = score(c + i * kLanes, kLanes);
      if (kStores) store(x, scores + c + i * kLanes);
      largest[i] = hn::Max(x, largest[i]);
    }
  }
  for (const int64_t end = c < count ? c + 2 * kLanes : c; c < end; c += kLanes) {
    Floats x = splat(-kInfinity);
    if (c < count) x = hn::IfThenElse(hn::FirstN(kFloats, count - c), score(c, count - c), x);
    store(x, scores + c);
    largest[0] = hn::Max(x, largest[0]);
  }
  return hn::MaxOfLanes(kFloats, hn::Max(largest[0], largest[1]));
}

template <class T>
float weigh(float* scores, const float* mask, float scale, int64_t count, T* out) {
  // With no mask, a positive scale can wait until the largest score is taken away.
  const bool scales_last = mask == nullptr && scale > 0;
  const auto plain = [&](int64_t c, int64_t /*lanes*/) { return load(scores + c); };
  const auto scaled = [&](int64_t c, int64_t n) {
    return hn::MulAdd(load(scores + c), splat(scale), mask != nullptr ? load(mask + c, n) : splat(0));
  };
  const Floats largest =
      scales_last ? largest_score<false>(scores, count, plain) : largest_score<true>(scores, count, scaled);
  const Floats factor = splat(1.44269504F * (scales_last ? scale : 1));

  const auto weight_at = [&](int64_t c) {
    // Weights this small change nothing, and their products could be subnormal, which is very slow.
    const Floats negligible = splat(-80);
    const Floats power = (load(scores + c) - largest) * factor;
    const Floats n = hn::Round(power);
    // A fit to within 1e-4 is forty times finer than bf16.
    const Floats rest = std::is_same_v<T, Bf16> ? polynomial(power - n, 1.0F, 0.693282932F, 0.242210970F, 0.0550089380F)
                                                : exp2_near_zero(power - n);
    return hn::IfThenZeroElse(power < negligible, times_power_of_two(rest, n));
  };
  Floats total = splat(0);
  for (int64_t c = 0; c < count; c += 2 * kLanes) {
    const Floats first = weight_at(c);
    const Floats second = weight_at(c + kLanes);
    store_two(first, second, out + c);
    total += first + second;
  }
  return hn::ReduceSum(kFloats, total);
}

template <class T>
void take_moments(const T* x, int64_t rows, int64_t columns, float* means, float* squares) {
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

template <class T>
void standardise(const T* x, const float* centre, const float* scale, const float* bias, int64_t rows, int64_t columns,
                 T* out) {
  for (int64_t r = 0; r < rows; ++r, x += columns, out += columns) {
    store_row(out, columns, [&](int64_t c, int64_t n) {
      return hn::MulAdd(load(x + c, n) - load(centre + c, n), load(scale + c, n), load(bias + c, n));
    });
  }
}

// Calls `work(x, out)` with pointers to elements of that type.
template <class Work>
HWY_INLINE auto with_type(DType dtype, const void* x, void* out, const Work& work) {
  if (dtype == DType::bf16) return work(static_cast<const Half*>(x), static_cast<Half*>(out));
  return work(static_cast<const float*>(x), static_cast<float*>(out));
}

}  // namespace

void normalise_row(DType dtype, const void* x, const float* scale, const float* bias, float epsilon, int64_t count,
                   void* out) {
  with_type(dtype, x, out, [&](auto* from, auto* to) { normalise(from, scale, bias, epsilon, count, to); });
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

float attention_weights(DType dtype, float* scores, const float* mask, float scale, int64_t count, void* out) {
  return with_type(dtype, nullptr, out,
                   [&](auto* /*from*/, auto* to) { return weigh(scores, mask, scale, count, to); });
}

void column_moments(DType dtype, const void* x, int64_t rows, int64_t columns, float* means, float* squares) {
  with_type(dtype, x, nullptr, [&](auto* from, auto* /*to*/) { take_moments(from, rows, columns, means, squares); });
}

void standardise_columns(DType dtype, const void* x, const float* centre, const float* scale, const float* bias,
                         int64_t rows, int64_t columns, void* out) {
  with_type(dtype, x, out, [&](auto* from, auto* to) { standardise(from, centre, scale, bias, rows, columns, to); });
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

void normalise_row(DType dtype, const void* x, const float* scale, const float* bias, float epsilon, int64_t count,
                   void* out) {
  HWY_DYNAMIC_DISPATCH(normalise_row)(dtype, x, scale, bias, epsilon, count, out);
}
void softmax_row(const float* x, int64_t count, bool log, float* out) {
  HWY_DYNAMIC_DISPATCH(softmax_row)(x, count, log, out);
}
float attention_weights(DType dtype, float* scores, const float* mask, float scale, int64_t count, void* out) {
  return HWY_DYNAMIC_DISPATCH(attention_weights)(dtype, scores, mask, scale, count, out);
}
void column_moments(DType dtype, const void* x, int64_t rows, int64_t columns, float* means, float* squares) {
  HWY_DYNAMIC_DISPATCH(column_moments)(dtype, x, rows, columns, means, squares);
}
void standardise_columns(DType dtype, const void* x, const float* centre, const float* scale, const float* bias,
                         int64_t rows, int64_t columns, void* out) {
  HWY_DYNAMIC_DISPATCH(standardise_columns)(dtype, x, centre, scale, bias, rows, columns, out);
}

}  // namespace cutaway::cpu::simd
#endif
