#include "support/random_graph.h"

#include "evaluate/evaluate.h"
#include "support/graphs.h"
#include "support/schedules.h"

namespace cutaway {
namespace {

void check_random_graphs(uint64_t first_seed, int count, DType dtype, const GroupRunner& run) {
  for (uint64_t seed = first_seed; seed < first_seed + count && !testing::Test::HasFailure(); ++seed) {
    Graph graph = random_graph(seed, 2 + static_cast<int>(seed % 17), dtype);
    SCOPED_TRACE(formatted("seed {}\n{}", seed, graph));
    const std::vector<Tensor> inputs = random_inputs(graph);
    const std::vector<Tensor> expected = evaluate(graph, inputs);
    const Schedule schedule = fuse(graph, UniformPolicy(seed % 2 == 0));
    EXPECT_THAT(run_schedule(graph, schedule, inputs, run), AreCloseTo(expected, dtype == DType::f32 ? 1e-4 : 3e-2));
    verify(graph);
  }
}

TEST(RandomGraphs, KeepTheirValues) { check_random_graphs(0, 500, DType::f32, interpret_group); }
TEST(RandomGraphs, KeepTheirValuesInHalves) { check_random_graphs(1000, 100, DType::f16, interpret_group); }
TEST(SlowRandomGraphs, KeepTheirValues) { check_random_graphs(10000, 10000, DType::f32, interpret_group); }

TEST(RandomGraphs, KeepTheirValuesAsPlainKernels) {
  check_random_graphs(2000, 200, DType::f32, [](const Group& group, const auto& inputs, auto& outputs) {
    interpret(group.anchor ? plain_kernel(group) : group.kernel, inputs, outputs);
  });
}

TEST(RandomGraphs, KeepTheirValuesWithDetachedEpilogues) {
  check_random_graphs(3000, 200, DType::f32, [](const Group& group, std::vector<Tensor> inputs, auto& outputs) {
    if (group.anchor) inputs.push_back(evaluate_anchor(group, inputs));
    interpret(group.anchor ? detached_epilogue(group, DType::f32) : group.kernel, inputs, outputs);
  });
}

}  // namespace
}  // namespace cutaway
