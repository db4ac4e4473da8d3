#include "passes/multiply_integers.h"

#include <algorithm>

#include "base/mapped_pages.h"
#include "evaluate/evaluate.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

constexpr int64_t kShortestRun = 4;     // One instruction sums this many products.
constexpr int64_t kFewestInGroup = 16;  // Narrower groups would leave most of each vector idle.

// The value, if it follows from constants alone.
std::optional<Tensor> known(Value x) {
  if (const Tensor* tensor = constant_of(x)) return *tensor;
  const Op& op = x.node().op();
  if (x.node().operands().empty() || op.role() == Role::dynamic || !is_static(x.shape())) return std::nullopt;
  std::vector<Tensor> operands;
  for (const Value operand : x.node().operands()) {
    std::optional<Tensor> tensor = known(operand);
    if (!tensor) return std::nullopt;
    operands.push_back(*std::move(tensor));
  }
  return evaluate(op, operands).front();
}

// views((bytes - zero) * scale). The last two are null where they are absent.
struct Quantised {
  Value bytes;
  Value zero;
  Value scale;
  Values views;  // The first to apply comes last.

  Value viewed(Value x) const {
    for (auto view = views.rbegin(); view != views.rend(); ++view) x = reapplied(*view, {x});
    return x;
  }
};

std::optional<Quantised> as_quantised(Value x) {
  Quantised found;
  for (; x.node().op().role() == Role::view; x = x.operand(0)) found.views.push_back(x);
  const Shape& shape = x.shape();
  if (is_map(x, Fn::mul) && x.dtype() == DType::f32) {
    found.scale = x.operand(1);
    x = x.operand(0);
  }
  for (; is_map(x, Fn::sub); x = x.operand(0)) {
    const Value zero = x.operand(1);
    if (!zero.as<Cast>() || !is_integer(zero.operand(0).dtype())) return std::nullopt;
    found.zero = found.zero ? found.zero + cast(zero.operand(0), DType::i32) : cast(zero.operand(0), DType::i32);
  }
  if (!x.as<Cast>() || x.shape() != shape) return std::nullopt;
  found.bytes = x.operand(0);
  if (found.bytes.dtype() != DType::u8 && found.bytes.dtype() != DType::i8) return std::nullopt;
  return found;
}

// A parameter of the weights, as one number for each output or one for all. Null if it varies along another axis.
Value for_each_output(const Quantised& weights, Value parameter, int output_axis) {
  if (parameter.type().count() == 1) return reshape(parameter, {1});
  if (!std::ranges::all_of(weights.views, [](Value view) { return view.as<Transpose>() != nullptr; })) return {};
  const Value moved = weights.viewed(with_rank(parameter, weights.bytes.rank()));
  return moved.type().count() == moved.dim(output_axis) ? reshape(moved, {moved.dim(output_axis)}) : Value();
}

// Weights less their zero points are `bytes + offset`, with one offset for each output.
struct SignedWeights {
  Tensor bytes;
  Ints offsets;
  Ints sums;  // Of each output's weights, less their zero points.
};

SignedWeights make_signed(const Tensor& weights, const Ints& zeros, int output_axis) {
  const int64_t outputs = weights.shape()[output_axis];
  const int64_t depth = weights.count() / outputs;
  const int shift = weights.dtype() == DType::u8 ? 128 : 0;
  SignedWeights result{Tensor(DType::i8, weights.shape()), Ints(outputs), Ints(outputs)};
  const auto* from = weights.data<int8_t>();
  auto* to = result.bytes.data<int8_t>();
  const int64_t columns = output_axis == 0 ? depth : outputs;
  for (int64_t row = 0; row < weights.count() / columns; ++row) {
    for (int64_t column = 0; column < columns; ++column, ++from, ++to) {
      *to = static_cast<int8_t>(*from ^ shift);
      result.sums[output_axis == 0 ? row : column] += *to;
    }
  }
  for (int64_t output = 0; output < outputs; ++output) {
    result.offsets[output] = shift - zeros[zeros.size() == 1 ? 0 : output];
    result.sums[output] += depth * result.offsets[output];
  }
  return result;
}

