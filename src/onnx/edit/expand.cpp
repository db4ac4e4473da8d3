// Rewrites of single nodes into operators that more runtimes have.
#include <map>
#include <numeric>

#include "base/render.h"
#include "onnx/edit/functions.h"
#include "onnx/edit/transforms.h"

namespace cutaway::edit {
namespace {

// Adds the nodes that stand for one, named after it so that they stay in its module.
class Replacement {
 public:
  Replacement(Draft& draft, const onnx::NodeProto& original, Nodes& nodes)
      : draft_(draft), original_(original), nodes_(nodes) {}

  std::string emit(const std::string& op, const std::vector<std::string>& inputs) {
    const std::string name = draft_.fresh_name(formatted("{}_{}", display_name(original_), op));
    *add_node(nodes_, op, inputs, draft_.fresh_name(name + "_output"), name).mutable_metadata_props() =
        original_.metadata_props();
    return last().output(0);
  }

  std::string constant(const Tensor& tensor) {
    return draft_.add_weight(display_name(original_) + "_constant", tensor);
  }

  std::string mean(const std::string& input, const Ints& axes) {
    if (draft_.opset() >= 18)
      return emit("ReduceMean", {input, constant(Tensor::from_ints(DType::i64, {std::ssize(axes)}, axes))});
    emit("ReduceMean", {input});
    set_integers(last(), "axes", axes);
    return last().output(0);
  }

  std::string cast(const std::string& input, DType from, DType to) {
    if (from == to) return input;
    emit("Cast", {input});
    set_integer(last(), "to", dtype_to_onnx(to));
    return last().output(0);
  }

  onnx::NodeProto& last() { return nodes_[nodes_.size() - 1]; }
  void finish() { last().set_output(0, original_.output(0)); }

