#include "passes/match.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/thread_pool.h"

namespace cutaway::passes {
namespace {

// Without their sign, floats order as their bits do, with infinity and NaN last.
int32_t largest_bits(const std::byte* floats, int64_t count) {
  constexpr int64_t kBlock = 256;  // A fixed length lets the compiler use vectors.
  int32_t largest = 0;
  for (int64_t first = 0; first < count; first += kBlock) {
    int32_t block[kBlock] = {};
    std::memcpy(block, floats + first * sizeof(float), std::min(kBlock, count - first) * sizeof(float));
    for (const int32_t bits : block) largest = std::max(largest, bits & 0x7fffffff);
  }
  return largest;
}

}  // namespace

Value sole_reader(Value x) {
  if (x.node().users().size() != 1 || x.use_count() != 1) return {};
  const Node& reader = *x.node().users().front();
  return reader.types().size() == 1 ? reader.result() : Value{};
}

Value beneath_broadcast(Value x) { return x.as<Broadcast>() ? x.operand(0) : x; }

std::optional<double> real_constant(Value x) {
  const std::optional<Scalar> number = single_constant(x);
  if (!number || !is_float(x.dtype())) return {};
  return number->real();
}

bool is_number(Value x, double number) {
  const std::optional<Scalar> actual = single_constant(x);
  return actual && actual->real() == number;
}

bool is_ordinary_float(DType dtype) { return is_float(dtype) && bit_width(dtype) >= 16; }

WithConstant with_constant(Value x, Fn fn) {
  if (!is_map(x, fn)) return {};
  if (constant_of(x.operand(1))) return {x.operand(0), x.operand(1)};
  const bool commutes =
      fn == Fn::add || fn == Fn::mul || fn == Fn::min || fn == Fn::max || fn == Fn::bit_and || fn == Fn::bit_or;
  if (commutes && constant_of(x.operand(0))) return {x.operand(1), x.operand(0)};
  return {};
}

bool has_constant_weights(Value x) {
  const bool weighted = x.as<Conv>() || x.as<ConvTranspose>() || (x.as<MatMul>() && x.operand(1).rank() == 2);
  return weighted && constant_of(x.operand(1));
}

bool is_bare_norm(Value x) {
  return (x.as<RmsNorm>() || (x.as<LayerNorm>() && is_number(x.operand(2), 0))) && is_number(x.operand(1), 1);
}

bool varies_only_from(Value part, Value whole, int first_axis) {
  if (part.rank() > whole.rank()) return false;
  for (int axis = -part.rank(); axis < 0; ++axis) {
    if (part.dim(axis) != 1 && (axis + whole.rank() < first_axis || part.dim(axis) != whole.dim(axis))) return false;
  }
  return true;
}

Value with_rank(Value x, int rank) {
  Shape shape(std::max(rank - x.rank(), 0), 1);
  shape.insert(shape.end(), x.shape().end() - std::min(rank, x.rank()), x.shape().end());
  return reshape(x, shape);
}

Value as_vector(Value x, const Size& length) {
  if (const std::optional<Scalar> number = single_constant(x); number && length.is_constant()) {
    return constant(x.graph(), Tensor::filled(x.dtype(), {length.value()}, *number));
  }
  return broadcast(reshape(x, {x.type().count()}), {length});
}

Value reapplied(Value like, Values operands) { return like.graph().emit(like.node().op(), std::move(operands)); }

bool moves_only_unit_axes(const Shape& shape, const Ints& permutation) {
  Ints moved = permutation;
  std::erase_if(moved, [&](int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(moved);
}

double largest_magnitude(const Tensor& tensor) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (tensor.dtype() != DType::f32) {
    double largest = 0;
    for (const double value : tensor.to_reals())
      largest = std::isnan(value) ? kInfinity : std::max(largest, std::abs(value));
    return largest;
  }
  constexpr int64_t kChunk = 1 << 16;
  std::vector<int32_t> chunks(divide_up(tensor.count(), kChunk));
  if (chunks.empty()) return 0;
  ThreadPool::shared().for_each(std::ssize(chunks), [&](int64_t chunk, int /*thread*/) {
    const int64_t first = chunk * kChunk;
    chunks[chunk] = largest_bits(tensor.data() + first * sizeof(float), std::min(kChunk, tensor.count() - first));
  });
  const auto largest = std::bit_cast<float>(std::ranges::max(chunks));
  return std::isnan(largest) ? kInfinity : largest;
}

}  // namespace cutaway::passes
