#include <thread>

#include "engine/devices.h"
#include "engine/fake_backend.h"
#include "evaluate/evaluate.h"
#include "ops/composite.h"
#include "ops/linear.h"
#include "support/graphs.h"

namespace cutaway {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Size n = Size::symbol("n");

Tensor reals(const std::vector<double>& values) { return Tensor::from_reals(DType::f32, {std::ssize(values)}, values); }
Tensor integer(int64_t value) { return Tensor::filled(DType::i64, {}, value); }

Graph sum_of_two() {
  Graph graph;
  const Value a = graph.add_input("a", {DType::f32, {n}});
  const Value b = graph.add_input("b", {DType::f32, {n}});
  begin_node(graph, "add");
  graph.add_output("sum", a + b);
  return graph;
}

// Doubles the positive elements, and drops the others.
Graph positives() {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {n}});
  begin_node(graph, "find");
  const Value positions = graph.emit(NonZero{graph.fresh_symbol("count")}, {map(Fn::less, 0, x)});
  begin_node(graph, "pick");
  graph.add_output("y", gather(x, squeeze(positions, 0), 0) * 2);
  return graph;
}

// Each trip appends its number to a list that grows, and stacks the sum of that list.
Graph growing_loop() {
  Graph graph;
  const Value trips = graph.add_input("trips", {DType::i64, {}});
  const Value start = graph.add_input("start", {DType::f32, {n}});
  auto body = std::make_shared<Graph>(graph.shared_provenance());
  const Value trip = body->add_input("trip", trips.type());
  body->add_output("goes_on", body->add_input("goes_on", {DType::boolean, {}}));
  const Value list = body->add_input("list", {DType::f32, {graph.fresh_symbol("length")}});
  begin_node(*body, "append");
  const Value longer = concat({list, reshape(cast(trip, DType::f32), {1})}, 0);
  body->add_output("longer", longer);
  body->add_output("sum", squeeze(reduce(Reduction::sum, longer, {0}), 0));
  begin_node(graph, "loop");
  const Types results{{DType::f32, {graph.fresh_symbol("length")}}, {DType::f32, {graph.fresh_symbol("trips")}}};
  const Values outputs = graph.add(Loop{body, 1, results}, {trips, scalar(graph, DType::boolean, 1), start}).results();
  graph.add_output("list", outputs[0]);
  graph.add_output("sums", outputs[1]);
  return graph;
}

// One branch works only for 4 elements.
Graph branches() {
  Graph graph;
  const Value condition = graph.add_input("condition", {DType::boolean, {}});
  const Value x = graph.add_input("x", {DType::f32, {n}});
  const auto branch = [&](const std::string& name, const std::function<Value(Value)>& make) {
    auto inner = std::make_shared<Graph>(graph.shared_provenance());
    const Value captured = inner->add_input("x", x.type());
    begin_node(*inner, name);
    inner->add_output("y", make(captured));
    return inner;
  };
  const If op{branch("square", [](Value v) { return reshape(transpose(reshape(v, {2, 2}), {1, 0}), {4}); }),
              branch("negate", [](Value v) { return -v; }),
              {{DType::f32, {graph.fresh_symbol("length")}}}};
  begin_node(graph, "if");
  graph.add_output("y", graph.emit(op, {condition, x}));
  return graph;
}

struct Running : testing::TestWithParam<std::string> {
  void SetUp() override {
    if (GetParam() == "cuda" && !is_available("cuda")) GTEST_SKIP() << "there is no GPU";
  }
  Engine build(Graph graph) {
    return Engine::build(std::move(graph),
                         GetParam() == "fake" ? gpu.options() : BuildOptions{.device = GetParam(), .use_cache = false});
  }
  FakeGpu gpu;
};
INSTANTIATE_TEST_SUITE_P(Devices, Running, testing::Values("reference", "cpu", "fake", "cuda"),
                         [](const auto& info) { return info.param; });

TEST_P(Running, OneEngineTakesAnySizeAndEarlierOutputsStayAsTheyWere) {
  const Engine engine = build(sum_of_two());
  std::vector<std::pair<Tensor, Tensor>> kept;
  for (const int64_t size : {3, 3, 3, 0, 100, 3}) {
    const std::vector<Tensor> inputs = random_inputs(sum_of_two(), {{"n", size}}, kept.size());
    kept.emplace_back(engine.run(inputs)[0], evaluate(sum_of_two(), inputs)[0]);
  }
  for (const auto& [actual, expected] : kept) EXPECT_THAT(actual, IsCloseTo(expected));
}

