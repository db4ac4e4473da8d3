#include <algorithm>

#include "backends/cuda/libraries/cudnn_graph.h"
#include "ops/linear.h"

// Without the deprecated attribute, ReLU turns NaN into 0.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace cutaway::cuda {
namespace {

// A dense channels-last array, as cuDNN lists it: channels second, and at least two spatial axes.
Port image_port(Ints sizes, DType dtype) {
  if (sizes.size() == 3) sizes.insert(sizes.begin() + 1, 1);
  Ints strides = dense_strides(sizes);
  std::rotate(sizes.begin() + 1, sizes.end() - 1, sizes.end());
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return {sizes, strides, cudnn_type(dtype)};
}

const Window& window_of(const Op& anchor) {
  const Conv* conv = anchor.as<Conv>();
  return conv != nullptr ? conv->window : anchor.as<ConvTranspose>()->window;
}

// Padding that makes the window fit the same number of times, and that cuDNN is quickest with: as much as before.
// `slack` is what the last window leaves unread of the padded image.
std::optional<int64_t> pad_after(int64_t before, int64_t after, int64_t slack, int64_t stride) {
  for (const int64_t pad : {before, std::max<int64_t>(after, 0)}) {
    const int64_t left_over = slack + pad - after;
    if (left_over >= 0 && left_over < stride) return pad;
  }
  return std::nullopt;
}

// Of the convolution from `large` to `small`, whichever way the data goes.
std::optional<Descriptor> describe_window(const Window& window, const Ints& large, const Ints& small,
                                          const Ints& taps) {
  const size_t added = window.rank() == 1 ? 1 : 0;
  Ints strides(added, 1), dilations(added, 1), before(added, 0), after(added, 0);
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = strides.emplace_back(window.strides[axis]);
    const int64_t reach = (taps[axis + 1] - 1) * dilations.emplace_back(window.dilations[axis]) + 1;
    const int64_t first = before.emplace_back(to_ints(window.pad_before)[axis]);
    const int64_t last = to_ints(window.pad_after)[axis];
    const int64_t slack = first + large[axis + 1] + last - reach - (small[axis + 1] - 1) * stride;
    const std::optional<int64_t> pad = pad_after(first, last, slack, stride);
    if (first < 0 || !pad) return std::nullopt;
    after.push_back(*pad);
  }
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(strides))
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, before)
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, after)
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, dilations)
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, strides)
      .finalise();
}

std::optional<cudnnPointwiseMode_t> mode_of(Fn activation) {
  if (activation == Fn::relu) return CUDNN_POINTWISE_RELU_FWD;
  if (activation == Fn::gelu) return CUDNN_POINTWISE_GELU_FWD;
  if (activation == Fn::gelu_tanh) return CUDNN_POINTWISE_GELU_APPROX_TANH_FWD;
  if (activation == Fn::silu) return CUDNN_POINTWISE_SWISH_FWD;
  if (activation == Fn::sigmoid) return CUDNN_POINTWISE_SIGMOID_FWD;
  if (activation == Fn::tanh) return CUDNN_POINTWISE_TANH_FWD;
  return std::nullopt;
}

Descriptor activation_of(const SimpleEpilogue& epilogue) {
  const cudnnPointwiseMode_t mode = mode_of(epilogue.activation.value_or(Fn::relu)).value();
  Descriptor function = CudnnGraph::function(mode);
  if (mode == CUDNN_POINTWISE_RELU_FWD) {
    function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN);
  }
  if (mode == CUDNN_POINTWISE_SWISH_FWD) function.set(CUDNN_ATTR_POINTWISE_SWISH_BETA, CUDNN_TYPE_DOUBLE, 1.0);
  if (epilogue.clamp) function.set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, epilogue.clamp->second);
  return function;
}

