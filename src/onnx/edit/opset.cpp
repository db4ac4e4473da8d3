// libonnx converts the nodes. It drops what it does not know, so only its nodes and new weights are taken from it.
#include <onnx/shape_inference/implementation.h>
#include <onnx/version_converter/convert.h>

#include <map>

#include "base/codes.h"
#include "onnx/edit/graphs.h"
#include "onnx/edit/transforms.h"
#include "onnx/schema.h"

namespace cutaway::edit {
namespace {

constexpr int kDeepestFunction = 32;

// The model's own functions, and the operators that `opset` does not have yet, give way to their definitions.
void expand_newer_nodes(Draft& draft, int64_t opset) {
  for (int depth = 0; depth < kDeepestFunction; ++depth) {
    std::set<std::string> nodes;
    for (const onnx::NodeProto& node : draft.graph().node()) {
      const bool is_newer = !find_schema("", node.op_type(), opset) || (is(node, "Shape") && opset >= 10 && opset < 15);
      if (!is_standard(node.domain()) || is_newer) nodes.insert(display_name(node));
    }
    if (nodes.empty() || expand_nodes(draft, nodes) == 0) break;
  }
  Names called;
  for_each_graph(draft.graph(), [&](const onnx::GraphProto& graph) {
    for (const onnx::NodeProto& node : graph.node()) called.insert(node.domain() + ":" + node.op_type());
  });
  const auto is_called = [&](const onnx::FunctionProto& function) {
    return called.contains(function.domain() + ":" + function.name());
  };
  if (std::ranges::none_of(draft.proto().functions(), is_called)) draft.proto().clear_functions();
}

// Whether a node that uses none of what later versions added is already a valid node of the earlier version.
bool fits(const onnx::NodeProto& node, const Schema& from, const Schema& to) {
  const auto is_known = [&](const onnx::AttributeProto& attribute) {
    return to.attribute(attribute.name()) != nullptr;
  };
  const auto stays = [&](const AttributeRule& rule) { return from.attribute(rule.fallback.name) != nullptr; };
  return node.input_size() <= to.most_inputs && std::ranges::all_of(node.attribute(), is_known) &&
         std::ranges::all_of(to.attributes, stays);
}

// libonnx has few adapters for going down. From opset 13 on, versions of these only add types, attributes and inputs.
bool only_grew(const onnx::NodeProto& node, int64_t from, int64_t to) {
  const Schema* newer = find_schema("", node.op_type(), from);
  const Schema* older = find_schema("", node.op_type(), to);
  const bool changed_meaning =
      node.op_type() == "GroupNormalization" || node.op_type() == "RoiAlign" || node.op_type() == "GridSample";
  return to >= 13 && to < from && is_standard(node.domain()) && newer && older && !changed_meaning &&
         fits(node, *newer, *older);
}

// Leaves out the attributes that only say their default and that `opset` does not know, and Split's count of outputs.
void drop_newer_defaults(onnx::NodeProto& node, int64_t from, int64_t to) {
  const Schema* newer = is_standard(node.domain()) ? find_schema("", node.op_type(), from) : nullptr;
  const Schema* older = find_schema("", node.op_type(), to);
  if (!newer || !older || to >= from) return;
  erase_where(*node.mutable_attribute(), [&](const onnx::AttributeProto& attribute) {
    const AttributeRule* rule = newer->attribute(attribute.name());
    if (!rule || older->attribute(attribute.name())) return false;
    // Without a 0 among the sizes, which the verification would show, `allowzero` changes nothing.
    if (attribute.name() == "num_outputs" || attribute.name() == "allowzero") return true;
    const OnnxAttribute& fallback = rule->fallback;
    return rule->has_default && (attribute.has_i() ? fallback.integers == Ints{attribute.i()}
                                                   : fallback.texts == std::vector{attribute.s()});
  });
}

onnx::ModelProto converted(onnx::ModelProto model, int64_t from, int64_t to) {
  constexpr std::string_view kAside = "cutaway.aside";  // libonnx passes over the nodes of other domains.
  onnx::shape_inference::InferShapes(model);
  for_each_graph(*model.mutable_graph(), [&](onnx::GraphProto& graph) {
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      drop_newer_defaults(node, from, to);
      if (only_grew(node, from, to) && !std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g))
        node.set_domain(kAside);
    }
  });
  model = onnx::version_conversion::ConvertVersion(model, static_cast<int>(to));
  for_each_graph(*model.mutable_graph(), [&](onnx::GraphProto& graph) {
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      if (node.domain() == kAside) node.clear_domain();
    }
  });
  return model;
}

