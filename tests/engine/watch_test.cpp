#include "engine/devices.h"
#include "engine/fake_backend.h"
#include "evaluate/evaluate.h"
#include "support/graphs.h"

namespace cutaway {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Value named(Graph& graph, const std::string& name, const std::function<Value()>& make) {
  begin_node(graph, name);
  const Value value = make();
  graph.add_alias(value, name + "_out");
  return value;
}

// Two convolutions in ONNX's layout. With `all`, each tensor is an output.
Graph network(bool all = false) {
  Graph graph;
  Value x = graph.add_input("x", {DType::f32, {Size::symbol("n"), 3, 6, 5}});
  const auto add = [&](const std::string& name, const std::function<Value()>& make) {
    x = named(graph, name, make);
    if (all || name == "sum") graph.add_output(name + "_out", x);
  };
  for (const std::string block : {"1", "2"}) {
    add("conv" + block, [&] {
      const Value weights = random_constant(graph, {4, 2, 2, x.dim(1).value()});
      return transpose(graph.emit(Conv{Window::unit(2)}, {transpose(x, {0, 2, 3, 1}), weights}), {0, 3, 1, 2});
    });
    add("scale" + block, [&] { return x * random_constant(graph, {4, 1, 1}); });
    add("relu" + block, [&] { return map(Fn::relu, x); });
  }
  add("sum", [&] { return reduce(Reduction::sum, x, {1}); });
  return graph;
}

// Squares its input and adds 1, `trips` times.
Graph loop() {
  Graph graph;
  const Value trips = graph.add_input("trips", {DType::i64, {}});
  const Value start = graph.add_input("start", {DType::f32, {1}});
  auto body = std::make_shared<Graph>(graph.shared_provenance());
  body->add_input("trip", trips.type());
  body->add_output("goes_on", body->add_input("goes_on", {DType::boolean, {}}));
  const Value x = body->add_input("x", start.type());
  const Value square = named(*body, "square", [&] { return x * x; });
  body->add_output("next_out", named(*body, "next", [&] { return square + 1; }));
  const Value last = named(graph, "loop", [&] {
    return graph.emit(Loop{body, 1, {start.type()}}, {trips, scalar(graph, DType::boolean, 1), start});
  });
  const Value doubled = named(graph, "double", [&] { return last * 2; });
  graph.add_output("y", named(graph, "negate", [&] { return -doubled; }));
  return graph;
}

struct Watching : testing::TestWithParam<std::string> {
  void SetUp() override {
    options = GetParam() == "fake" ? gpu.options()
                                   : BuildOptions{.device = GetParam(), .tuning_seconds = 0, .use_cache = false};
    if (!is_available(options.device)) GTEST_SKIP() << "there is no GPU";
  }
  void listen(Context& context) {
    context.set_debug_listener([&](const DebugTensor& tensor) {
      seen.push_back(tensor.name + (tensor.is_exposed ? " exposed" : ""));
      values.push_back(tensor.read());
    });
  }

  FakeGpu gpu;
  BuildOptions options;
  std::vector<std::string> seen;
  std::vector<Tensor> values;
  std::vector<Tensor> inputs = random_inputs(network(), {{"n", 2}});
};
INSTANTIATE_TEST_SUITE_P(Devices, Watching, testing::Values("cpu", "fake", "cuda"),
                         [](const auto& info) { return info.param; });

TEST_P(Watching, EveryTensorComesInTheModelsFormAndTheOutputsKeepTheirBits) {
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    options.precision = precision;
    Context context = Engine::build(network(), options).create_context();
    const std::vector<Tensor> unwatched = context.run(inputs);
    seen.clear();
    values.clear();
    context.watch({"*_out"});
    listen(context);
    EXPECT_THAT(context.run(inputs), AreCloseTo(unwatched, 0));
    EXPECT_THAT(seen, ElementsAre("conv1_out exposed", "scale1_out exposed", "relu1_out", "conv2_out exposed",
                                  "scale2_out exposed", "relu2_out", "sum_out"));
    EXPECT_THAT(values,
                AreCloseTo(evaluate(network(/*all=*/true), inputs), precision == Precision::fp16 ? 3e-3 : 1e-5));
  }
}

