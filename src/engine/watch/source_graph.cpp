#include "engine/watch/source_graph.h"

#include <algorithm>
#include <set>

#include "evaluate/control_flow.h"
#include "ops/generate.h"

namespace cutaway {

SourceGraph::SourceGraph(const Graph& graph, const SourceGraph* outer) : graph_(graph), outer_(outer) {
  std::vector<Node*> nodes = graph.nodes();
  std::ranges::sort(nodes, {}, &Node::id);
  for (const Node* node : nodes) {
    for (const Value value : node->results()) {
      Tensor tensor{value};
      bool counts = node->op().role() == Role::dynamic || node->op().is<Input>();
      for (const Alias& alias : node->aliases()) {
        if (alias.result != value.index() || !alias.views.empty() || by_name_.contains(alias.tensor)) continue;
        if (!outer || !outer->is_visible(alias.tensor)) tensor.names.push_back(alias.tensor);
        by_name_.emplace(alias.tensor, tensors_.size());
        counts = true;
      }
      if (!counts) continue;
      find_operands(tensor);
      by_value_.emplace(value, tensors_.size());
      tensors_.push_back(std::move(tensor));
    }
  }
  for (const Node* node : nodes) {
    size_t branch = 0;
    for (const std::shared_ptr<const Graph>& subgraph : subgraphs_of(*node)) {
      nested_.try_emplace({node->origins(), branch++}, std::make_unique<SourceGraph>(*subgraph, this));
    }
  }
}

void SourceGraph::find_operands(Tensor& tensor) const {
  std::set<Value> seen;
  for (Values pending{tensor.value}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (value.as<Constant>() || !seen.insert(value).second) continue;
    if (const int known = find(value); known >= 0) {
      tensor.operands.push_back(known);
      continue;
    }
    if (value.as<Random>()) tensor.is_repeatable = false;
    pending.insert(pending.end(), value.node().operands().begin(), value.node().operands().end());
  }
}

bool SourceGraph::is_visible(const std::string& name) const {
  return by_name_.contains(name) || (outer_ && outer_->is_visible(name));
}

int SourceGraph::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? -1 : found->second;
}

int SourceGraph::find(Value value) const {
  const auto found = by_value_.find(value);
  return found == by_value_.end() ? -1 : found->second;
}

const SourceGraph* SourceGraph::nested(const Origins& origins, size_t branch) const {
  const auto found = nested_.find({origins, branch});
  return found == nested_.end() ? nullptr : found->second.get();
}

void SourceGraph::collect_names(std::vector<std::string>& computed, std::vector<std::string>& constants) const {
  for (const Tensor& tensor : tensors_) {
    std::vector<std::string>& names = tensor.value.as<Constant>() ? constants : computed;
    names.insert(names.end(), tensor.names.begin(), tensor.names.end());
  }
  for (const auto& [key, inner] : nested_) inner->collect_names(computed, constants);
}

}  // namespace cutaway
