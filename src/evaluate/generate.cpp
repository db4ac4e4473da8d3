#include <numbers>
#include <numeric>
#include <random>

#include "evaluate/operators.h"
#include "evaluate/wide.h"

namespace cutaway::evaluation {
namespace {

// SplitMix64, whose numbers can be had in any order, and so on many threads.
uint64_t random_bits(uint64_t seed, uint64_t position) {
  uint64_t bits = seed + (position + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

double fraction(uint64_t bits, int digits) { return double(bits >> (64 - digits)) / double(uint64_t{1} << digits); }

// With more digits than its type holds, a fraction could round up to 1.
int significant_digits(DType dtype) {
  if (dtype == DType::f64) return 53;
  if (dtype == DType::f32) return 24;
  return dtype == DType::f16 ? 11 : 8;
}

}  // namespace

Tensor compute(const Sizes& op, const Tensors& /*in*/, const Ints& shape) {
  return Tensor::from_ints(op.dtype, shape, to_ints(op.values));
}

Tensor compute(const Iota& op, const Tensors& /*in*/, const Ints& shape) {
  Tensor result(DType::i64, shape);
  std::iota(result.data<int64_t>(), result.data<int64_t>() + result.count(), 0);
  return result.converted(op.dtype);
}

Tensor compute(const Random& op, const Tensors& /*in*/, const Ints& shape) {
  const uint64_t seed = random_bits(op.seed ? *op.seed : std::random_device()(), 0);
  const int digits = significant_digits(op.type.dtype);
  Tensor result(op.type.dtype, shape);
  for_ranges(result.count(), 4, [&](int64_t begin, int64_t end) {
    std::vector<double> values(end - begin);
    for (int64_t i = begin; i < end; ++i) {
      const uint64_t bits = random_bits(seed, i);
      values[i - begin] = op.normal ? std::sqrt(-2 * std::log(1 - fraction(bits, 32))) *
                                          std::cos(2 * std::numbers::pi * fraction(bits << 32, 32))
                                    : fraction(bits, digits);
    }
    write(result, {begin, end - begin}, values.data());
  });
  return result;
}

}  // namespace cutaway::evaluation
