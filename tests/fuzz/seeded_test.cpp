// A short, repeatable pass over the harnesses, in the ordinary build. `./dev fuzz` goes much further.
#include <gmock/gmock.h>

#include "base/files.h"
#include "base/hash.h"
#include "fuzz/harnesses.h"

namespace cutaway::fuzz {
namespace {

class Fuzz : public testing::TestWithParam<Harness> {};

TEST_P(Fuzz, SpoiltInputIsTakenOrRefusedAndIsNeverOurFault) {
  const Harness& harness = GetParam();
  const std::vector<std::string> seeds = harness.seeds();
  const int rounds = harness.name.ends_with("model") ? 3000 : 300;
  int accepted = 0;
  for (int round = 0; round < rounds; ++round) {
    Chance chance(round);
    std::string input = seeds[round % seeds.size()];
    for (int changes = 1 + chance.below(2); changes > 0; --changes) input = harness.mutated(input, chance);
    const Verdict verdict = try_input(harness, input);
    accepted += verdict.is_accepted ? 1 : 0;
    if (verdict.finding.empty()) continue;
    const std::string path = testing::TempDir() + "cutaway-finding-" + digest(input);
    write_file(path, {input});
    ADD_FAILURE() << verdict.finding << "\n  on " << path;
  }
  // Otherwise the changes are too coarse to reach far, or too fine to matter.
  EXPECT_GT(accepted, rounds / 20);
  EXPECT_LT(accepted, rounds);
}

TEST(FuzzSeeds, EachVendorModelBuildsAndRunsAsItIs) {
  const Harness& harness = *std::ranges::find(harnesses(), "vendor_model", &Harness::name);
  const std::vector<std::string> seeds = harness.seeds();
  ASSERT_FALSE(seeds.empty());
  for (size_t i = 0; i < seeds.size(); ++i) EXPECT_NO_THROW(harness.read(seeds[i])) << "graph " << i;
}

INSTANTIATE_TEST_SUITE_P(Readers, Fuzz, testing::ValuesIn(harnesses()),
                         [](const auto& each) { return std::string(each.param.name); });

}  // namespace
}  // namespace cutaway::fuzz
