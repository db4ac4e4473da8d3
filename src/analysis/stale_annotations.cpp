#include <algorithm>

#include "analysis/check.h"
#include "base/codes.h"
#include "base/render.h"

namespace cutaway {
namespace {

bool is_input_symbol(const Size& size) {
  const std::optional<std::string> name = size.as_symbol();
  return name && !name->starts_with('_');
}

bool shapes_disagree(const OnnxType& stored, const Type& inferred) {
  if (!stored.shape) return false;
  if (std::ssize(*stored.shape) != inferred.rank()) return true;
  for (int axis = 0; axis < inferred.rank(); ++axis) {
    const std::optional<int64_t> size = (*stored.shape)[axis].value;
    if (size && (provably_differ(*size, inferred.dim(axis)) || is_input_symbol(inferred.dim(axis)))) return true;
  }
  return false;
}

}  // namespace

// One edit leaves every annotation after it out of date, so they make one warning, at the first.
Diagnostics stale_annotations(const tensorrt::Network& network) {
  const OnnxGraph& graph = network.model().graph;
  std::vector<const OnnxValue*> stale;
  for (const auto* values : {&graph.annotations, &graph.outputs}) {
    for (const OnnxValue& value : *values) {
      const Type* inferred = network.type(value.name);
      if (!inferred || value.type.kind != OnnxType::Kind::tensor) continue;
      // An output of another element type is an error of the import.
      const bool dtypes_disagree = !network.is_output(value.name) && value.type.element_type != 0 &&
                                   value.type.element_type != dtype_to_onnx(inferred->dtype);
      if ((dtypes_disagree || shapes_disagree(value.type, *inferred)) && network.producer(value.name))
        stale.push_back(&value);
    }
  }
  if (stale.empty()) return {};
  const OnnxValue& first =
      *std::ranges::min(stale, {}, [&](const OnnxValue* each) { return network.producer(each->name)->index; });
  const OnnxNode& producer = *network.producer(first.name);
  Diagnostic warning = tensorrt::Site{network, producer}.diagnostic(
      Severity::warning, codes::stale_annotation,
      formatted("`{}` is annotated as {}, but is {}", first.name, first.type, *network.type(first.name)));
  warning.origins = {first.name};
  if (stale.size() > 1)
    warning.notes.push_back(formatted("the same goes for {}", counted(std::ssize(stale) - 1, "later annotation")));
  warning.notes.emplace_back(
      "Cutaway ignores annotations, but other runtimes plan their memory by them, or refuse the model");
  warning.help = {"clear the graph's `value_info`, correct its outputs, and run `onnx.shape_inference` again"};
  return {warning};
}

}  // namespace cutaway
