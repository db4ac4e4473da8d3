#include "onnx/edit/quantise.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "onnx/edit/graphs.h"
#include "onnx/edit/transforms.h"

namespace cutaway::edit {
namespace {

constexpr int64_t kFirstOpset = 13;  // With scales along an axis.

const onnx::TensorProto* float_weight(Draft& draft, const onnx::NodeProto& node, int position) {
  if (position >= node.input_size()) return nullptr;
  const onnx::TensorProto* weight = find_named(draft.graph().initializer(), node.input(position));
  return weight != nullptr && weight->data_type() == onnx::TensorProto::FLOAT ? weight : nullptr;
}

bool is_among(const onnx::NodeProto& node, const std::vector<WeightedLayer>& layers) {
  return node.output_size() > 0 && std::ranges::count(layers, node.output(0), &WeightedLayer::output) > 0;
}

// Between convolutions whole tensors are kept as bytes: their results, after any clamp, and the sums of two of those.
std::set<std::string> tensors_in_bytes(const onnx::GraphProto& graph, const std::vector<WeightedLayer>& layers) {
  std::map<std::string, std::vector<const onnx::NodeProto*>> readers;
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : reads_of(node)) readers[name].push_back(&node);
  }
  std::set<std::string> tensors;
  for (const onnx::NodeProto& node : graph.node()) {
    const bool follows_bytes =
        (is(node, "Add") || is(node, "MaxPool")) &&
        std::ranges::all_of(node.input(), [&](const auto& name) { return tensors.contains(name); });
    if (!follows_bytes && !(is(node, "Conv") && is_among(node, layers))) continue;
    std::string name = node.output(0);
    const auto& next = readers[name];
    if (next.size() == 1 && (is(*next[0], "Relu") || is(*next[0], "Clip"))) name = next[0]->output(0);
    if (find_named(graph.output(), name) == nullptr) tensors.insert(name);
  }
  return tensors;
}

class Quantiser {
 public:
  Quantiser(Draft& draft, const Spans& spans) : draft_(draft), spans_(spans) {}

  // The name of the tensor after its trip through bytes.
  const std::string& activation(const std::string& name) {
    std::string& result = activations_[name];
    if (!result.empty()) return result;
    const float scale = scale_of(name);
    const std::string scales = draft_.add_weight(name + "_scale", Tensor::filled(DType::f32, {}, scale));
    const std::string zero =
        draft_.add_weight(name + "_zero_point", Tensor::filled(DType::u8, {}, std::round(-span_of(name).low / scale)));
    const std::string bytes = add("QuantizeLinear", {name, scales, zero}, name + "_quantized").output(0);
    return result = add("DequantizeLinear", {bytes, scales, zero}, name + "_dequantized").output(0);
  }

  // Makes the layer read quantised operands. `input` is the name that its input has in `spans`.
  void quantise(onnx::NodeProto& node, const std::string& input) {
    Tensor weights = draft_.read(*float_weight(draft_, node, 1)).aligned();
    const int axis = is(node, "Conv") || (is(node, "Gemm") && integer_of(node, "transB", 0) != 0) ? 0 : 1;
    const onnx::TensorProto* stored_bias = float_weight(draft_, node, 2);
    Tensor bias = stored_bias != nullptr ? draft_.read(*stored_bias).aligned() : Tensor();
    const bool has_bias = bias.shape() == Ints{weights.shape()[axis]};

    std::vector<double> scales(weights.shape()[axis], kTiniestScale);
    for_each_element(weights, axis, [&](int64_t i, int64_t output) {
      scales[output] = std::max(scales[output], std::abs(weights.data<float>()[i]) / 127.0);
    });
    // A filter that has all but died can still have a bias, which must fit its i32.
    for (int64_t output = 0; has_bias && output < bias.count(); ++output) {
      scales[output] = std::max(scales[output], std::abs(bias.data<float>()[output]) / scale_of(input) / 0x1p30);
    }
    node.set_input(0, activation(input));
    node.set_input(1, constant<int8_t>(node.input(1), weights, DType::i8, scales, axis));
    for (double& scale : scales) scale = static_cast<float>(scale) * scale_of(input);
    if (has_bias) node.set_input(2, constant<int32_t>(node.input(2), bias, DType::i32, scales, 0));
  }

  void finish() {
    for (onnx::NodeProto& node : added_) *draft_.graph().add_node() = std::move(node);
    sort_graph(draft_.graph());
    drop_unread_weights(draft_.graph(), replaced_);
  }

 private:
  static constexpr float kTiniestScale = 1e-12F;  // Products of two scales stay normal numbers.

