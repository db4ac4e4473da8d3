#include "backends/cuda/codegen/generate.h"

#include <unistd.h>

#include <cmath>
#include <numeric>

#include "backends/cuda/backend_on.h"
#include "backends/cuda/cases.h"
#include "backends/cuda/codegen/host_gpu.h"
#include "backends/cuda/compiling_gpu.h"
#include "backends/cuda/size_arguments.h"
#include "backends/cuda/trial.h"
#include "support/graphs.h"
#include "support/random_graph.h"
#include "support/schedules.h"

namespace cutaway::cuda {
namespace {

// On a GPU this small, tensors that a test can afford take the mappings for large ones.
constexpr Target kTinyGpu{.multiprocessors = 1};

// Calls an epilogue as the hand-written kernels do. The anchor's result is in the last input.
KernelSource epilogue_driver(Group group, int lanes) {
  group.inputs.push_back(group.outputs[0]);
  const int64_t runs = product(group.kernel.extents) / lanes;
  return with_sizes_as_arguments(
      {.text = preamble(buffer_counts(group)) + print_epilogue(group, lanes) +
               formatted(R"(
extern "C" __global__ void drive(const Buffers buffers) {{
  const int first = (blockIdx.x * 32 + threadIdx.x) * {0}, row = first / {1}, column = first % {1};
  if (row >= {2}) return;
  float anchor[{0}];
  for (int lane = 0; lane < {0}; ++lane) anchor[lane] = ((const float*)buffers.at[{3}])[first + lane];
  Epilogue::finish(buffers, row, column, anchor, Epilogue::load(buffers, row, column));
}})",
                         lanes, group.kernel.extents[1], group.kernel.extents[0], group.inputs.size() - 1),
       .entry = "drive",
       .grid = {static_cast<uint32_t>(divide_up(runs, 32)), 1, 1},
       .threads = 32});
}

// Collects every mapping of every kernel, then compares each with the interpreter.
class Generated : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::getenv("CUTAWAY_HOST_CXX") || access(std::getenv("CUTAWAY_HOST_CXX"), X_OK) != 0) {
      GTEST_SKIP() << "there is no C++ compiler";
    }
  }

  Value input(const Ints& sizes, DType dtype = DType::f16) {
    return graph_.add_input(formatted("x{}", graph_.inputs().size()), {dtype, to_shape(sizes)});
  }
  Value given(Tensor tensor) { return constant(graph_, std::move(tensor)); }
  Value weights(const Ints& sizes, DType dtype = DType::f16) { return random_constant(graph_, sizes, dtype); }
  void want(Value value) { graph_.add_output(formatted("y{}", graph_.outputs().size()), value); }

  void collect(Graph graph, const Target& target) {
    const Schedule schedule = fuse(graph, UniformPolicy());
    run_schedule(graph, schedule, random_inputs(graph),
                 [&](const Group& group, const std::vector<Tensor>& inputs, auto& outputs) {
                   interpret_group(group, inputs, outputs);
                   collect(group, inputs, outputs, target);
                   Group varying = group;
                   varying.sizes_vary = true;
                   collect(varying, inputs, outputs, target);
                 });
  }

  void collect(const Group& group, std::vector<Tensor> inputs, const std::vector<Tensor>& outputs,
               const Target& target) {
    const Kernel loops = group.anchor ? plain_kernel(group) : group.kernel;
    std::vector<GeneratedKernel> kernels = generate(loops, buffer_counts(group), target);
    if (group.anchor) kernels.resize(1);
    for (const GeneratedKernel& kernel : kernels) {
      trials_.push_back({kernel.name + "\n" + signature(group), inputs, outputs});
      sources_.push_back(kernel.source());
    }
    if (!group.anchor) return;
    inputs.push_back(evaluate_anchor(group, inputs).converted(DType::f32));
    trials_.push_back({"epilogue\n" + signature(group), inputs, outputs});
    sources_.push_back(epilogue_driver(group, static_cast<int>(std::gcd(group.kernel.extents[1], 8))));
  }

  void check_on_host(const Target& target = {}) {
    if (!graph_.outputs().empty()) collect(std::move(graph_), target);
    const HostGpu gpu(sources_);
    for (size_t id = 0; id < trials_.size(); ++id) {
      std::vector<Tensor> outputs = trials_[id].expected;
      EXPECT_FALSE(gpu.run(id, trials_[id].inputs, outputs));
      EXPECT_THAT(outputs, AreCloseTo(trials_[id].expected)) << trials_[id].description;
    }
  }

  void check_with_nvrtc(int architecture, size_t stride = 1) {
    if (!has_compiler()) GTEST_SKIP() << "there is no NVRTC";
    for (size_t id = 0; id < sources_.size(); id += stride) {
      const CompiledCode code = compile(sources_[id].text, architecture);
      EXPECT_EQ(code.spilled_bytes + code.stack_bytes, 0) << trials_[id].description;
    }
  }

  struct Trial {
    std::string description;
    std::vector<Tensor> inputs;
    std::vector<Tensor> expected;
  };

  Graph graph_;
  std::vector<Trial> trials_;
  std::vector<KernelSource> sources_;
};

