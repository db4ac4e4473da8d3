#include <algorithm>
#include <set>

#include "passes/rules.h"

// The rewriter removes dead code as it goes, except for dynamic nodes: one that nothing reads may still bind a size.
namespace cutaway::passes {
namespace {

class SymbolCollector final : public Fields {
 public:
  void add(const Node& node) {
    node.op().with_fields(*this);
    for (Type type : node.types()) (*this)("", type);
  }
  bool shares_a_symbol_with(const SymbolCollector& other) const {
    return std::ranges::any_of(symbols_, [&](const std::string& symbol) { return other.symbols_.contains(symbol); });
  }
  void forget(const SymbolCollector& other) {
    std::erase_if(symbols_, [&](const std::string& symbol) { return other.symbols_.contains(symbol); });
  }

  void operator()(std::string_view /*name*/, Size& size) override {
    for (std::string& symbol : size.symbols()) symbols_.insert(std::move(symbol));
  }
  void operator()(std::string_view name, Shape& sizes) override {
    for (Size& size : sizes) (*this)(name, size);
  }
  void operator()(std::string_view name, Type& type) override { (*this)(name, type.shape); }
  void operator()(std::string_view /*name*/, std::shared_ptr<const Graph>& graph) override {
    for (const Node* node : graph->nodes()) add(*node);
  }
  void text(std::string_view /*name*/, const std::string& /*value*/) override {}

 private:
  std::set<std::string> symbols_;
};

bool is_unread(const Node& node) {
  return node.op().role() == Role::dynamic &&
         std::ranges::all_of(node.results(), [](Value result) { return result.use_count() == 0; });
}

}  // namespace

int remove_dead_stages(Rewriter& rewriter) {
  const std::vector<Node*> nodes = rewriter.graph().nodes();
  if (rewriter.graph().provenance().rewrites_left == 0) return 0;
  if (std::ranges::none_of(nodes, [](const Node* node) { return is_unread(*node); })) return 0;

  SymbolCollector given;
  for (const Value input : rewriter.graph().inputs()) given.add(input.node());
  SymbolCollector needed;  // By the nodes that stay, and come later.
  int removed = 0;
  for (auto place = nodes.rbegin(); place != nodes.rend(); ++place) {
    Node& node = **place;
    if (node.is_erased()) continue;
    if (is_unread(node)) {
      SymbolCollector own;
      own.add(node);
      own.forget(given);
      if (!own.shares_a_symbol_with(needed)) {
        rewriter.begin("remove_dead_stages", node);
        rewriter.erase(node);
        ++removed;
        continue;
      }
    }
    needed.add(node);
  }
  return removed;
}

}  // namespace cutaway::passes