TEST_P(Running, WrongInputsAreExplainedAndTheContextGoesOn) {
  const Engine engine = build(sum_of_two());
  Context context = engine.create_context();
  const auto fault = [&](const std::vector<Tensor>& inputs) { return fault_of([&] { context.run(inputs); }); };
  EXPECT_EQ(fault_of([&] { context.enqueue(); }).code.name, "usage");
  EXPECT_EQ(fault({reals({1})}).code.name, "input-name");
  EXPECT_EQ(fault({reals({1}), integer(1)}).message, "input `b` is int64, but the model takes float32");
  EXPECT_THAT(fault({reals({1}), reals({1, 2})}).notes, ElementsAre(HasSubstr("n=1")));
  EXPECT_THAT(fault_of([&] { engine.in_order({{"c", reals({1})}}); }).help, ElementsAre(HasSubstr("`a`: f32[n]")));
  EXPECT_THAT(context.run({reals({1}), reals({2})})[0].to_reals(), ElementsAre(3));
}

TEST_P(Running, OutputsMayBeInputsConstantsOrEachOther) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {2}});
  begin_node(graph, "negate");
  const Value negated = -x;
  const Value seven = constant(graph, reals({7}));
  for (const Value value : {x, seven, negated, negated}) graph.add_output("y", value);
  const Engine engine = build(std::move(graph));
  for (int run = 0; run < 2; ++run) {
    std::vector<Tensor> outputs = engine.run({reals({1, 2})});
    EXPECT_THAT(outputs, AreCloseTo({reals({1, 2}), reals({7}), reals({-1, -2}), reals({-1, -2})}));
    for (Tensor& output : outputs) output.set(0, 99);
  }
}

TEST_P(Running, AnIndexOutOfRangeNamesItsNodeAndRandomInputsAvoidIt) {
  Graph graph;
  const Value ids = graph.add_input("ids", {DType::i64, {50}});
  begin_node(graph, "embed");
  const Value rows = gather(random_constant(graph, {5, 2}), ids, 0);
  begin_node(graph, "scale");
  graph.add_output("y", rows * rows);
  Context context = build(specialise(graph, {})).create_context();
  const Diagnostic fault = fault_of([&] { context.run({Tensor::filled(DType::i64, {50}, 5)}); });
  EXPECT_EQ(fault.code.name, "index-out-of-range");
  EXPECT_EQ(fault.node.value().name, "embed");
  const std::vector<Tensor> inputs = build(specialise(graph, {})).random_inputs();
  EXPECT_EQ(std::ranges::max(inputs[0].to_ints()), 4);
  EXPECT_THAT(context.run(inputs), AreCloseTo(evaluate(graph, inputs)));
}

TEST_P(Running, ASizeMayDependOnData) {
  const Engine engine = build(positives());
  EXPECT_EQ(engine.describe().layers.back().title, "planned when it runs");
  Context context = engine.create_context();
  EXPECT_THAT(context.run({reals({1, -2, 3})})[0].to_reals(), ElementsAre(2, 6));
  EXPECT_THAT(context.run({reals({-1, -2, -3})})[0].shape(), ElementsAre(0));
  EXPECT_THAT(context.run({reals({-1, 2, -3})})[0].to_reals(), ElementsAre(4));
  for (const LayerInfo& layer : context.profile(3).layers) EXPECT_GT(layer.milliseconds.value(), 0) << layer.title;
}

TEST_P(Running, ALoopCarriesAndStacks) {
  const Engine engine = build(growing_loop());
  EXPECT_THAT(engine.run({integer(3), reals({10})}), AreCloseTo({reals({10, 0, 1, 2}), reals({10, 11, 13})}));
  EXPECT_THAT(engine.run({integer(0), reals({10})}), AreCloseTo({reals({10}), reals({})}));
}

TEST_P(Running, OnlyTheBranchThatIsTakenMustFitTheSizes) {
  const Engine engine = build(branches());
  const auto run = [&](int condition, const Tensor& x) {
    return engine.run({Tensor::filled(DType::boolean, {}, condition), x})[0];
  };
  EXPECT_THAT(run(0, reals({1})).to_reals(), ElementsAre(-1));
  EXPECT_THAT(run(1, reals({1, 2, 3, 4})).to_reals(), ElementsAre(1, 3, 2, 4));
  EXPECT_EQ(fault_of([&] { run(1, reals({1})); }).code.name, "shape-mismatch");
}