using SlowGenerated = Generated;

TEST_F(Generated, RandomGraphs) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    collect(random_graph(seed, 8, seed % 2 == 0 ? DType::f16 : DType::f32), seed % 3 == 0 ? kTinyGpu : Target{});
  }
  check_on_host();
  check_with_nvrtc(90, 10);
}

TEST_F(SlowGenerated, RandomGraphs) {
  for (uint64_t seed = 100; seed < 400; ++seed) {
    collect(random_graph(seed, 12, seed % 2 == 0 ? DType::f16 : DType::f32), seed % 3 == 0 ? kTinyGpu : Target{});
  }
  check_on_host();
  check_with_nvrtc(90, 5);
}

TEST_F(Generated, Norms) {
  const Value sum = input({5, 768}) + input({5, 768});
  want(sum);
  want(graph_.emit(LayerNorm{1, 1e-5}, {sum, weights({768}), weights({768})}));
  want(graph_.emit(Softmax{1}, {input({7, 197}, DType::bf16)}));
  want(graph_.emit(RmsNorm{1, 1e-5}, {input({1, 40004}, DType::f32), weights({40004})}));
  want(graph_.emit(GroupNorm{16, 1e-5}, {input({2, 30, 30, 16}), weights({16}), weights({16})}));
  check_on_host();
  check_with_nvrtc(90);
  check_with_nvrtc(75, 4);
}

TEST_F(Generated, NormsOfManyRows) {
  want(graph_.emit(LayerNorm{1, 1e-5}, {input({101, 96}), weights({96}, DType::f32), weights({96})}));
  want(graph_.emit(GroupNorm{6, 1e-5}, {input({2, 7, 7, 24}), weights({24}), weights({24})}));
  check_on_host(kTinyGpu);
}

TEST_F(Generated, Pools) {
  want(reduce(Reduction::mean, input({3, 7, 7, 48}), {1, 2}));
  want(reduce(Reduction::max, input({1, 3001, 16}), {1}));
  want(reduce(Reduction::mean, input({5, 300}, DType::i8), {1}));
  want(reduce(Reduction::max, input({300, 5}, DType::boolean), {0}));
  want(graph_.emit(Pool{Reduction::max, {3, 3}, {{2, 2}, {1, 1}, {1, 1}, {1, 1}}}, {input({2, 9, 9, 16})}));
  check_on_host();
  check_with_nvrtc(87, 2);
}

TEST_F(Generated, Movement) {
  want(transpose(soft_cast(input({2, 3, 8, 24}, DType::f32), DType::f16), {0, 2, 3, 1}));
  want(transpose(input({3, 136, 56}), {0, 2, 1}));
  want(transpose(input({49, 40}, DType::i64), {1, 0}));
  want(concat({input({9, 16}), input({9, 8}), weights({9, 32})}, 1) * weights({56}));
  want(concat({input({6, 24}), input({6, 16}), input({6, 16}), input({6, 16}), input({6, 16}), input({6, 8})}, 1));
  want(concat({input({2, 3, 4}), input({2, 3, 4}), input({2, 3, 4})}, 1));
  want(input({150, 64}) * cast(weights({64}, DType::f32), DType::f16));
  want(concat({input({9, 3}, DType::u8), input({9, 13}, DType::u8)}, 1));
  want(gather(weights({9, 64}), input({3, 5}, DType::i64), 0) + weights({5, 64}));
  want(input({301, 72}) + weights({72}));
  want(-input({4099}));
  check_on_host(kTinyGpu);
  check_with_nvrtc(90, 2);
}