 private:
  Draft& draft_;
  const onnx::NodeProto& original_;
  Nodes& nodes_;
};

// In the form that PyTorch exports below opset 17, which runtimes recognise. The standard's own takes 28 nodes.
bool expand_layer_norm(Replacement out, const onnx::NodeProto& node, const Type& type) {
  if (node.output_size() != 1 || node.input_size() < 2 || type.rank() == 0) return false;
  const int64_t first = (integer_of(node, "axis", -1) + type.rank()) % type.rank();
  Ints axes(type.rank() - first);
  std::iota(axes.begin(), axes.end(), first - type.rank());
  const onnx::AttributeProto* epsilon = find_named(node.attribute(), "epsilon");
  const DType wide = is_half(type.dtype) ? DType::f32 : type.dtype;
  const auto scalar = [&](double value) { return out.constant(Tensor::filled(wide, {}, value)); };

  const std::string x = out.cast(node.input(0), type.dtype, wide);
  const std::string centred = out.emit("Sub", {x, out.mean(x, axes)});
  const std::string variance = out.mean(out.emit("Pow", {centred, scalar(2)}), axes);
  const std::string deviation = out.emit("Sqrt", {out.emit("Add", {variance, scalar(epsilon ? epsilon->f() : 1e-5)})});
  const std::string normalised = out.cast(out.emit("Div", {centred, deviation}), wide, type.dtype);
  const std::string scaled = out.emit("Mul", {normalised, node.input(1)});
  if (node.input_size() > 2 && !node.input(2).empty()) out.emit("Add", {scaled, node.input(2)});
  out.finish();
  return true;
}

// Shape takes a range of axes only from opset 15.
bool expand_partial_shape(Replacement out, const onnx::NodeProto& node) {
  if (node.attribute().empty()) return false;
  const auto bound = [&](int64_t value) { return out.constant(Tensor::filled(DType::i64, {1}, value)); };
  out.emit("Slice", {out.emit("Shape", {node.input(0)}), bound(integer_of(node, "start", 0)),
                     bound(integer_of(node, "end", INT32_MAX))});
  out.finish();
  return true;
}

// For runtimes that move numbers, but not booleans.
bool move_as_integers(Replacement out, const onnx::NodeProto& node, const Imported& analysis) {
  const bool selects = is(node, "Where");
  const Type* result = type_of(analysis, node.output(0));
  if (!result || result->dtype != DType::boolean || !(selects || node.op_type().starts_with("Gather"))) return false;
  std::vector<std::string> inputs(node.input().begin(), node.input().end());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (selects == (slot > 0)) inputs[slot] = out.cast(inputs[slot], DType::boolean, DType::i32);
  }
  const std::string moved = out.emit(node.op_type(), inputs);
  *out.last().mutable_attribute() = node.attribute();
  out.cast(moved, DType::i32, DType::boolean);
  out.finish();
  return true;
}

// Windows of at most `largest` whose product is `size`. Empty where it has a larger prime factor.
Ints windows_for(int64_t size, int64_t largest) {
  Ints windows;
  do {
    int64_t window = std::min(size, largest);
    while (size % window != 0) --window;
    if (window == 1 && size > 1) return {};
    windows.push_back(window);
    size /= window;
  } while (size > 1);
  return windows;
}

bool is_mean_of_image(const onnx::NodeProto& node, const Imported& analysis) {
  if (!is(node, "ReduceMean") || integer_of(node, "keepdims", 1) == 0) return false;
  const onnx::AttributeProto* listed = find_named(node.attribute(), "axes");
  const Tensor* given = node.input_size() > 1 ? value_of(analysis, node.input(1)) : nullptr;
  std::set<int64_t> axes;
  for (const int64_t axis : given    ? given->to_ints()
                            : listed ? Ints(listed->ints().begin(), listed->ints().end())
                                     : Ints())
    axes.insert((axis + 4) % 4);
  return axes == std::set<int64_t>{2, 3};
}

bool pool(Replacement out, const onnx::NodeProto& node, const Type& type, int64_t largest) {
  if (type.rank() != 4 || !type.dim(2).is_constant() || !type.dim(3).is_constant() || type.dim(2) == 0 ||
      type.dim(3) == 0)
    return false;
  Ints heights = windows_for(type.dim(2).value(), largest);
  Ints widths = windows_for(type.dim(3).value(), largest);
  if (heights.empty() || widths.empty()) return false;
  heights.resize(std::max(heights.size(), widths.size()), 1);
  widths.resize(heights.size(), 1);
  std::string tensor = node.input(0);
  for (size_t step = 0; step < heights.size(); ++step) {
    tensor = out.emit(is(node, "GlobalMaxPool") ? "MaxPool" : "AveragePool", {tensor});
    for (const char* name : {"kernel_shape", "strides"}) set_integers(out.last(), name, {heights[step], widths[step]});
  }
  out.finish();
  return true;
}

// Returns how many of each operator `replace` took.
std::map<std::string, int> replace_nodes(
    Draft& draft, const std::function<bool(const onnx::NodeProto&, const Imported&, Nodes&)>& replace) {
  const Imported analysis = draft.analyse();
  std::map<std::string, int> counts;
  Nodes nodes;
  for (const onnx::NodeProto& node : draft.graph().node()) {
    if (node.input_size() > 0 && node.output_size() > 0 && replace(node, analysis, nodes)) {
      ++counts[node.op_type()];
    } else {
      *nodes.Add() = node;
    }
  }
  draft.graph().mutable_node()->Swap(&nodes);
  if (!counts.empty()) remove_unused(draft.graph());
  return counts;
}

}  // namespace

int expand_nodes(Draft& draft, const std::set<std::string>& names) {
  const auto expand = [&](const onnx::NodeProto& node, const Imported& analysis, Nodes& nodes) {
    if (!names.contains(display_name(node))) return false;
    const Type* type = type_of(analysis, node.input(0));
    if (is(node, "LayerNormalization") && type && expand_layer_norm({draft, node, nodes}, node, *type)) return true;
    if (is(node, "Shape")) return expand_partial_shape({draft, node, nodes}, node);
    if (is_standard(node.domain()) && move_as_integers({draft, node, nodes}, node, analysis)) return true;
    return append_definition(draft, node, analysis, nodes);
  };
  int total = 0;
  for (const auto& [op, count] : replace_nodes(draft, expand)) {
    draft.changes.push_back(formatted("expanded {} into simpler operators", counted(count, op + " node")));
    total += count;
  }
  return total;
}

void pool_in_windows(Draft& draft, int64_t largest_window) {
  const auto replace = [&](const onnx::NodeProto& node, const Imported& analysis, Nodes& nodes) {
    const bool is_global =
        is(node, "GlobalAveragePool") || is(node, "GlobalMaxPool") || is_mean_of_image(node, analysis);
    const Type* type = type_of(analysis, node.input(0));
    return is_global && type && pool({draft, node, nodes}, node, *type, largest_window);
  };
  for (const auto& [op, count] : replace_nodes(draft, replace)) {
    draft.changes.push_back(formatted("replaced {} by pooling in windows", counted(count, op + " node")));
  }
}

}  // namespace cutaway::edit
