#include "backends/cuda/cases.h"

#include <cmath>
#include <limits>

#include "ops/builder.h"
#include "support/tensors.h"

namespace cutaway::cuda {
namespace {

constexpr DType f16 = DType::f16;
constexpr DType bf16 = DType::bf16;
constexpr DType f32 = DType::f32;
constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

Value input(Graph& graph, DType dtype, const Ints& shape) {
  return graph.add_input(formatted("x{}", graph.inputs().size()), {dtype, to_shape(shape)});
}

// Scaled so that a sum of `depth` products is of the size of a bias.
Value weights(Graph& graph, DType dtype, const Ints& shape, int64_t depth = 4) {
  const double limit = 2 / std::sqrt(static_cast<double>(depth));
  return constant(graph, random_tensor(dtype, shape, 1000 + graph.id_limit(), -limit, limit));
}

using Ending = Value (*)(Value);

Value bare(Value x) { return x; }
Value bias(Value x) { return x + weights(x.graph(), x.dtype(), {x.dim(-1).value()}); }
Value relu(Value x) { return map(Fn::relu, bias(x)); }
Value relu6(Value x) { return clamp(bias(x * 8.0), 0.0, 6.0); }
Value clamped(Value x) { return clamp(bias(x), 0.0, 0.5); }
Value gelu(Value x) { return map(Fn::gelu, bias(x)); }
Value gelu_tanh(Value x) { return map(Fn::gelu_tanh, bias(x)); }
Value silu(Value x) { return map(Fn::silu, bias(x)); }
Value residual(Value x) { return bias(x) + input(x.graph(), x.dtype(), to_ints(x.shape())); }
Value residual_relu(Value x) { return map(Fn::relu, residual(x)); }
Value widened(Value x) { return cast(bias(x), f32); }
Value transposed(Value x) { return move_axis(bias(x), x.rank() - 1, 1); }

Case linear(DType dtype, const Ints& left, int64_t columns, Ending ending, std::string_view remark = "") {
  return {formatted("linear {}{} to {} {}", dtype, left, columns, remark), [=](Graph& graph) {
            const Value x = input(graph, dtype, left);
            return ending(matmul(x, weights(graph, dtype, {left.back(), columns}, left.back())));
          }};
}

Case batched(DType dtype, const Ints& left, const Ints& right, const Ints& right_order) {
  return {formatted("matmul {}{} by {} as {}", dtype, left, right, right_order), [=](Graph& graph) {
            const Value a = input(graph, dtype, left);
            return matmul(a, transpose(input(graph, dtype, right), right_order));
          }};
}

std::vector<Case> products() {
  return {
      linear(f16, {128, 64}, 128, bare, "bare"),
      linear(f16, {3, 43, 72}, 136, residual, "residual"),
      linear(f16, {197, 768}, 384, gelu, "gelu"),
      linear(f16, {128, 1024}, 256, residual, "deep"),
      linear(f16, {40000, 128}, 256, residual_relu, "tall"),
      linear(f16, {6270, 608}, 128, relu, "in pairs"),
      linear(f16, {1, 512}, 1000, widened, "to f32"),
      linear(f16, {3, 37}, 11, relu, "odd"),
      linear(f16, {2, 50, 96}, 40, transposed, "transposed"),
      linear(bf16, {300, 320}, 200, gelu_tanh, "gelu_tanh"),
      linear(f32, {3, 21, 100}, 52, residual_relu, "residual"),
      linear(f32, {65, 33}, 17, gelu, "gelu"),
      batched(f16, {3, 2, 50, 24}, {3, 2, 40, 24}, {0, 1, 3, 2}),
      batched(f32, {3, 4, 19, 16}, {3, 21, 4, 16}, {0, 2, 3, 1}),
      batched(f32, {3, 1, 9, 7}, {1, 2, 7, 5}, {0, 1, 2, 3}),
      batched(f16, {10, 32}, {3, 32, 24}, {0, 1, 2}),
      {"linear f16 of one token",
       [](Graph& graph) {
         const Value token = slice(input(graph, f16, {3, 9, 128}), 1, 2, 1);
         return map(Fn::tanh, bias(matmul(token, weights(graph, f16, {128, 72}, 128))));
       }},
  };
}

struct Convolution {
  DType dtype;
  Ints image;
  int64_t outputs;
  Ending ending;
  int64_t taps = 3;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t groups = 1;
  int64_t less_before = 0;  // Moves this much padding from before the image to after it.
  bool from_planes = false;
  bool is_transposed = false;
};

Case convolution(const Convolution& c) {
  const auto build = [=](Graph& graph) {
    const int rank = static_cast<int>(c.image.size()) - 2;
    const int64_t pad = (c.taps - 1) * c.dilation / 2;
    const Window window{Ints(rank, c.stride), Ints(rank, c.dilation), Shape(rank, pad - c.less_before),
                        Shape(rank, c.is_transposed ? pad - 1 : pad)};
    Ints planes = c.image;
    std::rotate(planes.begin() + 1, planes.end() - 1, planes.end());
    const Value x = c.from_planes ? soft_cast(move_axis(input(graph, f32, planes), 1, rank + 1), c.dtype)
                                  : input(graph, c.dtype, c.image);
    Ints filter(rank + 2, c.taps);
    filter.front() = c.outputs;
    filter.back() = c.image.back() / c.groups;
    const Value w = weights(graph, c.dtype, filter, product(filter) / c.outputs);
    return c.ending(
        graph.emit(c.is_transposed ? Op(ConvTranspose{window, c.groups}) : Op(Conv{window, c.groups}), {x, w}));
  };
  return {formatted("conv{} {}{}{} to {} k{} s{} d{} g{}", c.is_transposed ? "_transpose" : "", c.dtype, c.image,
                    c.from_planes ? " from planes" : "", c.outputs, c.taps, c.stride, c.dilation, c.groups),
          build};
}

// A window that is not square, with padding only above the image and to its right.
Case oblong(const Ints& image, const Ints& taps, int64_t groups) {
  return {formatted("conv f16{} k{} g{}", image, taps, groups), [=](Graph& graph) {
            const Window window{{1, 1}, {1, 1}, {taps[0] / 2, 0}, {0, taps[1] - 1}};
            const Ints filter{image[3], taps[0], taps[1], image[3] / groups};
            const Value x = input(graph, f16, image);
            return relu(graph.emit(Conv{window, groups}, {x, weights(graph, f16, filter, product(filter) / image[3])}));
          }};
}

std::vector<Case> convolutions() {
  const std::vector<Convolution> table{
      {f16, {3, 14, 14, 64}, 64, residual_relu},
      {.dtype = f16, .image = {3, 15, 15, 64}, .outputs = 128, .ending = relu, .stride = 2},
      {f16, {1, 7, 7, 256}, 256, relu},
      {.dtype = f16, .image = {3, 9, 11, 96}, .outputs = 24, .ending = residual, .taps = 1},
      {.dtype = f16, .image = {2, 14, 14, 128}, .outputs = 256, .ending = bias, .taps = 1, .stride = 2},
      {.dtype = f16, .image = {2, 12, 10, 40}, .outputs = 48, .ending = silu, .dilation = 2},
      {.dtype = f16, .image = {2, 10, 10, 24}, .outputs = 32, .ending = bare, .stride = 2, .less_before = 1},
      {.dtype = f16, .image = {3, 9, 9, 128}, .outputs = 128, .ending = relu, .groups = 32},
      {.dtype = f16, .image = {3, 7, 7, 104}, .outputs = 104, .ending = relu, .groups = 13},
      {f16, {5, 57, 59, 128}, 32, bare},
      {.dtype = f16, .image = {2, 9, 10, 48}, .outputs = 40, .ending = bias, .taps = 5, .less_before = 2},
      {.dtype = f16, .image = {2, 9, 10, 80}, .outputs = 40, .ending = bias, .taps = 4},
      {f16, {3, 7, 9, 13}, 7, transposed},
      {.dtype = f16,
       .image = {3, 30, 34, 3},
       .outputs = 64,
       .ending = relu,
       .taps = 7,
       .stride = 2,
       .from_planes = true},
      {.dtype = f16, .image = {1, 17, 17, 3}, .outputs = 32, .ending = relu6, .stride = 2, .from_planes = true},
      {.dtype = f16, .image = {3, 15, 13, 96}, .outputs = 96, .ending = clamped, .groups = 96},
      {.dtype = f16, .image = {2, 15, 15, 144}, .outputs = 144, .ending = relu6, .stride = 2, .groups = 144},
      {.dtype = f16, .image = {2, 14, 14, 48}, .outputs = 48, .ending = bias, .taps = 7, .groups = 48},
      {.dtype = f16, .image = {3, 57, 61, 136}, .outputs = 136, .ending = residual, .taps = 7, .groups = 136},
      {.dtype = bf16, .image = {19, 7, 9, 1096}, .outputs = 1096, .ending = silu, .taps = 5, .groups = 1096},
      {.dtype = f16, .image = {3, 50, 32}, .outputs = 40, .ending = gelu, .taps = 5},
      {f16, {1, 5, 6, 7, 8}, 16, relu},
      {bf16, {3, 13, 13, 64}, 72, residual_relu},
      {.dtype = bf16, .image = {1, 9, 9, 30}, .outputs = 30, .ending = bias, .taps = 5, .groups = 30},
      {f32, {3, 9, 9, 20}, 12, residual_relu},
      {.dtype = f32, .image = {2, 16, 16, 3}, .outputs = 16, .ending = relu, .stride = 2, .from_planes = true},
      {.dtype = f32, .image = {3, 8, 8, 36}, .outputs = 20, .ending = relu, .taps = 1},
      {.dtype = f32, .image = {3, 11, 11, 10}, .outputs = 10, .ending = clamped, .groups = 10},
      {.dtype = f16, .image = {2, 7, 7, 32}, .outputs = 16, .ending = relu, .stride = 2, .is_transposed = true},
      {.dtype = f32,
       .image = {3, 5, 6, 8},
       .outputs = 12,
       .ending = bare,
       .stride = 2,
       .groups = 2,
       .is_transposed = true},
  };
  std::vector<Case> cases;
  for (const Convolution& each : table) cases.push_back(convolution(each));
  cases.push_back(oblong({3, 11, 21, 40}, {3, 7}, /*groups=*/40));
  cases.push_back(oblong({2, 19, 9, 24}, {6, 4}, /*groups=*/24));
  cases.push_back(oblong({2, 17, 17, 72}, {1, 7}, /*groups=*/1));
  return cases;
}

Case then_depthwise(const Convolution& first, int64_t taps, int64_t stride) {
  const Case before = convolution(first);
  return {formatted("{} then depthwise k{} s{}", before.name, taps, stride), [=](Graph& graph) {
            const Window window{{stride, stride}, {1, 1}, Shape(2, taps / 2), Shape(2, taps / 2)};
            const Value w = weights(graph, first.dtype, {first.outputs, taps, taps, 1}, taps * taps);
            return first.ending(graph.emit(Conv{window, first.outputs}, {before.build(graph), w}));
          }};
}

Case then_max_pool(const Convolution& first, int64_t taps) {
  const Case before = convolution(first);
  return {formatted("{} then pool k{}", before.name, taps), [=](Graph& graph) {
            const Window window{{2, 2}, {1, 1}, Shape(2, (taps - 1) / 2), Shape(2, (taps - 1) / 2)};
            return graph.emit(Pool{Reduction::max, {taps, taps}, window}, {before.build(graph)});
          }};
}

Case feed_forward(DType dtype, const Ints& shape, int64_t wide, int64_t columns, Ending between = gelu) {
  const Case before = linear(dtype, shape, wide, between);
  return {formatted("{} then to {}", before.name, columns), [=](Graph& graph) {
            return residual(matmul(before.build(graph), weights(graph, dtype, {wide, columns}, wide)));
          }};
}

// The end of a residual block whose shortcut is a convolution too.
Case projected(const Convolution& main, const Convolution& shortcut) {
  const Case a = convolution(main);
  const Case b = convolution(shortcut);
  return {formatted("{} plus {}", a.name, b.name), [=](Graph& graph) {
            const Value first = b.build(graph);
            return map(Fn::relu, first + a.build(graph));
          }};
}

// A layer of a dense block: the features so far, normalised, into a 1x1 convolution.
Case dense_layer(DType dtype, Ints image, int parts) {
  return {formatted("dense layer {}{} and {} parts", dtype, image, parts), [=](Graph& graph) {
            Values features{input(graph, dtype, image)};
            while (std::ssize(features) <= parts)
              features.push_back(input(graph, dtype, {image[0], image[1], image[2], 32}));
            const int64_t channels = image[3] + int64_t{32} * parts;
            const Value normal =
                at_least_f32(concat(features, 3)) * weights(graph, f32, {channels}) + weights(graph, f32, {channels});
            const Value x = soft_cast(map(Fn::relu, normal), dtype);
            return relu(graph.emit(Conv{Window::unit(2)}, {x, weights(graph, dtype, {128, 1, 1, channels}, channels)}));
          }};
}

Case excited(const Ints& image, int64_t outputs) {
  return {
      formatted("excited {} to {}", image, outputs), [=](Graph& graph) {
        const Value x = input(graph, f16, image) * input(graph, f16, {image[0], 1, 1, image[3]});
        return bias(graph.emit(Conv{Window::unit(2)}, {x, weights(graph, f16, {outputs, 1, 1, image[3]}, image[3])}));
      }};
}

std::vector<Case> pairs() {
  return {
      dense_layer(f16, {3, 7, 7, 264}, 9),
      dense_layer(bf16, {3, 56, 57, 64}, 1),
      dense_layer(f16, {7, 13, 14, 264}, 11),
      dense_layer(f16, {11, 57, 55, 72}, 3),
      excited({3, 29, 31, 144}, 20),
      excited({1, 7, 7, 1152}, 192),
      then_depthwise({.dtype = f16, .image = {3, 15, 13, 24}, .outputs = 144, .ending = relu6, .taps = 1}, 3, 1),
      then_depthwise({.dtype = f16, .image = {2, 57, 60, 16}, .outputs = 96, .ending = relu6, .taps = 1}, 3, 2),
      then_depthwise({.dtype = bf16, .image = {1, 7, 7, 160}, .outputs = 200, .ending = silu, .taps = 1}, 5, 1),
      projected({.dtype = f16, .image = {3, 57, 55, 64}, .outputs = 256, .ending = bias, .taps = 1},
                {.dtype = f16, .image = {3, 57, 55, 24}, .outputs = 256, .ending = bias, .taps = 1}),
      projected({bf16, {3, 7, 5, 200}, 100, bias},
                {.dtype = bf16, .image = {3, 13, 10, 136}, .outputs = 100, .ending = bare, .taps = 1, .stride = 2}),
      projected({.dtype = f16, .image = {2, 9, 9, 32}, .outputs = 72, .ending = bare, .taps = 1},
                {f16, {2, 9, 9, 16}, 72, bias}),
      feed_forward(f16, {35001, 80}, 128, 96),
      feed_forward(f16, {3, 55, 57, 64}, 256, 64, residual_relu),
      feed_forward(bf16, {3, 2999, 136}, 320, 192),
      then_max_pool({.dtype = f16,
                     .image = {3, 61, 70, 3},
                     .outputs = 64,
                     .ending = bias,
                     .taps = 7,
                     .stride = 2,
                     .from_planes = true},
                    3),
      then_max_pool({.dtype = bf16, .image = {2, 33, 28, 1}, .outputs = 88, .ending = relu, .taps = 5, .stride = 2}, 2),
  };
}

// Slices of one projection, as a merged QKV leaves them.
Case packed_attention(DType dtype, const Ints& shape, const Attention& op, const Ints& mask_shape = {}) {
  return {formatted("{} {}{} packed, mask {}", Op(op), dtype, shape, mask_shape), [=](Graph& graph) {
            const Value qkv = input(graph, dtype, {shape[0], shape[1], 3, shape[2], shape[3]});
            Values operands;
            for (int part = 0; part < 3; ++part) operands.push_back(reshape(slice(qkv, 2, part, 1), to_shape(shape)));
            if (!mask_shape.empty()) operands.push_back(input(graph, dtype, mask_shape));
            return graph.emit(op, operands);
          }};
}

// Rows of the batch have 0, a third and two thirds of their keys.
Tensor padding_mask(int64_t keys) {
  Tensor mask = Tensor::filled(f32, {3, 1, 1, keys}, kMinusInfinity);
  for (int64_t row = 0; row < 3; ++row) {
    for (int64_t key = 0; key < row * keys / 3; ++key) mask.set(row * keys + key, 0.0);
  }
  return mask;
}

std::vector<Case> attentions() {
  return {
      packed_attention(f16, {3, 197, 2, 64}, {.scale = 0.5}),
      packed_attention(f16, {2, 128, 3, 64}, {.scale = 0.5}, {2, 1, 1, 128}),
      packed_attention(f16, {3, 49, 3, 32}, {.scale = 0.7}, {3, 49, 49}),
      packed_attention(f16, {13, 150, 31, 64}, {.scale = 0.5, .causal = true}),
      packed_attention(bf16, {1, 60, 1, 64}, {.scale = 0.5}, {60, 60}),
      packed_attention(bf16, {1, 150, 2, 128}, {.scale = 0.3, .causal = true}),
      packed_attention(f32, {2, 19, 2, 12}, {.scale = 0.5}, {19, 19}),
      {"attention f16 with a mask for each window",
       [](Graph& graph) {
         const Value x = input(graph, f16, {12, 49, 3, 32});
         const Value mask = broadcast(weights(graph, f32, {4, 3, 49, 49}), {3, 4, 3, 49, 49});
         return graph.emit(Attention{.scale = 0.7}, {x, x, x, reshape(mask, {12, 3, 49, 49})});
       }},
      {"attention f16 with shared key heads and padding",
       [](Graph& graph) {
         return graph.emit(Attention{.scale = 0.6, .zero_masked_rows = true},
                           {input(graph, f16, {3, 21, 4, 40}), input(graph, f16, {3, 75, 2, 40}),
                            input(graph, f16, {3, 75, 2, 24}), constant(graph, padding_mask(75))});
       }},
      packed_attention(bf16, {2, 3, 2, 128}, {.scale = 0.3, .causal = true}, {3, 3}),
      {"attention f16 for one step of decoding",
       [](Graph& graph) {
         const auto cache = [&](int64_t depth) {
           return transpose(input(graph, f16, {3, 2, 203, depth}), {0, 2, 1, 3});
         };
         return graph.emit(
             Attention{.scale = 0.6, .zero_masked_rows = true},
             {input(graph, f16, {3, 1, 4, 40}), cache(40), cache(24), constant(graph, padding_mask(203))});
       }},
  };
}

Case unary(const std::string& name, DType dtype, const Ints& shape, const std::function<Value(Value)>& formula) {
  return {formatted("{} of {}{}", name, dtype, shape),
          [=](Graph& graph) { return formula(input(graph, dtype, shape)); }};
}

Case unary(const Op& op, DType dtype, const Ints& shape) {
  return unary(to_string(op), dtype, shape, [op](Value x) { return x.graph().emit(op, {x}); });
}

Value normalised(const Op& norm, Value x) {
  const Ints channels{x.dim(-1).value()};
  return x.graph().emit(norm, {x, weights(x.graph(), x.dtype(), channels), weights(x.graph(), x.dtype(), channels)});
}

Value indices(Graph& graph, const Ints& shape, int64_t length) {
  return constant(graph,
                  random_tensor(DType::i64, shape, 7, static_cast<double>(-length), static_cast<double>(length)));
}

std::vector<Case> generated_kernels() {
  const Window pooling{{2, 2}, {1, 1}, {1, 1}, {1, 1}};
  return {
      unary("residual gelu", f16, {3, 37, 24}, [](Value x) { return gelu(residual(x)); }),
      unary("to channels-last f16", f32, {3, 5, 33, 35}, [](Value x) { return soft_cast(move_axis(x, 1, 3), f16); }),
      unary("concat", bf16, {3, 7, 10}, [](Value x) { return concat({x, relu(x), slice(x, 2, 1, 3)}, 2); }),
      unary("residual layer_norm", f16, {3, 50, 768},
            [](Value x) { return normalised(LayerNorm{2, 1e-5}, residual(x)); }),
      unary("layer_norm", f32, {130, 97}, [](Value x) { return normalised(LayerNorm{1, 1e-5}, x); }),
      unary("group_norm", f16, {3, 16, 16, 32}, [](Value x) { return relu(normalised(GroupNorm{4, 1e-5}, x)); }),
      unary("gather", f16, {100, 48}, [](Value x) { return gather(x, indices(x.graph(), {3, 11}, 100), 0); }),
      unary(Softmax{2}, f16, {3, 5, 1001}),
      unary(Softmax{1}, f32, {3, 21, 50}),
      unary(Reduce{Reduction::mean, {1, 2}}, f16, {3, 7, 7, 200}),
      unary(Reduce{Reduction::max, {0, 1}}, f32, {301, 333}),
      unary(Pool{Reduction::max, {3, 3}, pooling}, f16, {3, 15, 17, 24}),
  };
}

Case scatter(const Scatter& op, DType dtype, const Ints& shape, const Ints& updates) {
  return unary(to_string(Op(op)), dtype, shape, [=](Value x) {
    return x.graph().emit(op, {x, indices(x.graph(), updates, shape[op.axis]), input(x.graph(), dtype, updates)});
  });
}

std::vector<Case> other_anchors() {
  return {
      unary(Scan{Reduction::sum, 1}, f32, {3, 1000, 2}),
      unary(Scan{Reduction::sum, 0, true, true}, DType::i64, {9, 70}),
      unary(Scan{Reduction::product, 1, false, true}, f16, {5, 4}),
      scatter({1}, f16, {3, 50, 7}, {2, 80, 5}),
      scatter({0, Combine::add}, f32, {100}, {999}),
      scatter({1, Combine::max}, DType::i32, {4, 9}, {4, 20}),
      unary(Sort{1, true, 1}, f32, {3, 21, 17}),
      unary(Sort{1, true, 100}, f16, {2, 5000}),
      unary(Sort{0, false, 300}, DType::i32, {300, 3}),
      unary(Fourier{false}, f32, {3, 100, 2}),
      unary(Fourier{true}, f32, {2, 3, 64, 2}),
      {"uniform numbers", [](Graph& graph) { return graph.emit(Random{{f16, {3, 333}}, false, 5}); }},
      {"normal numbers", [](Graph& graph) { return graph.emit(Random{{f32, {1000}}, true, 6}); }},
  };
}

}  // namespace

const std::vector<Case>& all_cases() {
  static const std::vector<Case> cases = [] {
    std::vector<Case> all;
    for (const auto& family :
         {generated_kernels(), other_anchors(), products(), convolutions(), pairs(), attentions()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return cases;
}

FusedCase fuse_case(const Case& which, const FusionPolicy& policy) {
  auto graph = std::make_unique<Graph>();
  graph->add_output("y", which.build(*graph));
  std::vector<Group> groups = fuse(*graph, policy).groups;
  return {std::move(graph), std::move(groups)};
}

}  // namespace cutaway::cuda