TEST_P(Running, ASizeThatWasOnlyAssumedDoesNotFailTheBuild) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {n}});
  begin_node(graph, "pairs");
  graph.add_output("y", -reshape(x, {2, 2}));
  const Engine engine = build(std::move(graph));
  EXPECT_EQ(engine.diagnostics().back().severity, Severity::warning);
  EXPECT_THAT(engine.run({reals({1, 2, 3, 4})})[0].shape(), ElementsAre(2, 2));
}

TEST_P(Running, SharedInputsAndGivenBuffersAreUsedWhereTheyLie) {
  if (GetParam() == "cuda") GTEST_SKIP() << "it gives the host's memory as the device's";
  Context context = build(sum_of_two()).create_context();
  const auto on_device = [](Tensor& tensor) {
    return Array(tensor.dtype(), tensor.shape(), Memory(Memory(), tensor.data()));
  };
  Tensor a = reals({1, 2});
  Tensor sum = reals({0, 0});
  context.share_inputs({on_device(a), Array(reals({10, 20}))});
  context.set_output_buffers({on_device(sum)});
  context.enqueue();
  context.wait();
  EXPECT_THAT(sum.to_reals(), ElementsAre(11, 22));

  Tensor longer = reals({0, 0, 0});
  context.set_output_buffers({on_device(longer)});
  EXPECT_THAT(fault_of([&] { context.enqueue(); }).message, HasSubstr("output `sum`"));

  context.set_output_buffers({});
  context.enqueue();
  const Array taken = context.take_outputs().at(0);
  context.run({reals({0, 0}), reals({0, 0})});
  EXPECT_THAT(Tensor(taken.dtype(), taken.shape(), taken.memory()).to_reals(), ElementsAre(11, 22));
}

// Each allocation in turn is the one that fails.
TEST(DeviceMemory, CanRunOutAtAnyPointAndTheContextGoesOn) {
  for (const auto make : {sum_of_two, positives, branches}) {
    const Graph graph = make();
    const std::vector<Tensor> inputs = random_inputs(graph, {{"n", 4}});
    int failures = 0;
    for (int spared = 0; spared == failures; ++spared) {
      FakeGpu gpu;
      const Engine engine = Engine::build(make(), gpu.options());
      Context context = engine.create_context();
      std::atomic<int> left = spared;
      gpu.is_full = [&] { return left-- <= 0; };
      try {
        context.run(inputs);
      } catch (const Error& error) {
        EXPECT_EQ(error.primary().code.name, "out-of-memory");
        ++failures;
      }
      gpu.is_full = [] { return false; };
      for (int run = 0; run < 3; ++run) EXPECT_THAT(context.run(inputs), AreCloseTo(evaluate(graph, inputs)));
    }
    EXPECT_GE(failures, 2);
  }
}

// A convolution, a product and a softmax, whose weights all contexts share.
Graph small_network() {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {n, 8, 8, 8}});
  begin_node(graph, "convolve");
  const Value image = map(Fn::relu, graph.emit(Conv{Window::unit(2)}, {x, random_constant(graph, {16, 3, 3, 8})}));
  begin_node(graph, "classify");
  graph.add_output(
      "y", graph.emit(Softmax{1}, {matmul(reshape(image, {n, 6 * 6 * 16}), random_constant(graph, {6 * 6 * 16, 10}))}));
  return graph;
}

// Half of the threads draw on the engine's pool, and half have a context of their own.
TEST(ConcurrentRuns, EightThreadsShareOneEngineAcrossSizes) {
  for (const auto make : {sum_of_two, positives, small_network}) {
    const Graph graph = make();
    const Engine engine =
        Engine::build(make(), {.device = "cpu", .threads = 2, .tuning_seconds = 0, .use_cache = false});
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 8; ++thread) {
      threads.emplace_back([&, thread] {
        Context own = engine.create_context();
        for (int run = 0; run < 20; ++run) {
          const std::vector<Tensor> inputs = random_inputs(graph, {{"n", 1 + (run + thread) % 5}}, run);
          EXPECT_THAT(thread % 2 == 0 ? engine.run(inputs) : own.run(inputs), AreCloseTo(evaluate(graph, inputs)));
          EXPECT_FALSE(engine.describe().layers.empty() || has_errors(engine.diagnostics()));
        }
      });
    }
  }
}

TEST(Devices, AnUnknownNameIsAUsageError) {
  for (const std::string name : {"gpu", "cuda:", "cuda:-1", "cuda:0x"}) {
    EXPECT_EQ(fault_of([&] { Engine::build(sum_of_two(), {.device = name}); }).code.name, "usage") << name;
  }
}

}  // namespace
}  // namespace cutaway
