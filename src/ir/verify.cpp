#include <algorithm>

#include "ir/graph.h"

namespace cutaway {

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.id_limit());
  std::vector<size_t> uses(graph.id_limit());
  const std::vector<Node*> nodes = graph.nodes();
  for (const Node* node : nodes) {
    const std::string_view name = node->op().name();
    ensure(!node->is_erased() && &node->graph() == &graph, "a stale {} is still in use", name);
    for (const Value operand : node->operands()) {
      ensure(defined[operand.node().id()], "{} %{} is part of a cycle", name, node->id());
      ++uses[operand.node().id()];
    }
    const Types types = node->op().infer(node->operands());
    ensure(
        std::ranges::equal(types, node->types(), [](const Type& a, const Type& b) { return !provably_differ(a, b); }),
        "{} %{} no longer has the type that its rule gives", name, node->id());
    // A graph built without a model has no origins to keep.
    ensure(!node->origins().empty() || node->op().role() == Role::source || graph.provenance().nodes().empty() ||
               node->aliases().empty(),
           "{} %{} has lost its origins", name, node->id());
    defined[node->id()] = true;
  }
  for (const Node* node : nodes) {
    const auto live_users = std::ranges::count_if(node->users(), [&](const Node* user) { return defined[user->id()]; });
    ensure(uses[node->id()] == static_cast<size_t>(live_users), "the users of %{} are out of date", node->id());
  }
}

}  // namespace cutaway