TEST_F(Generated, EveryFunctionOfFloats) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Value a = given(Tensor::from_reals(dtype, {7}, {-2.5, -0.75, 0, 0.3, 1.5, 9, NAN}));
    const Value b = given(Tensor::from_reals(dtype, {7}, {2, -0.5, 3, 0.3, -4, 2.5, 1}));
    for (int id = 0; id <= static_cast<int>(Fn::less_equal); ++id) {
      const auto fn = static_cast<Fn>(id);
      if (fn < Fn::bit_not || fn > Fn::select) want(arity(fn) == 1 ? map(fn, a) : map(fn, a, b));
    }
  }
  check_on_host();
}

// The results of many functions, joined so that one kernel computes them.
Value joined_results(Value a, Value b, const std::vector<Fn>& functions) {
  Values results;
  for (const Fn fn : functions) results.push_back(arity(fn) == 1 ? map(fn, a) : map(fn, a, b));
  return concat(results, 0);
}

TEST_F(Generated, IntegersWrapAndNeverTrap) {
  for (const DType dtype : {DType::i4, DType::u8, DType::i16, DType::i32, DType::u64, DType::i64}) {
    const Value a =
        given(Tensor::from_ints(dtype, {7}, {lowest(dtype).integer(), highest(dtype).integer(), -7, 7, 5, -1, 3}));
    const Value b = given(Tensor::from_ints(dtype, {7}, {-1, 2, 3, -3, 0, -5, 70}));
    want(joined_results(a, b,
                        {Fn::neg, Fn::abs, Fn::sign, Fn::relu, Fn::add, Fn::sub, Fn::mul, Fn::pow, Fn::div, Fn::mod,
                         Fn::rem, Fn::min, Fn::bit_not, Fn::bit_xor, Fn::shift_left, Fn::shift_right, Fn::sqrt}));
  }
  check_on_host();
  check_with_nvrtc(90);
}

TEST_F(Generated, CastsToEveryType) {
  const Value x =
      given(Tensor::from_reals(DType::f32, {11}, {-300.5, -1.5, -0.01, 0, 0.3, 2.5, 5, 460, 1e6, INFINITY, NAN}));
  for (int id = 0; id <= static_cast<int>(DType::f64); ++id) {
    const Value converted = graph_.emit(Cast{.to = static_cast<DType>(id), .saturate = id % 2 == 0}, {x});
    want(converted);
    want(cast(converted, DType::f64));
  }
  check_on_host();
  check_with_nvrtc(90, 3);
}

TEST_F(Generated, QuickFunctionsAreOffByAtMostOneRounding) {
  Tensor x(DType::f16, {1 << 16});
  std::iota(x.data<uint16_t>(), x.data<uint16_t>() + x.count(), 0);
  for (const Fn fn : {Fn::gelu, Fn::gelu_tanh, Fn::silu, Fn::sigmoid, Fn::tanh, Fn::exp}) want(map(fn, given(x)));
  collect(std::move(graph_), {});
  const HostGpu gpu(sources_);
  const auto rank = [](int bits) { return bits < 0x8000 ? bits : 0x8000 - bits; };
  for (size_t id = 0; id < trials_.size(); ++id) {
    EXPECT_THAT(sources_[id].text, testing::HasSubstr("= fused::quick::"));
    std::vector<Tensor> outputs = trials_[id].expected;
    gpu.run(id, trials_[id].inputs, outputs);
    for (int64_t i = 0; i < x.count(); ++i) {
      if (!std::isfinite(x.get(i).real())) continue;
      ASSERT_NEAR(rank(outputs[0].data<uint16_t>()[i]), rank(trials_[id].expected[0].data<uint16_t>()[i]), 1)
          << "at " << x.get(i).real() << " in " << trials_[id].description;
    }
  }
}