TEST_P(Watching, AMarkAndAListenerAreEnoughAndStatesSwitchThem) {
  options.debug_tensors = {"relu?_out"};
  const Engine engine = Engine::build(network(), options);
  Context context = engine.create_context();
  listen(context);
  context.run(inputs);
  context.set_tensor_debug_state("relu1_out", false);
  context.run(inputs);
  context.set_all_tensors_debug_state(false);
  context.set_unfused_tensors_debug_state(true);
  context.run(inputs);
  EXPECT_THAT(seen, ElementsAre("relu1_out", "relu2_out", "relu2_out", "relu1_out", "relu2_out", "sum_out"));
  EXPECT_THAT(engine.diagnostics(), testing::Each(testing::Field(&Diagnostic::severity, Severity::note)));
}

TEST_P(Watching, SilenceIsExplained) {
  const auto warning_after = [&](std::vector<std::string> marks, const std::function<void(Context&)>& prepare) {
    options.debug_tensors = std::move(marks);
    const Engine engine = Engine::build(network(), options);
    Context context = engine.create_context();
    prepare(context);
    context.run(inputs);
    return engine.diagnostics().back().message;
  };
  EXPECT_THAT(warning_after({"relu1_out"}, [](Context&) {}), HasSubstr("has no listener"));
  EXPECT_THAT(warning_after({}, [&](Context& context) { listen(context); }), HasSubstr("no tensor is marked"));
  const auto switch_off = [&](Context& context) {
    listen(context);
    context.set_all_tensors_debug_state(false);
  };
  EXPECT_THAT(warning_after({"relu1_out"}, switch_off), HasSubstr("every debug state is off"));
}

TEST_P(Watching, AnUnknownNameGetsSuggestions) {
  Context context = Engine::build(network(), options).create_context();
  EXPECT_THAT(fault_of([&] { context.watch({"Relu2"}); }).help, ElementsAre(HasSubstr("did you mean `relu2_out`")));
  options.debug_tensors = {"pool*"};
  EXPECT_EQ(fault_of([&] { Engine::build(network(), options); }).code.name, "unknown-name");
}

TEST_P(Watching, AListenersExceptionReachesTheCallerAndTheContextGoesOn) {
  Context context = Engine::build(network(), options).create_context();
  context.watch({"relu1_out"});
  context.set_debug_listener([](const DebugTensor&) { throw std::logic_error("mine"); });
  EXPECT_THROW(context.run(inputs), std::logic_error);
  context.set_debug_listener(nullptr);
  EXPECT_THAT(context.run(inputs), AreCloseTo(evaluate(network(), inputs)));
}

TEST_P(Watching, ALoopGivesEachTripsValuesAndSaysSoIfThereAreNone) {
  const Engine engine = Engine::build(loop(), options);
  Context context = engine.create_context();
  context.watch({"square_out", "next_out", "double_out"});
  listen(context);
  context.run({Tensor::filled(DType::i64, {}, 2), Tensor::filled(DType::f32, {1}, 2)});
  EXPECT_THAT(seen,
              ElementsAre("square_out exposed", "next_out", "square_out exposed", "next_out", "double_out exposed"));
  std::vector<double> numbers;
  for (const Tensor& value : values) numbers.push_back(value.get(0).real());
  EXPECT_THAT(numbers, ElementsAre(4, 5, 25, 26, 52));

  context.run({Tensor::filled(DType::i64, {}, 0), Tensor::filled(DType::f32, {1}, 2)});
  EXPECT_THAT(engine.diagnostics().back().message, HasSubstr("did not receive `next_out` and 1 more"));
}

TEST_P(Watching, StatisticsCountWhatIsNotFiniteApart) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {7}});
  graph.add_output("y", named(graph, "negate", [&] { return -x; }));
  Context context = Engine::build(std::move(graph), options).create_context();
  TensorStatistics statistics;
  context.watch({"negate_out"});
  context.set_debug_listener([&](const DebugTensor& tensor) { statistics = tensor.statistics(); });
  context.run({Tensor::from_reals(DType::f32, {7}, {0, -16, -8.5, -8.5, NAN, INFINITY, -INFINITY})});
  EXPECT_EQ(std::tuple(statistics.lowest, statistics.highest, statistics.nans, statistics.infinities),
            std::tuple(0, 16, 1, 2));
  EXPECT_NEAR(statistics.mean, 8.25, 1e-5);
  EXPECT_THAT(statistics.histogram, ElementsAre(1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 1));
}

}  // namespace
}  // namespace cutaway
