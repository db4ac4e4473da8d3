#include <fstream>
#include <random>

#include "engine/disk_cache.h"
#include "engine/fake_backend.h"
#include "engine/joins.h"
#include "evaluate/evaluate.h"
#include "support/graphs.h"
#include "support/scratch.h"

namespace cutaway {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

// Products of one signature, one after another.
Graph products(int count) {
  Graph graph;
  Value x = graph.add_input("x", {DType::f32, {Size::symbol("n"), 8}});
  for (int i = 0; i < count; ++i) {
    begin_node(graph, formatted("product{}", i));
    x = map(Fn::tanh, matmul(x, random_constant(graph, {8, 8})));
  }
  graph.add_output("y", x);
  return graph;
}

std::vector<std::string> choices(const Description& description) {
  std::vector<std::string> texts;
  for (const LayerInfo& layer : description.layers) texts.push_back(layer.tactic + " by " + layer.chosen_by);
  return texts;
}

struct Tuning : testing::Test {
  Tuning() { options.shapes = {{"x", {4, 8}}}; }
  void offer(std::vector<FakeTactic> tactics) {
    gpu.tactics = [tactics](const Group&) { return tactics; };
  }
  // It must compute the right values, whatever was chosen.
  Engine build(int count = 3) {
    const Engine engine = Engine::build(products(count), options);
    const std::vector<Tensor> inputs = engine.random_inputs();
    EXPECT_THAT(engine.run(inputs), AreCloseTo(evaluate(products(count), inputs)));
    return engine;
  }
  void use_cache() {
    setenv("CUTAWAY_CACHE_DIR", (folder / "cache").c_str(), /*replace=*/1);
    options.use_cache = true;
  }

  FakeGpu gpu;
  BuildOptions options = gpu.options();
  Scratch folder;
};

TEST_F(Tuning, TimesEachSignatureOnceAndTakesTheFastest) {
  const Description description = build().describe();
  EXPECT_THAT(choices(description), Each("fast by timing"));
  EXPECT_EQ(gpu.builds, 3 + 3);
  EXPECT_NEAR(description.layers[0].trials[0].microseconds.value(), 2, 0.2) << "the cost of launching is left out";
}

TEST_F(Tuning, RejectsAWrongWinnerAndSaysSo) {
  offer({{"likely", 5}, {"wrong", 1, [](float* output) { output[5] += 1; }}, {"plain", 50}});
  const Engine engine = build();
  EXPECT_THAT(choices(engine.describe()), Each("likely by timing"));
  const Diagnostic warning = engine.diagnostics().at(0);
  EXPECT_EQ(warning.code.name, "tactic-rejected");
  EXPECT_THAT(warning.message, HasSubstr("`wrong`"));
  EXPECT_EQ(warning.node.value().name, "product0");
}

TEST_F(Tuning, ARunnerUpThatIsFasterWithinThePlanWinsIfItIsRight) {
  use_cache();
  offer({{.name = "hot", .microseconds = 10, .cold_microseconds = 5},
         {"wrong", 10.5, [](float* output) { output[5] += 1; }},
         {"steady", 11},
         {"plain", 50}});
  EXPECT_THAT(choices(build().describe()), Each("steady by timing"));
  gpu.builds = 0;
  EXPECT_THAT(choices(build().describe()), Each("steady by timing"));
  EXPECT_EQ(gpu.builds, 3);
}

TEST_F(Tuning, ACandidateThatWouldUseUpTheBudgetRunsOnlyOnce) {
  int launches = 0;
  offer({{"fast", 2}, {"plain", 1e8, [&](float* /*output*/) { ++launches; }}});
  EXPECT_THAT(choices(build().describe()), Each("fast by timing"));
  EXPECT_EQ(launches, 1);
}

TEST_F(Tuning, WithNoTimeTakesTheFirstTacticThatBuilds) {
  options.tuning_seconds = 0;
  offer({{.name = "picky", .refuses = true}, {"likely", 5}, {"fast", 2}});
  EXPECT_THAT(choices(build().describe()), Each("likely by rank"));
}

TEST_F(Tuning, AGroupWithNoTacticRunsOnTheHostAndSaysSo) {
  offer({});
  const Engine engine = build(1);
  EXPECT_TRUE(engine.describe().layers.at(0).runs_on_host);
  EXPECT_EQ(engine.diagnostics().at(0).code.name, "host-step");
}

TEST_F(Tuning, ANewSizeBorrowsANearChoiceAndNeverTunes) {
  Context context = build().create_context();
  const auto choices_at = [&](int64_t rows) {
    context.run({random_tensor(DType::f32, {rows, 8})});
    return choices(context.describe());
  };
  gpu.builds = 0;
  EXPECT_THAT(choices_at(7), Each("fast by nearest size"));
  EXPECT_THAT(choices_at(1000), Each("likely by rank"));
  EXPECT_THAT(choices_at(4), Each("fast by timing"));
  choices_at(7);
  EXPECT_EQ(gpu.builds, 3 + 3);
}

TEST_F(Tuning, ThePlanCacheIsBounded) {
  offer({{.name = "only", .weight_bytes = 1 << 20}});
  const Engine engine = build(1);
  for (int rows = 1; rows < 300; ++rows) engine.run({random_tensor(DType::f32, {rows, 8})});
  EXPECT_LT(engine.peak_memory_bytes(), size_t{100} << 20);
}

TEST_F(Tuning, LosersAreFreedBeforeThePlanIsMade) {
  offer({{.name = "a", .weight_bytes = 1 << 20}, {"b", 2, nullptr, false, 1 << 20}});
  EXPECT_LT(build(3).peak_memory_bytes(), size_t{7} << 19);
}

TEST_F(Tuning, AWarmCacheSavesTheTimingOnTheSameMachineOnly) {
  use_cache();
  build();
  gpu.builds = 0;
  EXPECT_THAT(choices(build().describe()), Each("fast by timing"));
  EXPECT_EQ(gpu.builds, 3);
  gpu.fingerprint = "another";
  build();
  EXPECT_EQ(gpu.builds, 3 + 6);
}

// Each allocation in turn is the one that fails, as when another program takes the GPU's memory for a moment.
TEST_F(Tuning, ALackOfMemoryIsNeitherAFaultOfOursNorRemembered) {
  use_cache();
  for (int spared = 0;; ++spared) {
    std::filesystem::remove_all(folder / "cache");
    std::atomic<int> left = spared;
    gpu.is_full = [&] { return left-- == 0; };
    try {
      EXPECT_THAT(Engine::build(products(1), options).diagnostics(), testing::IsEmpty()) << spared;
    } catch (const Error& error) {
      EXPECT_EQ(error.primary().code.name, "out-of-memory") << spared;
    }
    gpu.is_full = [] { return false; };
    EXPECT_THAT(choices(build(1).describe()), Each("fast by timing")) << spared;
    if (left >= 0) break;
  }
}

TEST_F(Tuning, ADamagedCacheIsMadeAgain) {
  use_cache();
  build();
  for (const auto& entry : std::filesystem::directory_iterator(folder / "cache"))
    std::ofstream(entry.path(), std::ios::app) << "x";
  gpu.builds = 0;
  EXPECT_THAT(choices(build().describe()), Each("fast by timing"));
  EXPECT_EQ(gpu.builds, 6);
}

TEST_F(Tuning, ACacheThatCannotBeWrittenGetsOneWarning) {
  use_cache();
  std::ofstream(folder / "cache") << "a file";
  const Diagnostics diagnostics = build().diagnostics();
  ASSERT_EQ(diagnostics.size(), 1U);
  EXPECT_EQ(diagnostics[0].code.name, "cache-unusable");
}

TEST_F(Tuning, TheCacheIsTrimmedToItsLimit) {
  Journal journal;
  DiskCache cache(folder.path(), journal);
  for (int i = 0; i < 10; ++i) cache.store(std::to_string(i), std::string(968, 'x'));
  cache.trim(3500);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 3);
}

