#include "analysis/equivalence.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "engine/engine.h"
#include "onnx/edit/transforms.h"

namespace cutaway {
namespace {

using Tensors = std::map<std::string, Tensor>;

Engine untuned(const Model& model, NamedShapes shapes) {
  return Engine::build(model, {.device = "cpu", .shapes = std::move(shapes), .tuning_seconds = 0, .use_cache = false});
}

// The inputs, and the outputs that they give.
Tensors run(const Engine& engine, const std::vector<Tensor>& inputs) {
  Context context = engine.create_context();
  const std::vector<Tensor> outputs = context.run(inputs);
  Tensors tensors;
  for (size_t i = 0; i < inputs.size(); ++i) tensors[engine.inputs()[i].name] = inputs[i];
  for (size_t i = 0; i < outputs.size(); ++i) tensors[context.output_info()[i].name] = outputs[i];
  return tensors;
}

// The original, with each input and output of the edited model among its own.
Model exposing(const Model& original, const ModelFacts& edited) {
  std::vector<std::string> names;
  const std::vector<TensorFacts> inputs = original.facts().inputs;
  for (const auto* list : {&edited.inputs, &edited.outputs}) {
    for (const TensorFacts& tensor : *list) {
      if (std::ranges::count(inputs, tensor.name, &TensorFacts::name) == 0) names.push_back(tensor.name);
    }
  }
  edit::Draft draft(original);
  edit::add_outputs(draft, names);
  return draft.model();
}

// The sizes that an edit fixed, for the original's inputs. Where the original has a number, that holds.
NamedShapes shapes_for(const Model& original, const Model& edited) {
  NamedShapes shapes;
  const std::vector<OnnxValue>& after = edited.source().syntax.graph.inputs;
  for (const OnnxValue& input : original.source().syntax.graph.inputs) {
    const auto fixed = std::ranges::find(after, input.name, &OnnxValue::name);
    if (fixed == after.end() || !fixed->type.shape || to_string(fixed->type) == to_string(input.type)) continue;
    Ints sizes;
    for (const OnnxSize& size : *fixed->type.shape) {
      const std::optional<int64_t> own = input.type.shape ? input.type.shape->at(sizes.size()).value : std::nullopt;
      sizes.push_back(own.value_or(size.value.value_or(-1)));
    }
    if (std::ranges::count(sizes, -1) == 0) shapes.emplace_back(input.name, sizes);
  }
  return shapes;
}

// The runs in turn along one axis, for as long as it has room.
Tensor stacked(const std::vector<Tensors>& runs, const std::string& name, int64_t rows, size_t axis = 0) {
  const Tensor& first = runs[0].at(name);
  Ints shape = first.shape();
  shape[axis] = rows;
  Tensor result(first.dtype(), shape);
  const size_t blocks = product(std::span(shape).first(axis));
  for (size_t block = 0; block < blocks; ++block) {
    const size_t each = first.bytes() / blocks;
    const size_t whole = result.bytes() / blocks;
    for (size_t offset = 0, turn = 0; offset < whole; offset += each, ++turn) {
      std::memcpy(result.data() + block * whole + offset, runs[turn % runs.size()].at(name).data() + block * each,
                  std::min(each, whole - offset));
    }
  }
  return result;
}

// The edited model takes both runs at once if its batch is `batch`, and as many as it has room for if that is fixed.
Tensors inputs_for(const Model& edited, const std::vector<Tensors>& runs, const std::string& batch) {
  Tensors inputs;
  for (const TensorFacts& input : edited.facts().inputs) {
    const Tensor& single = runs[0].at(input.name);
    const OnnxType& type = std::ranges::find(edited.source().syntax.graph.inputs, input.name, &OnnxValue::name)->type;
    const OnnxSize* first = type.shape && !type.shape->empty() && !batch.empty() ? &type.shape->front() : nullptr;
    const bool is_batched = first && (first->value || first->name == batch);
    inputs[input.name] = is_batched ? stacked(runs, input.name, first->value.value_or(2 * single.shape()[0])) : single;
  }
  return inputs;
}

Deviation deviation_of(const std::string& name, const Tensor& actual, const std::vector<Tensors>& runs,
                       bool is_stacked) {
  Tensor expected = runs[0].at(name);
  const auto is_like_first = [&](const Tensors& run) { return run.at(name).shape() == expected.shape(); };
  if (is_stacked && actual.rank() == expected.rank() && expected.count() > 0 &&
      std::ranges::all_of(runs, is_like_first)) {
    // A recurrent model's batch comes second.
    const size_t axis = std::ranges::mismatch(actual.shape(), expected.shape()).in1 - actual.shape().begin();
    if (axis < actual.shape().size()) expected = stacked(runs, name, actual.shape()[axis], axis);
  }
  if (actual.shape() != expected.shape()) {
    return {name, INFINITY, formatted("its shape would be {}, not {}", actual.shape(), expected.shape())};
  }
  const double error = relative_error(actual, expected);
  return {name, error, std::isfinite(error) ? "" : "it would have NaNs or infinities where the original has none"};
}

}  // namespace

Equivalence compare_answers(const Model& original, const Model& edited, const std::string& batch) {
  const ModelFacts facts = edited.facts();
  std::vector<Tensors> runs;
  try {
    const Engine engine = untuned(exposing(original, facts), shapes_for(original, edited));
    for (uint64_t seed = 0; seed < (batch.empty() ? 1 : 2); ++seed)
      runs.push_back(run(engine, engine.random_inputs(seed)));
  } catch (const Error& error) {
    return {.obstacle = formatted("the original cannot be run: {}", error.what())};
  }

  const Tensors inputs = inputs_for(edited, runs, batch);
  NamedShapes shapes;
  for (const auto& [name, tensor] : inputs) shapes.emplace_back(name, tensor.shape());
  Tensors answers;
  try {
    const Engine engine = untuned(edited, shapes);
    answers = run(engine, engine.in_order({inputs.begin(), inputs.end()}));
  } catch (const Error& error) {
    if (error.blame() != Blame::input) return {.obstacle = formatted("the result cannot be run: {}", error.what())};
    const std::optional<SourceNode>& node = error.primary().node;
    const std::string place = node ? formatted(" at `{}`", node->name) : "";
    return {Deviation{facts.outputs[0].name, INFINITY, formatted("the edited model fails{}: {}", place, error.what())}};
  }
  Deviation worst;
  for (const auto& [name, actual] : answers) {
    if (inputs.contains(name) || !runs[0].contains(name)) continue;
    const Deviation deviation = deviation_of(name, actual, runs, !batch.empty());
    if (deviation.error >= worst.error) worst = deviation;
  }
  return {worst};
}

}  // namespace cutaway