bool has_integer_kernel(Value root) {
  const Value weights = root.operand(1);
  if (!is_static(weights.shape()) || weights.type().count() == 0) return false;
  if (root.as<MatMul>()) return weights.rank() == 2 && weights.dim(0).value() >= kShortestRun;
  const Conv& conv = *root.as<Conv>();
  const int64_t channels = weights.dim(-1).value();
  if (conv.groups == 1) {
    return channels * (conv.window.dilations.back() == 1 ? weights.dim(-2).value() : 1) >= kShortestRun;
  }
  const bool is_depthwise = channels == 1 && weights.dim(0) == conv.groups && conv.window.rank() <= 2;
  return (is_depthwise ? conv.groups : channels) >= kFewestInGroup;
}

// The product of `root` on other operands. A convolution's padding stands for a real zero, so it holds `zero`.
Value product_like(Value root, Value x, Value zero, const Tensor& weights) {
  Graph& graph = root.graph();
  if (root.as<MatMul>() || !zero) return reapplied(root, {x, constant(graph, weights)});
  Conv conv = *root.as<Conv>();
  Pad pad{Shape(x.rank()), Shape(x.rank())};
  for (int axis = 0; axis < conv.window.rank(); ++axis) {
    std::swap(pad.before[axis + 1], conv.window.pad_before[axis]);
    std::swap(pad.after[axis + 1], conv.window.pad_after[axis]);
  }
  if (pad.before != Shape(x.rank()) || pad.after != Shape(x.rank())) x = graph.emit(pad, {x, cast(zero, DType::u8)});
  return graph.emit(conv, {x, constant(graph, weights)});
}

// (x - z) (w + o)  =>  x w + o (x 1) - z (1 (w + o)), where 1 sums over the depth.
Outcome multiply_bytes(Rewriter& rewriter, Value root) {
  if (!root.as<MatMul>() && !root.as<Conv>()) return Outcome::no_match;
  const std::optional<Quantised> left = as_quantised(root.operand(0));
  const std::optional<Quantised> right = left ? as_quantised(root.operand(1)) : std::nullopt;
  if (!right || (root.dtype() != DType::f32 && root.dtype() != DType::i32)) return Outcome::no_match;
  if (!has_integer_kernel(root)) return rewriter.missed("no integer kernel takes weights of this shape");
  if ((left->zero && left->zero.type().count() != 1) || (left->scale && left->scale.type().count() != 1)) {
    return rewriter.missed("the input has more than one scale or zero point");
  }

  Graph& graph = root.graph();
  const int axis = root.as<Conv>() ? 0 : 1;
  const Value weight_zero = for_each_output(*right, right->zero ? right->zero : scalar(graph, DType::i32, 0), axis);
  const Value weight_scale = right->scale ? for_each_output(*right, right->scale, axis) : Value();
  if (!weight_zero || (right->scale && !weight_scale))
    return rewriter.missed("the weights' scales vary over the depth");
  const std::optional<Tensor> zeros = known(weight_zero);
  const std::optional<Tensor> bytes = zeros ? known(right->viewed(right->bytes)) : std::nullopt;
  if (!bytes) return rewriter.missed("the weights are not constant");
  const SignedWeights weights = make_signed(*bytes, zeros->to_ints(), axis);
  if (const Tensor* stored = constant_of(right->bytes)) release_mapped_pages(stored->data(), stored->bytes());

  Value x = left->bytes;
  Value zero = left->zero ? reshape(left->zero, {}) : scalar(graph, DType::i32, 0);
  if (x.dtype() == DType::i8) {
    x = cast(cast(x, DType::i32) + 128, DType::u8);
    zero = zero + 128;
  }
  x = left->viewed(x);
  if (const std::optional<Tensor> fixed = known(zero); fixed && fixed->get(0).integer() == 0) zero = {};

  const auto vector_of = [&](const Ints& values) {
    return constant(graph, Tensor::from_ints(DType::i32, {std::ssize(values)}, values));
  };
  Value sums = product_like(root, x, zero, weights.bytes);
  if (std::ranges::any_of(weights.offsets, [](int64_t offset) { return offset != 0; })) {
    Ints shape = weights.bytes.shape();
    if (root.as<MatMul>() || root.as<Conv>()->groups == 1) shape[axis] = 1;
    sums = sums + product_like(root, x, zero, Tensor::filled(DType::i8, shape, 1)) * vector_of(weights.offsets);
  }
  if (zero) sums = sums - zero * vector_of(weights.sums);
  if (root.dtype() == DType::i32) return rewriter.replace(root, sums);

  Value scale = left->scale ? reshape(left->scale, {}) : scalar(graph, DType::f32, 1.0);
  if (weight_scale) scale = scale * weight_scale;
  return rewriter.replace(root, cast(sums, DType::f32) * scale);
}

