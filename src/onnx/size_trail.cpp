#include "onnx/size_trail.h"

#include <algorithm>

#include "ops/builder.h"

namespace cutaway::importer {
namespace {

constexpr int64_t kLongestShape = 16;

struct Step {
  const Entry* entry;
  std::optional<int> axis;  // Empty: the size is an element of the entry.
  bool computes = false;
};

bool is_one_of(const OnnxNode& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::count(op_types, node.op_type) > 0;
}

bool holds(const Entry& entry, const Size& size) {
  const Value list = entry.datum.value;
  if (!list || !is_integer(list.dtype())) return false;
  if (const auto* sizes = list.as<Sizes>()) return std::ranges::count(sizes->values, size) > 0;
  const Tensor* tensor = constant_of(list);
  return tensor && size.is_constant() && tensor->count() <= kLongestShape &&
         std::ranges::count(tensor->to_ints(), size.value()) > 0;
}

std::optional<Step> axis_of(const Entry& entry, int axis, const Size& size) {
  const Value x = entry.datum.value;
  return x && axis >= 0 && axis < x.rank() && x.dim(axis) == size ? std::optional(Step{&entry, axis}) : std::nullopt;
}

std::optional<Step> any_axis_of(const Entry& entry, const Size& size) {
  for (int axis = 0; entry.datum.value && axis < entry.datum.value.rank(); ++axis) {
    if (const std::optional<Step> step = axis_of(entry, axis, size)) return step;
  }
  return {};
}

std::optional<Step> element_source(const Entry& entry, const Size& size) {
  if (entry.producer->op_type == "Shape") return any_axis_of(*entry.upstream[0], size);
  const auto earlier = std::ranges::find_if(entry.upstream, [&](const Entry* each) { return holds(*each, size); });
  return earlier == entry.upstream.end() ? std::nullopt : std::optional(Step{*earlier});
}

// Where the operator itself says which operand gives an axis its size, so that an equal size elsewhere does not
// mislead.
std::optional<Step> by_operator(const Entry& entry, int axis, const Size& size) {
  const OnnxNode& node = *entry.producer;
  const Entry& first = *entry.upstream.front();
  const bool has_weights = is_one_of(node, {"Conv", "ConvTranspose"})
                               ? axis == 1
                               : is_one_of(node, {"Gemm", "MatMul"}) && axis == entry.datum.value.rank() - 1;
  if (has_weights && entry.upstream.size() > 1) return any_axis_of(*entry.upstream[1], size);
  if (const OnnxAttribute* order = node.op_type == "Transpose" ? node.attribute("perm") : nullptr) {
    return axis_of(first, axis < std::ssize(order->integers) ? static_cast<int>(order->integers[axis]) : -1, size);
  }
  if (is_one_of(node, {"Reshape", "Expand", "ConstantOfShape", "Resize"}) && holds(*entry.upstream.back(), size)) {
    return Step{entry.upstream.back()};
  }
  const bool slides = is_one_of(node, {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "Resize", "Pad", "Slice"});
  if (slides && first.datum.value && axis < first.datum.value.rank())
    return Step{&first, axis, first.datum.value.dim(axis) != size};
  return {};
}

std::optional<Step> axis_source(const Entry& entry, int axis) {
  const Value x = entry.datum.value;
  const Size& size = x.dim(axis);
  if (const std::optional<Step> step = by_operator(entry, axis, size)) return step;
  for (const Entry* operand : entry.upstream) {
    const int aligned = operand->datum.value ? axis - x.rank() + operand->datum.value.rank() : -1;
    if (const std::optional<Step> step = axis_of(*operand, aligned, size)) return step;
  }
  for (const Entry* operand : entry.upstream) {
    if (const std::optional<Step> step = size == 1 ? axis_of(*operand, axis, size) : any_axis_of(*operand, size))
      return step;
  }
  // Of the axes that are flattened into one, the last is the likeliest to vary.
  const Entry& first = *entry.upstream.front();
  if (!is_one_of(*entry.producer, {"Flatten", "Reshape"}) || !first.datum.value || first.datum.value.rank() <= x.rank())
    return {};
  return Step{&first, axis == 0 ? 0 : first.datum.value.rank() - x.rank() + axis, true};
}

// From an input of a loop's body to what the loop passes as it. A Scan passes it with one more axis.
std::optional<Step> argument_source(const Entry& input, std::optional<int> axis, const Size& size) {
  const Entry& argument = *input.upstream.front();
  if (!axis) return holds(argument, size) ? std::optional(Step{&argument}) : std::nullopt;
  const int extra = argument.datum.value ? argument.datum.value.rank() - input.datum.value.rank() : 0;
  const std::optional<Step> aligned = axis_of(argument, *axis + extra, size);
  return aligned ? aligned : axis_of(argument, *axis, size);
}

SizeTrail followed(SizeTrail trail) {
  for (Size size = trail.size; !trail.end->upstream.empty();) {
    const OnnxNode* node = trail.end->producer;
    if (!node) {
      const std::optional<Step> outside = argument_source(*trail.end, trail.axis, size);
      if (!outside) break;
      trail.end = outside->entry;
      trail.axis = outside->axis;
      continue;
    }
    const std::optional<Step> step =
        trail.axis ? axis_source(*trail.end, *trail.axis) : element_source(*trail.end, size);
    if (!trail.computed_by && (!step || step->computes)) trail.computed_by = node;
    if (!step) break;
    trail.end = step->entry;
    trail.axis = step->axis;
    trail.last_step = node;
    if (step->computes) size = step->entry->datum.value.dim(*step->axis);
  }
  return trail;
}

}  // namespace

SizeTrail size_trail(const Entry& entry, int axis) { return followed({entry.datum.value.dim(axis), &entry, axis}); }

SizeTrail element_trail(const Entry& entry, const Size& size) { return followed({size, &entry}); }

}  // namespace cutaway::importer