  // Zero must be exact, since padding is.
  ValueSpan span_of(const std::string& name) const {
    return {std::min(spans_.at(name).low, 0.0F), std::max(spans_.at(name).high, 0.0F)};
  }
  float scale_of(const std::string& name) const {
    const ValueSpan span = span_of(name);
    return span.high == span.low ? 1 : std::max(span.high / 255 - span.low / 255, kTiniestScale);
  }

  template <class Visit>
  static void for_each_element(const Tensor& tensor, int axis, const Visit& visit) {
    const int64_t outputs = tensor.shape()[axis];
    const int64_t inner = product(std::span(tensor.shape()).subspan(axis + 1));
    for (int64_t i = 0; i < tensor.count(); ++i) visit(i, i / inner % outputs);
  }

  onnx::NodeProto& add(const std::string& op, const std::vector<std::string>& inputs, const std::string& stem) {
    return add_node(added_, op, inputs, draft_.fresh_name(stem), draft_.fresh_name(stem + "/" + op));
  }

  template <class T>
  std::string constant(const std::string& name, const Tensor& values, DType dtype, const std::vector<double>& scales,
                       int axis) {
    Tensor steps(dtype, values.shape());
    for_each_element(values, axis, [&](int64_t i, int64_t output) {
      steps.data<T>()[i] = static_cast<T>(std::lrint(values.data<float>()[i] / scales[output]));
    });
    const Ints shape{std::ssize(scales)};
    onnx::NodeProto& node = add("DequantizeLinear",
                                {draft_.add_weight(name + "_quantized", steps),
                                 draft_.add_weight(name + "_scale", Tensor::from_reals(DType::f32, shape, scales)),
                                 draft_.add_weight(name + "_zero_point", Tensor::filled(dtype, shape, 0))},
                                name + "_dequantized");
    set_integer(node, "axis", axis);
    replaced_.insert(name);
    return node.output(0);
  }

  Draft& draft_;
  const Spans& spans_;
  std::map<std::string, std::string> activations_;
  Nodes added_;
  Names replaced_;
};

}  // namespace

std::vector<WeightedLayer> prepare_for_quantisation(Draft& draft) {
  sort_nodes(draft);
  if (draft.opset() < kFirstOpset) change_opset(draft, kFirstOpset);
  fold_constants(draft);
  std::vector<WeightedLayer> layers;
  for (const onnx::NodeProto& node : draft.graph().node()) {
    const onnx::TensorProto* weights = float_weight(draft, node, 1);
    if (weights == nullptr || float_weight(draft, node, 0) != nullptr || std::ranges::count(weights->dims(), 0) > 0)
      continue;
    if (is(node, "Conv") || is(node, "Gemm") || (is(node, "MatMul") && weights->dims_size() == 2)) {
      layers.push_back({display_name(node), node.op_type(), node.input(0), node.output(0)});
    }
  }
  return layers;
}

std::vector<std::string> tensors_to_calibrate(Draft& draft, const std::vector<WeightedLayer>& layers) {
  std::set<std::string> tensors = tensors_in_bytes(draft.graph(), layers);
  for (const WeightedLayer& layer : layers) tensors.insert(layer.input);
  return {tensors.begin(), tensors.end()};
}

void quantise_layers(Draft& draft, const std::vector<WeightedLayer>& layers, const Spans& spans) {
  Quantiser quantiser(draft, spans);
  const std::set<std::string> in_bytes = tensors_in_bytes(draft.graph(), layers);
  for (onnx::NodeProto& node : *draft.graph().mutable_node()) {
    if (is_among(node, layers)) quantiser.quantise(node, std::string(node.input(0)));
    // A layer that stays in float reads floats.
    if (is(node, "Conv") || is(node, "Gemm") || is(node, "MatMul")) continue;
    for (std::string& input : *node.mutable_input()) {
      if (in_bytes.contains(input)) input = quantiser.activation(input);
    }
  }
  quantiser.finish();
}

std::vector<std::string> add_quantised_twins(Draft& draft, const std::vector<WeightedLayer>& layers,
                                             const Spans& spans) {
  Quantiser quantiser(draft, spans);
  std::vector<std::string> outputs;
  for (onnx::NodeProto twin : Nodes(draft.graph().node())) {
    if (!is_among(twin, layers)) continue;
    quantiser.quantise(twin, std::string(twin.input(0)));
    twin.set_name(draft.fresh_name("twin"));
    twin.set_output(0, outputs.emplace_back(draft.fresh_name("twin")));
    *draft.graph().add_node() = twin;
  }
  quantiser.finish();
  return outputs;
}

}  // namespace cutaway::edit
