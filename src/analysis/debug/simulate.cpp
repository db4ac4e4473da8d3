#include "analysis/debug/simulate.h"

#include <algorithm>
#include <set>

#include "analysis/debug/explain.h"
#include "engine/names.h"
#include "ops/builder.h"

namespace cutaway::debug {

TensorError judge(Value value, const Lanes& lanes, const Conversion& conversion, double tolerance) {
  const bool is_converted = value.dtype() == DType::f32 && !conversion.keeps(value.node());
  TensorError error{.tensor = value.name(),
                    .node = producer_of(value),
                    .shape = lanes.shape(),
                    .stored_as = is_converted ? *conversion.half : value.dtype(),
                    .total = compare(lanes.simulated, lanes.right)};
  if (conversion.isolates) error.own = compare(lanes.isolated, lanes.right).error;
  error.is_inexact_integer = value.as<Cast>() && is_integer(value.operand(0).dtype()) && is_half(error.stored_as) &&
                             compare(rounded(lanes.right, error.stored_as), lanes.right).error > 0;
  error.is_bad = error.total.error > tolerance || error.is_inexact_integer;
  return error;
}

Conversion plain_conversion(const Graph& graph, DType half, const std::vector<std::string>& fp32_nodes) {
  Conversion conversion{half, std::vector<bool>(graph.provenance().nodes().size())};
  for (const int node : select_nodes(graph.provenance(), fp32_nodes)) conversion.is_kept[node] = true;
  return conversion;
}

Examination simulate(const Graph& graph, const std::vector<Tensor>& inputs, const Conversion& conversion,
                     const Settings& settings, const std::vector<std::string>& watched, const DebugListener& listener) {
  Examination examination;
  examination.subject = !conversion.half
                            ? "the model in its own types"
                            : formatted("a plain conversion to {}", *conversion.half == DType::f16 ? "fp16" : "bf16");
  examination.reference = "fp32, node by node";
  examination.tolerance = settings.tolerance.value_or(kHalfTolerance);

  Calculator calculator(settings.reference_only);
  const std::set<std::string> names(watched.begin(), watched.end());
  const auto show = [&](Value value, const Tensor& tensor, DType stored_as) {
    for (const Alias& alias : value.node().aliases()) {
      if (alias.result != value.index() || !names.contains(alias.tensor)) continue;
      listener({.name = alias.tensor,
                .dtype = tensor.dtype(),
                .shape = tensor.shape(),
                .address = tensor.data(),
                .node = producer_of(value),
                .stored_as = stored_as,
                .read = [&] { return tensor; },
                .statistics = [&] { return calculator.statistics(tensor); }});
    }
  };
  for (const Node* node : graph.nodes()) {
    if (names.empty() || !(node->op().is<Input>() || node->op().is<Constant>())) continue;
    const auto input = std::ranges::find(graph.inputs(), node->result()) - graph.inputs().begin();
    const Tensor& given = node->op().is<Input>() ? inputs[input] : *constant_of(node->result());
    const DType stored_as = given.dtype() == DType::f32 ? conversion.half.value_or(DType::f32) : given.dtype();
    if (std::ranges::none_of(node->aliases(), [&](const Alias& alias) { return names.contains(alias.tensor); }))
      continue;
    show(node->result(), rounded(given, stored_as), stored_as);
  }

  const int nodes = static_cast<int>(graph.provenance().nodes().size());
  std::string first_bad;
  const Walk::Rules rules{calculator, &conversion, [&](Value value, Lanes& lanes) {
                            TensorError error = judge(value, lanes, conversion, examination.tolerance);
                            if (error.is_bad && first_bad.empty()) first_bad = error.tensor;
                            show(value, lanes.simulated, error.stored_as);
                            examination.record(std::move(error));
                            if (settings.progress)
                              settings.progress({"comparing", std::min<int>(examination.tensors.size(), nodes), nodes});
                          }};
  const std::vector<Lanes> outputs = Walk(graph, inputs, rules).finish();
  for (size_t i = 0; i < outputs.size(); ++i) {
    examination.outputs.emplace_back(graph.outputs()[i].tensor, compare(outputs[i].simulated, outputs[i].right));
  }
  explain(examination, first_bad, values_by_name(graph), conversion.half);
  return examination;
}

}  // namespace cutaway::debug
