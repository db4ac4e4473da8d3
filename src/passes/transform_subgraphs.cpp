#include <algorithm>

#include "ops/dynamic.h"
#include "passes/graph_copy.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

// Other graphs may share the original. In the copy, what reads a captured constant reads one of its own, so that it
// can fold, and weights are packed once and not on every trip.
Graph own_copy(const Graph& graph, const Values& captures) {
  GraphCopy copy(graph);
  const auto first_capture = graph.inputs().end() - std::ssize(captures);
  for (const Node* node : graph.nodes()) {
    Values results = copy.emit(*node, node->op(), copy.operands_of(*node));
    const auto input =
        node->op().is<Input>() ? std::find(first_capture, graph.inputs().end(), node->result()) : graph.inputs().end();
    copy.set(*node, results);
    if (input == graph.inputs().end()) continue;
    const Value outside = captures[input - first_capture];
    if (outside.as<Constant>() && outside.type() == input->type())
      copy.set(*node, copy.emit(*node, outside.node().op(), {}));
  }
  return std::move(copy).finish();
}

Values captures_of(const Node& node) {
  const auto* loop = node.op().as<Loop>();
  return {node.operands().begin() + (loop ? 2 + loop->carried : 1), node.operands().end()};
}

bool has_subgraphs(const Op& op) { return op.is<If>() || op.is<Loop>(); }

class SubgraphTransformer final : public Fields {
 public:
  SubgraphTransformer(void (*transform)(Graph&, Precision), Precision precision, Values captures)
      : transform_(transform), precision_(precision), captures_(std::move(captures)) {}

  void operator()(std::string_view /*name*/, std::shared_ptr<const Graph>& graph) override {
    Graph own = own_copy(*graph, captures_);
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
  Values captures_;
};

}  // namespace

void transform_subgraphs(Graph& graph, void (*transform)(Graph&, Precision), Precision precision) {
  if (std::ranges::none_of(graph.nodes(), [](const Node* node) { return has_subgraphs(node->op()); })) return;
  GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    Op op = node->op();
    if (has_subgraphs(op)) {
      SubgraphTransformer transformer(transform, precision, captures_of(*node));
      op = op.with_fields(transformer);
    }
    copy.set(*node, copy.emit(*node, op, copy.operands_of(*node)));
  }
  graph = std::move(copy).finish();
}

}  // namespace cutaway::passes
