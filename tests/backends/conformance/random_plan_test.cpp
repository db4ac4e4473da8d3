// Random graphs through the whole compiler, against the reference evaluator.
#include "engine/devices.h"
#include "engine/engine.h"
#include "evaluate/evaluate.h"
#include "support/graphs.h"
#include "support/random_graph.h"

namespace cutaway {
namespace {

class RandomPlans : public testing::TestWithParam<std::string> {};

TEST_P(RandomPlans, GiveTheEvaluatorsAnswers) {
  if (!is_available(GetParam())) GTEST_SKIP() << "this machine has no such device";
  const uint64_t count = GetParam() == "cuda" ? 20 : 300;
  for (uint64_t seed = 0; seed < count; ++seed) {
    Graph graph = random_graph(seed, 2 + static_cast<int>(seed % 17));
    const std::vector<Tensor> inputs = random_inputs(graph, {}, seed);
    const std::vector<Tensor> expected = evaluate(graph, inputs);
    const BuildOptions options{.device = GetParam(), .tuning_seconds = 0, .use_cache = false};
    ASSERT_THAT(Engine::build(std::move(graph), options).run(inputs), AreCloseTo(expected, 1e-4)) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, RandomPlans, testing::Values("cpu", "cuda"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace cutaway