TEST_F(Tuning, AnExceptionFromTheProgressCallbackStopsTheBuild) {
  for (const std::string_view phase : {"optimising", "compiling", "timing", "planning"}) {
    options.progress = [&](const Progress& progress) {
      if (progress.phase == phase && progress.done == progress.total) throw std::runtime_error("stop");
    };
    EXPECT_THROW(build(), std::runtime_error) << phase;
  }
}

TEST_F(Tuning, GroupsAreJoinedOnlyWhereThatIsFasterAndRight) {
  gpu.joint_tactics = {{"joint", 3}};
  const Description joined = build(5).describe();
  EXPECT_THAT(choices(joined), testing::UnorderedElementsAre("joint by timing", "joint by timing", "fast by timing"));
  EXPECT_EQ(joined.layers[0].nodes.size(), 2U);
  gpu.joint_tactics = {{"slow", 5}, {"wrong", 1, [](float* output) { output[0] = 9; }}};
  EXPECT_THAT(choices(build(2).describe()), ElementsAre("fast by timing", "fast by timing"));
}

TEST_F(Tuning, AJoinKeepsATensorThatIsReadAgain) {
  const auto residual = [] {
    Graph graph;
    const Value x = graph.add_input("x", {DType::f32, {4, 8}});
    const auto layer = [&](Value from) { return map(Fn::tanh, matmul(from, random_constant(graph, {8, 8}))); };
    const Value wide = layer(x);
    graph.add_output("y", matmul(layer(wide), transpose(wide, {1, 0})));
    return graph;
  };
  const auto layers_with = [&](std::vector<FakeTactic> joint) {
    gpu.joint_tactics = std::move(joint);
    const Engine engine = Engine::build(residual(), options);
    const std::vector<Tensor> inputs = engine.random_inputs();
    EXPECT_THAT(engine.run(inputs), AreCloseTo(evaluate(residual(), inputs)));
    return engine.describe().layers;
  };
  const auto joined = layers_with({{"joint", 3}});
  ASSERT_EQ(joined.size(), 2U);
  EXPECT_EQ(joined[0].tactic, "joint");
  EXPECT_EQ(joined[0].outputs.size(), 2U);
  EXPECT_EQ(layers_with({{"slow", 5}}).size(), 3U);
}

TEST(Joins, TheBestOnesGainAsMuchAsAnyChoiceDoes) {
  std::mt19937 random(6);
  for (int trial = 0; trial < 200; ++trial) {
    constexpr size_t kGroups = 9;
    std::vector<Join> joins;
    for (size_t first = 0; first + 1 < kGroups; ++first) {
      joins.push_back({first, first + 1 + random() % std::min<size_t>(3, kGroups - first - 1), random() % 9 - 2.0});
    }
    std::ranges::stable_sort(joins, {}, &Join::second);
    const auto total = [](const std::vector<Join>& some) {
      double sum = 0;
      std::array<int, kGroups> uses{};
      for (const Join& join : some) sum += ++uses[join.first] > 1 || ++uses[join.second] > 1 ? -1e9 : join.gain;
      return sum;
    };
    double most = 0;
    for (size_t subset = 0; subset < size_t{1} << joins.size(); ++subset) {
      std::vector<Join> some;
      for (size_t i = 0; i < joins.size(); ++i) {
        if (subset >> i & 1) some.push_back(joins[i]);
      }
      most = std::max(most, total(some));
    }
    ASSERT_EQ(total(best_joins(joins, kGroups)), most);
  }
}

}  // namespace
}  // namespace cutaway
