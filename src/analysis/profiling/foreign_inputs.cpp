#include <algorithm>

#include "analysis/profiling/profile.h"
#include "engine/inputs.h"
#include "evaluate/evaluate.h"
#include "onnx/import.h"
#include "onnx/source.h"
#include "ops/generate.h"

namespace cutaway {
namespace {

// With no graph to tell what integers are for, ones are the safest: a mask that hides nothing, and a token that exists.
Tensor blind_input(DType dtype, const Ints& shape, uint64_t seed) {
  if (!is_float(dtype)) return Tensor::filled(dtype, shape, 1);
  return evaluate(Random{{dtype, to_shape(shape)}, true, seed}, {})[0];
}

}  // namespace

std::vector<TensorInfo> declared_inputs(const Model& model) {
  const OnnxGraph& graph = model.source().syntax.graph;
  std::vector<TensorInfo> inputs;
  for (const OnnxValue& input : graph.inputs) {
    if (std::ranges::count(graph.initializers, input.name, &StoredTensor::name) > 0) continue;
    Type type{dtype_from_onnx(input.type.element_type).value_or(DType::f32), {}};
    for (const OnnxSize& size : input.type.shape.value_or(std::vector<OnnxSize>())) {
      const std::string symbol = size.name.empty() ? formatted("{}.shape[{}]", input.name, type.rank()) : size.name;
      type.shape.push_back(size.value.value_or(-1) >= 0 ? Size(*size.value) : Size::symbol(symbol));
    }
    inputs.push_back({input.name, type, !input.type.shape});
  }
  return inputs;
}

NamedTensors inputs_for(const Model& model, const ProfileRequest& request, Diagnostics& notes) {
  const std::vector<TensorInfo> inputs = declared_inputs(model);
  NamedTensors tensors = read_inputs(request.inputs, inputs, request.engine.shapes, notes);
  NamedShapes shapes = request.engine.shapes;
  for (const auto& [name, tensor] : tensors) shapes.emplace_back(name, tensor.shape());
  const auto [bindings, sizes, assumption] = plan_sizes(inputs, shapes);
  if (assumption) notes.push_back(*assumption);

  const Imported imported = import_model(model);
  const std::vector<Tensor> plausible =
      imported.graph ? plausible_inputs(*imported.graph, sizes, request.inputs.seed) : std::vector<Tensor>();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (std::ranges::count(tensors, inputs[i].name, &NamedTensors::value_type::first) > 0) continue;
    tensors.emplace_back(inputs[i].name, plausible.empty()
                                             ? blind_input(inputs[i].type.dtype, sizes[i], request.inputs.seed + i)
                                             : plausible[i]);
  }
  return tensors;
}

}  // namespace cutaway