TEST_F(Generated, IndicesAreWideOnlyWhereTheyMustBe) {
  const auto source_for = [](int64_t rows) {
    const Kernel kernel = copy_kernel({0, DType::f16, 0, {rows, 1 << 16}, {1 << 17, 1}}, DType::f32);
    const std::string text = generate(kernel, {1, 1}, {}).front().source().text;
    return text.substr(text.find("__launch_bounds__"));
  };
  EXPECT_THAT(source_for(1 << 13), testing::Not(testing::HasSubstr("long long")));
  EXPECT_THAT(source_for(1 << 15), testing::HasSubstr("const long long"));
}

TEST_F(Generated, AnchorsTakeSizesAsArguments) {
  if (!has_compiler()) GTEST_SKIP() << "there is no NVRTC";
  const auto gpu = std::make_shared<CompilingGpu>(Target{});
  const std::unique_ptr<Backend> backend = make_backend_on(gpu, {}, {});
  WeightStore store(*gpu);
  for (const Case& each : all_cases()) {
    FusedCase fused = fuse_case(each, *backend);
    Group& group = fused.groups.back();
    if (!group.anchor || !group.kernel.body.empty()) continue;
    group.sizes_vary = true;
    const Tactic tactic = backend->tactics(group).front();
    if (group.anchor->is<Attention>() && !tactic.name.starts_with("few queries")) continue;
    tactic.build(store);
    EXPECT_THAT(gpu->latest().sizes, testing::Not(testing::IsEmpty())) << each.name;
    EXPECT_EQ(gpu->compiled().back().spilled_bytes, 0) << each.name;
    if (!group.anchor->is<Attention>() && !group.anchor->is<Scan>() && !group.anchor->is<Scatter>()) continue;

    const Answers answers = reference_answers(*fused.graph);
    std::vector<Tensor> inputs;
    for (const Value value : group.inputs) inputs.push_back(answers.at(value));
    std::vector<Tensor> outputs{answers.at(group.outputs[0])};
    EXPECT_FALSE(HostGpu({gpu->latest()}).run(0, inputs, outputs));
    EXPECT_THAT(outputs[0], IsCloseTo(answers.at(group.outputs[0]))) << each.name;
    sources_.push_back(gpu->latest());
  }
  EXPECT_EQ(std::ranges::count(sources_, "few_queries", &KernelSource::entry), 2);
}

TEST_F(Generated, GatherOutOfRangeRaisesTheFault) {
  want(gather(weights({9, 8}), input({4}, DType::i64), 0));
  want(graph_.emit(GatherElements{0}, {weights({9, 8}), input({4, 8}, DType::i64)}));
  collect(std::move(graph_), {});
  const HostGpu gpu(sources_);
  for (size_t id = 0; id < trials_.size(); ++id) {
    Trial& trial = trials_[id];
    for (const int64_t index : Ints{9, -10, int64_t{1} << 32, INT64_MAX, INT64_MIN}) {
      std::ranges::find(trial.inputs, DType::i64, &Tensor::dtype)->set(2, index);
      EXPECT_TRUE(gpu.run(id, trial.inputs, trial.expected)) << index << " in " << trial.description;
    }
  }
}

TEST_F(Generated, NoNameFromTheModelReachesTheSource) {
  const Value x = graph_.add_input("*/ Marked", {DType::f32, {4, 8}});
  begin_node(graph_, "\n#include \"Marked\"");
  const Value y = x.graph().emit(MatMul{}, {x * x, weights({8, 8}, DType::f32)}) + x;
  graph_.add_alias(y, "Marked; }");
  graph_.add_output("Marked()", y);
  collect(std::move(graph_), {});
  ASSERT_GE(sources_.size(), 3U);
  for (const KernelSource& source : sources_)
    EXPECT_THAT(source.entry + source.text, Not(testing::HasSubstr("Marked")));
}

}  // namespace
}  // namespace cutaway::cuda
