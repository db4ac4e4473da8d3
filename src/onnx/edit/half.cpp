#include <onnx/defs/schema.h>

#include <cmath>
#include <map>

#include "base/render.h"
#include "onnx/edit/graphs.h"
#include "onnx/edit/transforms.h"
#include "onnx/schema.h"

namespace cutaway::edit {
namespace {

constexpr int64_t kFewElements = 64;  // A constant of no more is taken for a size or a factor, not for data.

using Formals = std::vector<onnx::OpSchema::FormalParameter>;

// The name of the slot's type, if that may be f16.
std::optional<std::string> half_variable(const Formals& formals, int slot, DType half) {
  if (formals.empty()) return {};
  const auto& formal = formals[std::min<size_t>(slot, formals.size() - 1)];
  const bool takes_half = std::ranges::any_of(
      formal.GetTypes(), [&](const auto* type) { return *type == formatted("tensor({})", long_name(half)); });
  return takes_half ? std::optional(formal.GetTypeStr()) : std::nullopt;
}

class Converter {
 public:
  Converter(Draft& draft, DType half, const std::set<std::string>& kept)
      : draft_(draft), half_(half), kept_(kept), analysis_(draft.analyse()) {}

  void run() {
    onnx::GraphProto& graph = draft_.graph();
    for (const auto& output : graph.output()) pinned_.insert(output.name());
    for (const onnx::NodeProto& node : graph.node()) {
      const std::vector<std::string> reads = reads_of(node);
      const auto own = std::ranges::count_if(node.input(), [](const std::string& name) { return !name.empty(); });
      pinned_.insert(reads.begin() + own, reads.end());
    }
    for (onnx::NodeProto node : Nodes(graph.node())) convert(node);
    graph.mutable_node()->Swap(&nodes_);
    finish_constants();
    for (onnx::ValueInfoProto& value : *graph.mutable_value_info()) {
      if (halves_.contains(value.name()))
        value.mutable_type()->mutable_tensor_type()->set_elem_type(dtype_to_onnx(half_));
    }
    if (converted_ > 0) draft_.changes.push_back(formatted("converted {} to {}", counted(converted_, "node"), word_));
    if (!clamped_.empty()) {
      draft_.changes.push_back(formatted("clamped {} to the range of {}, such as `{}`",
                                         counted(std::ssize(clamped_), "constant"), word_, clamped_[0]));
    }
  }

 private:
  bool is_f32(const std::string& name) const {
    const Type* type = type_of(analysis_, name);
    return type && type->dtype == DType::f32;
  }

  bool is_plumbing(const std::string& name) const {
    if (name.empty() || from_shapes_.contains(name)) return true;
    const Type* type = analysis_.constants.contains(name) ? type_of(analysis_, name) : nullptr;
    return type && is_static(type->shape) && type->count().value() <= kFewElements;
  }

  // The type variables of the node that become f16. None, if it stays as it is.
  std::set<std::string> narrowed_variables(const onnx::NodeProto& node, const onnx::OpSchema& schema) const {
    std::set<std::string> variables;
    const bool has_subgraph = std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g);
    const bool is_typed =
        std::ranges::all_of(node.output(), [&](const auto& name) { return name.empty() || type_of(analysis_, name); });
    if (kept_.contains(display_name(node)) || has_subgraph || !is_typed || node.op_type().ends_with("izeLinear"))
      return {};
    for (int slot = 0; slot < node.input_size(); ++slot) {
      if (!node.input(slot).empty() && !type_of(analysis_, node.input(slot))) return {};
      const std::optional<std::string> variable = half_variable(schema.inputs(), slot, half_);
      if (variable && is_f32(node.input(slot))) variables.insert(*variable);
    }
    return variables;
  }

