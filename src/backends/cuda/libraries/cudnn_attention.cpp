#include <limits>

#include "backends/cuda/libraries/cudnn_graph.h"
#include "ops/composite.h"
#include "ops/movement.h"

// cuDNN recognises attention in a graph of its elementary operations, if that has exactly this form.
namespace cutaway::cuda {
namespace {

constexpr int64_t kMostDepth = 128;
constexpr int64_t kHalvesInAlignment = kLibraryAlignment / 2;

Port dense_port(const Ints& sizes) { return {sizes, dense_strides(sizes)}; }

// `order` picks from [batch, length, heads, depth]. cuDNN checks the strides of axes of size 1 as well.
Port heads_port(View view, const Ints& order) {
  view.strides[3] = 1;
  for (int axis = 2; axis >= 0; --axis) {
    if (view.sizes[axis] == 1) view.strides[axis] = view.sizes[axis + 1] * view.strides[axis + 1];
  }
  return {permuted(view.sizes, order), permuted(view.strides, order), cudnn_type(view.dtype)};
}

CudnnTensor map(CudnnGraph& graph, cudnnPointwiseMode_t mode, const std::vector<CudnnTensor>& operands) {
  return graph.map(CudnnGraph::function(mode), operands, graph.between(operands[0].port));
}

CudnnTensor hide_later_keys(CudnnGraph& graph, const CudnnTensor& scores) {
  const auto positions = [&](int64_t axis) {
    return graph.map(CudnnGraph::function(CUDNN_POINTWISE_GEN_INDEX).set(CUDNN_ATTR_POINTWISE_AXIS, axis), {scores},
                     graph.between(scores.port.as(CUDNN_DATA_INT32)));
  };
  const CudnnTensor visible =
      graph.map(CudnnGraph::function(CUDNN_POINTWISE_CMP_GE, CUDNN_DATA_BOOLEAN), {positions(2), positions(3)},
                graph.between(scores.port.as(CUDNN_DATA_BOOLEAN)));
  return map(graph, CUDNN_POINTWISE_BINARY_SELECT,
             {scores, graph.scalar(-std::numeric_limits<float>::infinity(), 4), visible});
}

CudnnTensor softmax(CudnnGraph& graph, const CudnnTensor& scores, DType result) {
  Ints rows = scores.port.sizes;
  rows.back() = 1;
  const CudnnTensor peak = graph.reduce(CUDNN_REDUCE_TENSOR_MAX, scores, graph.between(dense_port(rows)));
  const CudnnTensor weights = map(graph, CUDNN_POINTWISE_EXP, {map(graph, CUDNN_POINTWISE_SUB, {scores, peak})});
  const CudnnTensor total = graph.reduce(CUDNN_REDUCE_TENSOR_ADD, weights, graph.between(dense_port(rows)));
  // Nothing reads the logarithm of the total, but it is part of the form.
  map(graph, CUDNN_POINTWISE_ADD, {peak, map(graph, CUDNN_POINTWISE_LOG, {total})});
  return graph.map(CudnnGraph::function(CUDNN_POINTWISE_DIV), {weights, total},
                   graph.between(scores.port.as(cudnn_type(result))));
}

std::unique_ptr<Step> build(const Call& call, const LibrarySettings& settings) {
  const Attention& attention = *call.anchor.as<Attention>();
  const Ints by_heads{0, 2, 1, 3};
  CudnnGraph graph;
  const auto input = [&](int position, const Ints& order) {
    return graph.input(heads_port(call.operands[position], order), position, offset_bytes(call.operands[position]));
  };
  const CudnnTensor q = input(0, by_heads);
  const CudnnTensor k = input(1, {0, 2, 3, 1});
  const CudnnTensor v = input(2, by_heads);

  Ints shape = q.port.sizes;
  shape.back() = k.port.sizes.back();
  CudnnTensor scores = graph.multiply(q, k, graph.between(dense_port(shape)));
  scores = map(graph, CUDNN_POINTWISE_MUL, {scores, graph.scalar(static_cast<float>(attention.scale), 4)});
  if (call.operands.size() == 4) {
    const View& mask = call.operands[3];
    const Port port = dense_port(mask.sizes).as(cudnn_type(mask.dtype));
    scores = map(graph, CUDNN_POINTWISE_ADD, {scores, graph.input(port, 3, offset_bytes(mask))});
  }
  if (attention.causal) scores = hide_later_keys(graph, scores);

  const View result{0, call.result_dtype, 0, call.result_shape, dense_strides(call.result_shape)};
  const CudnnTensor weights = softmax(graph, scores, call.result_dtype);
  graph.multiply(weights, v, graph.output(heads_port(result, by_heads)));
  return cudnn_step(graph, call, settings);
}

// cuDNN broadcasts a mask over the batch and the heads, but not over the queries.
RoutedOperand routed_mask(const Group& group) {
  const Ints& q = group.operands[0].sizes;
  View mask = broadcast_to(group.operands[3], {q[0], q[2], q[1], group.operands[1].sizes[1]});
  for (const int axis : {0, 1}) {
    if (mask.strides[axis] == 0) mask.sizes[axis] = 1;
  }
  return {mask, mask.dtype != group.operand_types[3].dtype || !mask.is_dense() ||
                    offset_bytes(mask) % kLibraryAlignment != 0};
}

}  // namespace

bool cudnn_takes_attention(const Op& attention, const Types& operands, const Target& target) {
  if (target.architecture < 80 || !is_half(operands[0].dtype)) return false;
  const Ints k = to_ints(operands[1].shape);
  for (const int64_t depth : {k[3], to_ints(operands[2].shape)[3]}) {
    if (depth > kMostDepth || depth % kHalvesInAlignment != 0) return false;
  }
  if (operands.size() == 3) return k[1] > 1;
  // It promises nothing for a row that is masked throughout.
  return !attention.as<Attention>()->zero_masked_rows && k[1] % kHalvesInAlignment == 0 &&
         (operands[3].dtype == operands[0].dtype || operands[3].dtype == DType::f32);
}

bool cudnn_takes_heads(const View& view) {
  for (int axis = 0; axis < 3; ++axis) {
    if (view.sizes[axis] > 1 && (view.strides[axis] == 0 || view.strides[axis] % kHalvesInAlignment != 0)) return false;
  }
  return view.strides[3] == 1 && view.offset % kHalvesInAlignment == 0;
}

std::optional<Route> cudnn_attention(const Group& group, const Target& target) {
  if (!group.anchor->is<Attention>() || !cudnn_takes_attention(*group.anchor, group.operand_types, target)) {
    return std::nullopt;
  }
  Route route{"cudnn", {}, 2, nullptr, build};
  for (int position = 0; position < 3; ++position) {
    const View& view = group.operands[position];
    route.operands.push_back({view, view.dtype != group.anchor_type.dtype || !cudnn_takes_heads(view)});
  }
  if (group.operands.size() == 4) route.operands.push_back(routed_mask(group));
  return route;
}

}  // namespace cutaway::cuda
