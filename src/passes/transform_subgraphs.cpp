#include <algorithm>

#include "ops/dynamic.h"
#include "passes/graph_copy.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

template <class ChangeOp>
Graph copied(const Graph& graph, const ChangeOp& change) {
  GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) copy.set(*node, copy.emit(*node, change(node->op()), copy.operands_of(*node)));
  return std::move(copy).finish();
}

bool has_subgraphs(const Op& op) { return op.is<If>() || op.is<Loop>(); }

class SubgraphTransformer final : public Fields {
 public:
  SubgraphTransformer(void (*transform)(Graph&, Precision), Precision precision)
      : transform_(transform), precision_(precision) {}

  void operator()(std::string_view /*name*/, std::shared_ptr<const Graph>& graph) override {
    Graph own = copied(*graph, [](const Op& op) { return op; });  // Other graphs may share the original.
    transform_(own, precision_);
    graph = std::make_shared<const Graph>(std::move(own));
  }
  void operator()(std::string_view /*name*/, Size& /*size*/) override {}
  void operator()(std::string_view /*name*/, Shape& /*sizes*/) override {}
  void operator()(std::string_view /*name*/, Type& /*type*/) override {}
  void text(std::string_view /*name*/, const std::string& /*value*/) override {}

 private:
  void (*transform_)(Graph&, Precision);
  Precision precision_;
};

}  // namespace

void transform_subgraphs(Graph& graph, void (*transform)(Graph&, Precision), Precision precision) {
  if (std::ranges::none_of(graph.nodes(), [](const Node* node) { return has_subgraphs(node->op()); })) return;
  SubgraphTransformer transformer(transform, precision);
  graph = copied(graph, [&](const Op& op) { return has_subgraphs(op) ? op.with_fields(transformer) : op; });
}

}  // namespace cutaway::passes
