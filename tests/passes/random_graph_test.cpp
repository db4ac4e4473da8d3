#include "support/random_graph.h"

#include "networks.h"

namespace cutaway {
namespace {

constexpr uint64_t kSeeds = 200;

TEST(RandomGraphs, KeepTheirAnswersInEveryPrecision) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Graph before = random_graph(seed, 14);
    for (const auto& [precision, tolerance] : {std::pair{Precision::fp32, 1e-4}, {Precision::fp16, 5e-2}}) {
      Graph after = specialise(before, {});
      optimise(after, precision);
      simplify(after);
      EXPECT_THAT(after, ComputesSameAs(before, {}, tolerance)) << "seed " << seed << ", " << to_string(precision);
    }
  }
}

}  // namespace
}  // namespace cutaway
