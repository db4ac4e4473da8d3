#include "analysis/benchmark.h"

#include <thread>

#include "engine/fake_backend.h"
#include "support/graphs.h"

namespace cutaway {
namespace {

// A supervisor takes silence for a hang, and a replayed recording reports no layers.
TEST(Benchmark, GivesASignOfLifeAfterEachSlowRun) {
  FakeGpu gpu;
  gpu.tactics = [](const Group&) -> std::vector<FakeTactic> {
    return {{"slow", 1, [](float*) { std::this_thread::sleep_for(std::chrono::milliseconds(130)); }}};
  };
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {4}});
  begin_node(graph, "negate");
  graph.add_output("y", -x);
  const Engine engine = Engine::build(std::move(graph), gpu.options());
  Context context = engine.create_context();
  context.set_inputs(engine.random_inputs());

  int signs = 0;
  const Benchmark result = benchmark(context, {.warmup_seconds = 0, .seconds = 0, .iterations = 3}, [&] { ++signs; });
  EXPECT_EQ(result.milliseconds.size(), 3);
  EXPECT_EQ(signs, 1 + 3);
}

}  // namespace
}  // namespace cutaway
