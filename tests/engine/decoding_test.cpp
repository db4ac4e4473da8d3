// A decoder whose cache grows by one at every step.
#include <set>

#include "backends/cuda/backend_on.h"
#include "engine/devices.h"
#include "engine/fake_backend.h"
#include "evaluate/evaluate.h"
#include "runtime/host_device.h"
#include "support/graphs.h"

namespace cutaway {
namespace {

constexpr int64_t kHeads = 4;
constexpr int64_t kDepth = 32;
constexpr int64_t kWidth = kHeads * kDepth;

// The length reaches the kernels as an extent, a stride, the row of a table, a number, and the length of a scan.
Graph decoder() {
  Graph graph;
  const Size past = Size::symbol("past");
  const Value token = graph.add_input("token", {DType::f32, {1, kWidth}});
  const Value mask = graph.add_input("mask", {DType::f32, {past}});
  const auto weights = [&](const Ints& shape) {
    return constant(graph, random_tensor(DType::f32, shape, graph.id_limit(), -0.2, 0.2));
  };
  const auto projected = [&](Value x) { return matmul(x, weights({kWidth, kWidth})); };
  const Value x = projected(token) + gather(weights({1100, kWidth}), size_scalar(graph, DType::i64, past), 0);

  Values operands{reshape(projected(x), {1, 1, kHeads, kDepth})};
  for (const std::string name : {"keys", "values"}) {
    const Value cache = graph.add_input(name, {DType::f32, {1, kHeads, past, kDepth}});
    const Value longer = concat({cache, reshape(projected(x), {1, kHeads, 1, kDepth})}, 2);
    graph.add_output("longer_" + name, longer);
    operands.push_back(transpose(longer, {0, 2, 1, 3}));
  }
  const Value whole_mask = concat({mask, weights({1})}, 0);
  operands.push_back(graph.emit(Scan{Reduction::sum, 0}, {whole_mask}) / size_scalar(graph, DType::f32, past + 1));
  graph.add_output("y", projected(reshape(graph.emit(Attention{.scale = 0.5}, operands), {1, kWidth})) + x);
  return graph;
}

std::vector<Tensor> inputs_for(const Graph& graph, int64_t past) {
  Bindings bindings;
  bindings.set("past", past);
  return random_inputs(graph, bindings, past);
}

// Each distinct text is compiled once. Returns the steps that brought a new one.
Ints steps_that_compile(const BuildOptions& options, int64_t steps, std::optional<double> tolerance) {
  const Graph graph = decoder();
  Context context = Engine::build(decoder(), options).create_context();
  std::set<std::string> texts;
  Ints compiling;
  for (int64_t past = 0; past < steps; ++past) {
    const std::vector<Tensor> inputs = inputs_for(graph, past);
    const std::vector<Tensor> outputs = context.run(inputs);
    if (tolerance) {
      EXPECT_THAT(outputs, AreCloseTo(evaluate(graph, inputs), *tolerance)) << "after " << past;
    }
    const size_t known = texts.size();
    for (const LayerInfo& layer : context.describe().layers) {
      EXPECT_FALSE(layer.runs_on_host) << layer.title;
      texts.insert(layer.source);
    }
    if (texts.size() > known) compiling.push_back(past);
  }
  return compiling;
}

TEST(Decoding, BuildsALayerOnlyIfItChangesAndOnlyOnceIfItRepeats) {
  const auto make = [] {
    Graph graph;
    for (const std::string name : {"a", "b"}) {
      graph.add_output("negated_" + name, -graph.add_input(name, {DType::f32, {Size::symbol("past"), 4}}));
      graph.add_output("scaled_" + name,
                       graph.add_input("other_" + name, graph.inputs().back().type()) * random_constant(graph, {4}));
      graph.add_output("fixed_" + name,
                       matmul(graph.add_input("token_" + name, {DType::f32, {1, 4}}), random_constant(graph, {4, 4})));
    }
    return graph;
  };
  FakeGpu gpu;
  const Graph graph = make();
  Context context = Engine::build(make(), gpu.options()).create_context();
  gpu.builds = 0;
  const std::vector<Tensor> inputs = inputs_for(graph, 6);
  EXPECT_THAT(context.run(inputs), AreCloseTo(evaluate(graph, inputs)));
  EXPECT_EQ(context.describe().layers.size(), 6);
  EXPECT_EQ(gpu.builds, 3);  // One negation, and both scalings, whose constants differ.
}

// Takes kernels, and neither compiles nor runs them.
class IdleGpu final : public cuda::Gpu {
 public:
  std::shared_ptr<const cuda::Function> load(const cuda::KernelSource& /*source*/) override {
    struct Idle : cuda::Function {
      void launch(const Launch& /*launch*/, std::span<void* const> /*extra*/) const override {}
    };
    return std::make_shared<Idle>();
  }

  int index() const override { return 0; }
  const cuda::Target& target() const override { return target_; }
  cuda::TensorMap tensor_map(const cuda::TensorMapLayout& /*layout*/, void* /*address*/) const override { return {}; }
  std::string name() const override { return "cuda:0"; }
  std::string description() const override { return "an idle GPU"; }
  bool is_host() const override { return false; }
  Memory allocate(size_t bytes) override { return host_->allocate(bytes); }
  size_t peak_bytes() const override { return host_->peak_bytes(); }
  std::unique_ptr<Stream> create_stream() override { return host_->create_stream(); }

 private:
  cuda::Target target_;
  std::unique_ptr<Device> host_ = make_host_device("", "");
};

TEST(Decoding, CompilesForAGpuOnlyAFewTimesEachTimeTheLengthDoubles) {
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    BuildOptions options{.device = "reference", .precision = precision, .tuning_seconds = 0, .use_cache = false};
    options.wrap_backend = [](std::unique_ptr<Backend> /*own*/) {
      return cuda::make_backend_on(std::make_shared<IdleGpu>(), {}, {});
    };
    const Ints steps = steps_that_compile(options, 300, std::nullopt);
    EXPECT_LE(std::ranges::count_if(steps, [](int64_t past) { return past >= 20; }), 12) << joined(steps, " ");
  }
}

class DecodingOn : public testing::TestWithParam<std::string> {};

TEST_P(DecodingOn, GivesTheEvaluatorsAnswersAndSeldomCompiles) {
  if (!is_available(GetParam())) GTEST_SKIP() << "this machine has no such device";
  for (const auto& [precision, tolerance] : {std::pair{Precision::fp32, 1e-5}, {Precision::fp16, 5e-3}}) {
    const BuildOptions options{.device = GetParam(), .precision = precision, .tuning_seconds = 0, .use_cache = false};
    const Ints steps = steps_that_compile(options, 150, tolerance);
    if (GetParam() == "cpu") continue;  // It interprets its kernels.
    EXPECT_LE(std::ranges::count_if(steps, [](int64_t past) { return past >= 20; }), 15) << joined(steps, " ");
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, DecodingOn, testing::Values("cpu", "cuda"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace cutaway