void adopt(Draft& draft, const onnx::GraphProto& result) {
  onnx::GraphProto& graph = draft.graph();
  std::map<std::string, const onnx::NodeProto*> originals;
  for (const onnx::NodeProto& node : graph.node()) {
    if (node.output_size() > 0) originals[node.output(0)] = &node;
  }
  Nodes nodes;
  for (const onnx::NodeProto& node : result.node()) {
    const auto original = originals.find(node.output_size() > 0 ? node.output(0) : "");
    onnx::NodeProto& adopted = *nodes.Add() = original == originals.end() ? node : *original->second;
    adopted.set_op_type(node.op_type());
    *adopted.mutable_input() = node.input();
    *adopted.mutable_output() = node.output();
    *adopted.mutable_attribute() = node.attribute();
  }
  const Names known = names_defined_in(graph);
  for (const onnx::TensorProto& weight : result.initializer()) {
    if (!known.contains(weight.name())) draft.set_weight(weight.name(), draft.read(weight));
  }
  graph.mutable_node()->Swap(&nodes);
  drop_unread_weights(graph, known);
}

// Where one node became several, two may have its name, and ONNX Runtime refuses such a model.
void make_node_names_distinct(Draft& draft) {
  for_each_graph(draft.graph(), [&](onnx::GraphProto& graph) {
    Names seen;
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      if (!node.name().empty() && !seen.insert(node.name()).second) node.set_name(draft.fresh_name(node.name()));
    }
  });
}

// The first IR version that may hold an opset.
int64_t least_ir_version(int64_t opset) {
  constexpr int64_t kFirstOpsets[] = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25};  // Of IR versions 4 and up.
  return 3 + std::ranges::count_if(kFirstOpsets, [&](int64_t first) { return first <= opset; });
}

}  // namespace

void change_opset(Draft& draft, int64_t opset) {
  if (opset < kOldestOpset || opset > kNewestOpset) {
    throw Error(codes::usage, "there is no opset {} to convert to", opset)
        .help("give one from {} to {}", kOldestOpset, kNewestOpset);
  }
  const int64_t before = draft.opset();
  if (before == opset) return;
  sort_graph(draft.graph());
  expand_newer_nodes(draft, opset);
  try {
    adopt(draft, converted(draft.proto(), before, opset).graph());
  } catch (const std::runtime_error& error) {
    const std::string_view text = error.what();
    const size_t reason = text.find("failed: ");
    throw Error(codes::unsupported_opset, "the model cannot be converted from opset {} to {}", before, opset)
        .note("ONNX's converter says: {}", reason == std::string_view::npos ? text : text.substr(reason + 8))
        .help("try an opset nearer to {}, or export the model again with opset {}", before, opset);
  }
  make_node_names_distinct(draft);
  for (onnx::OperatorSetIdProto& entry : *draft.proto().mutable_opset_import()) {
    if (is_standard(entry.domain())) entry.set_version(opset);
  }
  draft.proto().set_ir_version(std::max(draft.proto().ir_version(), least_ir_version(opset)));
  draft.changes.push_back(formatted("converted from opset {} to {}", before, opset));
}

}  // namespace cutaway::edit