  void convert(onnx::NodeProto& node) {
    const bool reads_sizes = is(node, "Shape") || is(node, "Size");
    const bool is_arithmetic_on_sizes =
        std::ranges::all_of(node.input(), [&](const auto& name) { return is_plumbing(name); });
    if (reads_sizes || (is_arithmetic_on_sizes && !is(node, "Constant")))
      from_shapes_.insert(node.output().begin(), node.output().end());
    const Schema* schema = is_standard(node.domain()) ? find_schema("", node.op_type(), draft_.opset()) : nullptr;
    // These take any type, and what they give does not depend on it.
    if (reads_sizes || (is(node, "Cast") && !kept_.contains(display_name(node)))) {
      nodes_.Add(std::move(node));
      return;
    }
    const auto variables =
        schema && !is_arithmetic_on_sizes ? narrowed_variables(node, *schema->original) : std::set<std::string>();
    const auto is_narrowed = [&](const Formals& formals, int slot) {
      return variables.contains(half_variable(formals, slot, half_).value_or(""));
    };
    for (int slot = 0; slot < node.input_size(); ++slot) {
      const std::string name = node.input(slot);
      if (is_f32(name))
        node.set_input(slot, schema && is_narrowed(schema->original->inputs(), slot) ? as_half(name) : as_single(name));
    }
    std::vector<std::string> restored;
    for (int slot = 0; slot < node.output_size() && !variables.empty(); ++slot) {
      const std::string name = node.output(slot);
      if (!is_f32(name) || !is_narrowed(schema->original->outputs(), slot)) continue;
      if (pinned_.contains(name)) {
        node.set_output(slot, twins_[name] = draft_.fresh_name(name + "_" + word_));
        restored.push_back(name);
      } else {
        halves_.insert(name);
      }
    }
    converted_ += variables.empty() ? 0 : 1;
    nodes_.Add(std::move(node));
    for (const std::string& name : restored) cast(twins_[name], name, onnx::TensorProto::FLOAT);
  }

  void cast(const std::string& from, const std::string& to, int type) {
    set_integer(add_node(nodes_, "Cast", {from}, to, draft_.fresh_name(to + "_cast")), "to", type);
  }

  std::string as_single(const std::string& name) {
    if (!halves_.contains(name)) return name;
    if (!twins_.contains(name)) cast(name, twins_[name] = draft_.fresh_name(name + "_fp32"), onnx::TensorProto::FLOAT);
    return twins_[name];
  }

  std::string as_half(const std::string& name) {
    if (halves_.contains(name)) return name;
    if (twins_.contains(name)) return twins_[name];
    const std::string& twin = twins_[name] = draft_.fresh_name(name + "_" + word_);
    if (value_of(analysis_, name)) {
      constants_.push_back(name);
    } else {
      cast(name, twin, dtype_to_onnx(half_));
    }
    return twin;
  }

  // A mask's "minus infinity" stays finite, and an epsilon stays above zero.
  Tensor narrowed(const std::string& name) {
    const Tensor value = value_of(analysis_, name)->aligned();
    Tensor result(DType::f32, value.shape());
    bool is_clamped = false;
    for (int64_t i = 0; i < value.count(); ++i) {
      const float element = value.data<float>()[i];
      const float least = value.count() == 1 && element != 0 ? smallest_ : 0;
      const float size = std::isfinite(element) ? std::clamp(std::abs(element), least, largest_) : std::abs(element);
      is_clamped |= std::isfinite(element) && size != std::abs(element);
      result.data<float>()[i] = std::copysign(size, element);
    }
    if (is_clamped) clamped_.push_back(name);
    return result.converted(half_);
  }

  // A weight that only f16 nodes read keeps its name and its place.
  void finish_constants() {
    onnx::GraphProto& graph = draft_.graph();
    const Names read = names_read_in(graph);
    std::map<std::string, std::string> original_names;
    for (const std::string& name : constants_) {
      const bool is_in_place = !read.contains(name) && find_named(graph.initializer(), name);
      draft_.set_weight(is_in_place ? name : twins_[name], narrowed(name));
      if (!is_in_place) continue;
      original_names[twins_[name]] = name;
      halves_.insert(name);
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      for (std::string& input : *node.mutable_input()) {
        if (const auto original = original_names.find(input); original != original_names.end())
          input = original->second;
      }
    }
    remove_unused(graph);
  }

  Draft& draft_;
  DType half_;
  std::string word_ = half_ == DType::f16 ? "fp16" : "bf16";
  float smallest_ = half_ == DType::f16 ? 0x1p-24F : 0x1p-133F;
  float largest_ = static_cast<float>(highest(half_).real());
  const std::set<std::string>& kept_;
  Imported analysis_;
  Nodes nodes_;
  Names pinned_;                              // Outputs, and what subgraphs read: these names stay f32.
  Names halves_;                              // These names are f16 now.
  Names from_shapes_;                         // Computed from sizes and small constants alone.
  std::map<std::string, std::string> twins_;  // The same tensor in the other type.
  std::vector<std::string> constants_;        // Those whose twin is a weight.
  std::vector<std::string> clamped_;
  int converted_ = 0;
};

}  // namespace

void convert_to_fp16(Draft& draft, const std::set<std::string>& kept) { convert_to_half(draft, DType::f16, kept); }

void convert_to_half(Draft& draft, DType half, const std::set<std::string>& kept) {
  sort_graph(draft.graph());
  Converter(draft, half, kept).run();
}

}  // namespace cutaway::edit
