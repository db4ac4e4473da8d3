#include "analysis/debug/examine.h"
#include "engine/fake_backend.h"
#include "support/graphs.h"

namespace cutaway::debug {
namespace {

using testing::Contains;
using testing::HasSubstr;

// Products of widths 8, 9, 10 and so on, each with a tanh that fuses into it.
Graph layers() {
  Graph graph;
  Value x = graph.add_input("x", {DType::f32, {4, 7}});
  for (int layer = 0; layer < 4; ++layer) {
    begin_node(graph, formatted("product{}", layer), "MatMul");
    x = matmul(x, random_constant(graph, {7 + layer, 8 + layer}));
    graph.add_alias(x, formatted("p{}", layer));
    begin_node(graph, formatted("tanh{}", layer), "Tanh");
    x = map(Fn::tanh, x);
    graph.add_alias(x, formatted("t{}", layer));
  }
  graph.add_output("t3", x);
  return graph;
}

struct Debugging : testing::Test {
  // The one tactic of the second layer is off by `amount` in one element.
  Examination examine_with_fault(float amount, const Settings& settings = {}) {
    gpu.tactics = [amount](const Group& group) -> std::vector<FakeTactic> {
      if (group.anchor_type.dim(1) != 9) return {{"sound"}};
      return {{"faulty", 1, [amount](float* output) { output[3] += amount; }}};
    };
    return examine(Engine::build(layers(), gpu.options()), inputs, settings);
  }

  FakeGpu gpu;
  std::vector<Tensor> inputs = random_inputs(layers());
};

TEST_F(Debugging, ASoundEngineHasNoBadNode) {
  const Examination examination = examine_with_fault(0);
  EXPECT_FALSE(examination.first_bad);
  EXPECT_EQ(examination.tensors.size(), 8U);
}

TEST_F(Debugging, AWrongKernelIsNamedAndWhatFollowsOnlyInherits) {
  const Examination examination = examine_with_fault(0.5);
  const FirstBad& bad = examination.first_bad.value();
  EXPECT_EQ(bad.diagnostic.node.value().name, "tanh1");
  EXPECT_TRUE(bad.is_own);
  EXPECT_THAT(bad.diagnostic.notes, Contains(HasSubstr("`faulty`, for the nodes `product1`, `tanh1`")));
  EXPECT_THAT(bad.diagnostic.notes, Contains(HasSubstr("element [0,3]")));
  EXPECT_TRUE(examination.find("t2")->is_bad);
  EXPECT_LT(examination.find("t2")->own.value(), 1e-6);
}

TEST_F(Debugging, AKernelThatMakesANanIsNamed) { EXPECT_EQ(examine_with_fault(NAN).first_bad.value().kind, "nan"); }

// The back end gets SiLU wrong, which only appears once a rewrite has recognised it.
TEST_F(Debugging, BisectingFindsTheRewriteThatMakesTheOutputsWrong) {
  const auto build = [&](std::optional<int64_t> most_rewrites) {
    Graph graph;
    Value x = graph.add_input("x", {DType::f32, {4, 7}});
    for (int pair = 0; pair < 3; ++pair) {
      begin_node(graph, formatted("there{}", pair));
      x = transpose(x, {1, 0});
      begin_node(graph, formatted("back{}", pair));
      x = transpose(x, {1, 0});
    }
    begin_node(graph, "sigmoid");
    const Value gate = map(Fn::sigmoid, x);
    begin_node(graph, "gate");
    graph.add_output("y", x * gate);
    BuildOptions options = gpu.options();
    options.most_rewrites = most_rewrites;
    return Engine::build(std::move(graph), options);
  };
  EXPECT_FALSE(bisect(build, inputs, {}).rewrites);
  gpu.tactics = [](const Group& group) -> std::vector<FakeTactic> {
    if (title(group).find("silu") == std::string::npos) return {{"sound"}};
    return {{"faulty", 1, [](float* output) { output[0] += 1; }}};
  };
  const Bisection found = bisect(build, inputs, {});
  EXPECT_GT(found.rewrites.value(), 1);
  EXPECT_THAT(found.rewrite, HasSubstr("`gate`"));
}

}  // namespace
}  // namespace cutaway::debug
