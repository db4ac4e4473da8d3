#include <unordered_map>

#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

// Larger constants are equal only if they share their memory, so that weights are never read just to compare them.
constexpr size_t kLargestCompared = 256;

bool may_merge(const Node& node) {
  const Op& op = node.op();
  // Each reader of a half-precision value widens it for itself, or the wide copy would be stored.
  const bool widens = op.is<Cast>() && is_half(node.operands()[0].dtype()) && node.result().dtype() == DType::f32;
  return op.role() != Role::dynamic && !op.is<Input>() && !op.is<Random>() && !widens;
}

// Nodes with equal keys give equal results.
std::string key_of(const Node& node) {
  if (const Tensor* tensor = constant_of(node.result())) {
    const std::string type = to_string(node.result().type());
    if (tensor->bytes() <= kLargestCompared) return type + '=' + std::string(tensor->data<char>(), tensor->bytes());
    return formatted("{}@{}", type, static_cast<const void*>(tensor->data()));
  }
  std::string key = to_string(node.op());
  for (const Value operand : node.operands()) key += formatted(" {}.{}", operand.node().id(), operand.index());
  return key;
}

}  // namespace

int merge_duplicates(Rewriter& rewriter) {
  if (rewriter.graph().provenance().rewrites_left == 0) return 0;
  std::unordered_map<std::string, const Node*> first;
  int merged = 0;
  for (const Node* node : rewriter.graph().nodes()) {
    if (!may_merge(*node)) continue;
    const auto [entry, is_new] = first.emplace(key_of(*node), node);
    if (is_new) continue;
    rewriter.begin("merge_duplicates", *node);
    rewriter.replace(node->result(), entry->second->result());
    ++merged;
  }
  return merged;
}

}  // namespace cutaway::passes
