#include "tensorrt/files/attribution.h"

#include <algorithm>

#include "report/scan.h"

namespace cutaway::tensorrt {
namespace {

std::string mangled(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '.' || c == ':'; }, '_');
  return name;
}

}  // namespace

Attribution::Attribution(const OnnxGraph& graph, const std::vector<report::Layer>& layers, bool names_one_node)
    : graph_(graph), owners_(graph.nodes.size(), -1), held_(layers.size()) {
  for (const OnnxValue& input : graph.inputs) producers_[input.name] = -1;
  for (const StoredTensor& initializer : graph.initializers) producers_.erase(initializer.name);
  for (const OnnxNode& node : graph.nodes) {
    const int index = static_cast<int>(carries_data_.size());
    const auto has_data = [&](const std::string& tensor) { return carries_data(tensor); };
    const bool reads_data = std::ranges::any_of(node.inputs, has_data) || std::ranges::any_of(node.captures, has_data);
    carries_data_.push_back(reads_data && node.op_type != "Shape" && node.op_type != "Size");
    for (const std::string& output : node.outputs) {
      if (!output.empty()) producers_.try_emplace(output, index);
    }
    by_name_.try_emplace(node.display_name(), index);
    if (node.name.empty()) by_name_.try_emplace("node_of_" + node.display_name(), index);
    by_mangled_name_.try_emplace(mangled(node.display_name()), index);
  }

  // What is named outright comes first, since it bounds the regions that are not.
  std::vector<DecodedName> names;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    const report::Names& told = layers[layer].onnx_nodes;
    const DecodedName& name =
        names.emplace_back(told.empty() ? decode_name(layers[layer].name) : DecodedName{.parts = told});
    for (const std::string& part : name.parts) hold(layer, find(part, name.is_mangled));
  }
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (const NodeRange& range : names[layer].ranges) {
      for (const std::string& part : range.last) hold(layer, find(part, false));
    }
  }
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (const NodeRange& range : names[layer].ranges) take_range(layer, range);
    if (names_one_node && !held_[layer].empty() && graph.nodes[held_[layer][0]].op_type != layers[layer].type) {
      hold_with_ancestors(layer, held_[layer][0], 0);
    }
  }
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (!names[layer].kernel_ops.empty()) take_kernel(layer, names[layer].kernel_ops);
    if (names_one_node) take_unnamed(layer, layers);
    std::ranges::sort(held_[layer]);
  }
}

int Attribution::producer_of(const std::string& tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? -1 : found->second;
}

bool Attribution::carries_data(const std::string& tensor) const {
  const auto found = producers_.find(tensor);
  return found != producers_.end() && (found->second < 0 || carries_data_[found->second]);
}

// TensorRT numbers the layers that it makes from one node: `name_3`.
int Attribution::find(const std::string& name, bool is_mangled) const {
  const auto& names = is_mangled ? by_mangled_name_ : by_name_;
  auto found = names.find(is_mangled ? mangled(name) : name);
  const size_t number = name.rfind('_');
  if (found == names.end() && number != std::string::npos && report::whole_integer(name.substr(number + 1))) {
    found = names.find(name.substr(0, number));
  }
  return found == names.end() ? -1 : found->second;
}

void Attribution::hold(size_t layer, int node) {
  if (node < 0 || std::ranges::count(held_[layer], node) > 0) return;
  held_[layer].push_back(node);
  if (owners_[node] < 0) owners_[node] = static_cast<int>(layer);
}

void Attribution::hold_with_ancestors(size_t layer, int node, int earliest) {
  for (std::vector<int> pending{node}; !pending.empty();) {
    const int next = pending.back();
    pending.pop_back();
    hold(layer, next);
    for (const std::string& input : graph_.nodes[next].inputs) {
      const int producer = producer_of(input);
      if (producer < earliest || !carries_data_[producer] || owners_[producer] >= 0) continue;
      hold(layer, producer);
      pending.push_back(producer);
    }
  }
}

// The first name is often a weight's. Then the region reaches back to the layers before it.
void Attribution::take_range(size_t layer, const NodeRange& range) {
  int first = -1;
  int last = -1;
  for (const std::string& part : range.first) {
    if (const int node = find(part, false); node >= 0 && carries_data_[node])
      first = first < 0 ? node : std::min(first, node);
  }
  for (const std::string& part : range.last) last = std::max(last, find(part, false));
  hold(layer, first);
  if (last >= 0) return hold_with_ancestors(layer, last, std::max(first, 0));
  for (const int node : ready_for(layer)) hold(layer, node);
}

// They were fused into the layer that feeds them, unless the next layer is one that names no node, such as `BiasGelu`.
void Attribution::take_unnamed(size_t layer, const std::vector<report::Layer>& layers) {
  const auto only_moves = [&](size_t at) {
    const std::string& type = layers[at].type;
    return held_[at].empty() && (type.starts_with("Reorder") || type.starts_with("Memcpy") || type == "Reshape");
  };
  size_t next = layer + 1;
  while (next < layers.size() && only_moves(next)) ++next;
  if (only_moves(layer) || (next < layers.size() && held_[next].empty())) return;
  for (const int node : ready_for(layer)) hold(layer, node);
}

// The nodes in no layer whose inputs the layers up to this one can give.
std::vector<int> Attribution::ready_for(size_t layer) const {
  std::vector<int> ready;
  std::vector<bool> is_computable(owners_.size());
  for (int node = 0; node < std::ssize(owners_); ++node) {
    const auto is_there = [&](const std::string& input) {
      return producer_of(input) < 0 || !carries_data(input) || is_computable[producer_of(input)];
    };
    is_computable[node] = owners_[node] < 0 ? std::ranges::all_of(graph_.nodes[node].inputs, is_there)
                                            : owners_[node] <= static_cast<int>(layer);
    if (is_computable[node] && owners_[node] < 0 && carries_data_[node]) ready.push_back(node);
  }
  return ready;
}

// Each operation takes the next node that could be it. Casts and reshapes are mostly Myelin's own, so they take only
// a node that is next in line.
void Attribution::take_kernel(size_t layer, const std::vector<KernelOp>& ops) {
  constexpr int64_t kFarthest = 4;
  const std::vector<int> ready = ready_for(layer);
  auto next = ready.begin();
  for (const KernelOp& op : ops) {
    const int64_t reach = op.word == "cast" || op.word == "reshape" ? 1 : kFarthest;
    const auto end = next + std::min(reach, ready.end() - next);
    const auto found = std::find_if(
        next, end, [&](int node) { return std::ranges::count(op.op_types, graph_.nodes[node].op_type) > 0; });
    if (found == end) continue;
    hold_with_ancestors(layer, *found, 0);
    next = found + 1;
  }
}

}  // namespace cutaway::tensorrt