// wide(i8(x))  =>  wide(u8(x + 128)) - 128, for an x that was just clamped to whole numbers of i8's range.
// Products then share the tensor with its other readers.
Outcome store_unsigned(Rewriter& rewriter, Value root) {
  if (!root.as<Cast>() || (root.dtype() != DType::f32 && root.dtype() != DType::i32)) return Outcome::no_match;
  const Value bytes = root.operand(0);
  if (bytes.dtype() != DType::i8 || !bytes.as<Cast>() || bytes.is_output()) return Outcome::no_match;
  const Value x = bytes.operand(0);
  if (!is_map(x, Fn::min) || !is_number(x.operand(1), 127) || !is_map(x.operand(0), Fn::max) ||
      !is_number(x.operand(0).operand(1), -128)) {
    return Outcome::no_match;
  }
  Value whole = x.operand(0).operand(0);
  if (is_map(whole, Fn::add) && whole.operand(1).as<Cast>() && is_integer(whole.operand(1).operand(0).dtype())) {
    whole = whole.operand(0);
  }
  if (!is_map(whole, Fn::round) || known(whole)) return Outcome::no_match;
  const Value shift = cast(scalar(root.graph(), DType::u8, 128), root.dtype());
  return rewriter.replace(root, cast(cast(x + 128, DType::u8), root.dtype()) - shift);
}

// max_pool((x - z) s)  =>  (max_pool(x) - z) s, for a positive s.
Outcome pool_bytes(Rewriter& rewriter, Value root) {
  if (!root.as<Pool>() || root.as<Pool>()->reduction != Reduction::max) return Outcome::no_match;
  const std::optional<Quantised> x = as_quantised(root.operand(0));
  if (!x || !x->scale || x->scale.rank() != 0 || (x->zero && x->zero.rank() != 0)) return Outcome::no_match;
  if (const std::optional<Tensor> scale = known(x->scale); !scale || scale->get(0).real() <= 0)
    return Outcome::no_match;
  const Value steps = cast(reapplied(root, {x->viewed(x->bytes)}), DType::f32);
  return rewriter.replace(root, (x->zero ? steps - cast(x->zero, DType::f32) : steps) * x->scale);
}

constexpr Rule kRules[] = {
    {"store_unsigned", store_unsigned}, {"pool_bytes", pool_bytes}, {"multiply_integers", multiply_bytes}};

void transform(Graph& graph, Precision precision) {
  transform_subgraphs(graph, transform, precision);
  Rewriter(graph).run(kRules);
  verify(graph);
}

}  // namespace

void multiply_integers(Graph& graph) { transform(graph, Precision::fp32); }

}  // namespace cutaway::passes