std::unique_ptr<Step> build_forward(const Call& call, const LibrarySettings& settings) {
  const View& x = call.operands[0];
  const View& w = call.operands[1];
  const std::optional<Descriptor> window = describe_window(window_of(call.anchor), x.sizes, call.result_shape, w.sizes);
  if (!window) return nullptr;

  CudnnGraph graph;
  const SimpleEpilogue& epilogue = call.epilogue;
  const bool activates = epilogue.activation || epilogue.clamp;
  const Port result = image_port(call.result_shape, call.result_dtype);
  int steps_left = int{epilogue.residual.has_value()} + int{epilogue.bias.has_value()} + int{activates};
  const auto next = [&] {
    return steps_left-- > 0 ? graph.between(result.as(CUDNN_DATA_FLOAT)) : graph.output(result);
  };

  CudnnTensor value = next();
  graph.add(Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
                .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                     graph.input(image_port(x.sizes, x.dtype), 0, offset_bytes(x)).descriptor)
                .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                     graph.input(image_port(w.sizes, w.dtype), 1, offset_bytes(w)).descriptor)
                .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, value.descriptor)
                .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, *window)
                .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
                .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F));

  // Its precompiled engines know this order only: the residual, the bias, the activation.
  const auto add = [&](const Port& port, int position) {
    const CudnnTensor term = graph.input(port, position);
    value = graph.map(CudnnGraph::function(CUDNN_POINTWISE_ADD), {value, term}, next());
  };
  Ints bias_shape(call.result_shape.size(), 1);
  bias_shape.back() = call.result_shape.back();
  if (epilogue.residual) add(result, epilogue.bias ? 3 : 2);
  if (epilogue.bias) add(image_port(bias_shape, call.result_dtype), 2);
  if (activates) graph.map(activation_of(epilogue), {value}, next());
  return cudnn_step(graph, call, settings);
}

// [groups * outputs, taps..., channels] as [groups, channels, taps..., outputs]
View reversed_filter(View w, int64_t groups) {
  w.sizes.front() /= groups;
  const int64_t group_stride = w.sizes.front() * w.strides.front();
  std::swap(w.sizes.front(), w.sizes.back());
  std::swap(w.strides.front(), w.strides.back());
  w.sizes.insert(w.sizes.begin(), groups);
  w.strides.insert(w.strides.begin(), group_stride);
  return w;
}

// A transposed convolution is the gradient of a convolution by its input.
std::unique_ptr<Step> build_transposed(const Call& call, const LibrarySettings& settings) {
  const View& x = call.operands[0];
  Ints filter(call.operands[1].sizes.begin() + 1, call.operands[1].sizes.end());
  filter.front() = x.sizes.back();
  const std::optional<Descriptor> window = describe_window(window_of(call.anchor), call.result_shape, x.sizes, filter);
  if (!window) return nullptr;

  CudnnGraph graph;
  graph.add(
      Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
               graph.input(image_port(x.sizes, x.dtype), 0, offset_bytes(x)).descriptor)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, graph.input(image_port(filter, x.dtype), 1).descriptor)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
               graph.output(image_port(call.result_shape, x.dtype)).descriptor)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, *window)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_TYPE_FLOAT, 0.0F));
  return cudnn_step(graph, call, settings);
}

bool fuses_forward(const SimpleEpilogue& epilogue, DType operands, DType result) {
  return result == operands && (!epilogue.activation || mode_of(*epilogue.activation)) &&
         (!epilogue.clamp || epilogue.clamp->first == 0);
}

bool fuses_transposed(const SimpleEpilogue& epilogue, DType operands, DType result) {
  return result == operands && !epilogue.bias && !epilogue.residual && !epilogue.activation && !epilogue.clamp;
}

RoutedOperand routed(const View& view, DType dtype) {
  return {view, view.dtype != dtype || !view.is_dense() || offset_bytes(view) % kLibraryAlignment != 0};
}

}  // namespace

std::optional<Route> cudnn_convolution(const Group& group) {
  const ConvTranspose* transposed = group.anchor->as<ConvTranspose>();
  if (transposed == nullptr && !group.anchor->is<Conv>()) return std::nullopt;
  const int rank = window_of(*group.anchor).rank();
  if (rank < 1 || rank > 3) return std::nullopt;
  const DType dtype = group.anchor_type.dtype;
  const RoutedOperand x = routed(group.operands[0], dtype);
  if (transposed == nullptr)
    return Route{"cudnn", {x, routed(group.operands[1], dtype)}, 3, fuses_forward, build_forward};
  const RoutedOperand w{reversed_filter(group.operands[1], transposed->groups), true};
  return Route{"cudnn", {x, w}, 3, fuses_transposed, build_transposed};
}

}  // namespace cutaway::cuda
