// The hand-written kernels, compiled with no GPU at hand.
#include <gmock/gmock.h>

#include <deque>
#include <set>

#include "backends/cuda/backend_on.h"
#include "backends/cuda/cases.h"
#include "backends/cuda/compiling_gpu.h"
#include "backends/cuda/kernels/blueprint.h"
#include "base/thread_pool.h"

namespace cutaway::cuda {
namespace {

using testing::IsSupersetOf;

constexpr Target kTuring{75, 40, 64 << 10};
constexpr Target kOrin{87, 16, 163 << 10};
constexpr Target kHopper{};

struct Listed {
  std::string title;
  Blueprint blueprint;
  size_t rank;
};

// Which template a blueprint takes, and which of its larger branches.
std::string variant(const Blueprint& blueprint) {
  std::string words;
  for (const char* word : {"twice", "kept", "sum", "map", "planes", "pool", "wgmma", "mma ", "depthwise",
                           "depthwise mma", "attention", "split", "sliding", "paired", "by 2x"}) {
    if (blueprint.name.find(word) != std::string::npos) words += word;
  }
  if (!blueprint.weights.empty() && blueprint.weights[0].layout.find("gathered") != std::string::npos)
    words += "gathered";
  if (!blueprint.mapped.empty() && !blueprint.mapped[0].layout.lower_corner.empty()) words += "windows";
  return words;
}

// Compiles those that `is_wanted` picks, and returns their entry points.
std::set<std::string> expect_clean_compiles(const Target& target, const std::function<bool(const Listed&)>& is_wanted) {
  const auto backend = make_backend_on(std::make_shared<CompilingGpu>(target), {}, {});
  std::deque<FusedCase> fused;
  std::vector<Listed> wanted;
  const auto enter = [&](const Case& each, const std::vector<Blueprint>& found) {
    for (size_t rank = 0; rank < found.size(); ++rank) {
      Listed listed{formatted("{} / {} on sm_{}", each.name, found[rank].name, target.architecture), found[rank], rank};
      if (is_wanted(listed)) wanted.push_back(std::move(listed));
    }
  };
  for (const Case& each : all_cases()) {
    const std::vector<Group>& groups = fused.emplace_back(fuse_case(each, *backend)).groups;
    for (const Group& group : groups) enter(each, blueprints(group, target));
    if (groups.size() != 2) continue;
    enter(each, joint_blueprints(groups[0], groups[1], target));
    enter(each, two_kept_products(groups[0], groups[1], target));
  }

  std::vector<std::string> entries(wanted.size());
  ThreadPool::shared().for_each(std::ssize(wanted), [&](int64_t index, int /*thread*/) {
    SCOPED_TRACE(wanted[index].title);
    const KernelSource source = wanted[index].blueprint.source();
    entries[index] = source.entry;
    EXPECT_LE(source.shared_bytes, target.shared_bytes);
    CompiledCode code;
    ASSERT_NO_THROW(code = compile(source.text, target.architecture));
    EXPECT_EQ(code.spilled_bytes, 0);
    EXPECT_EQ(code.stack_bytes, 0);
    EXPECT_THAT(code.log, testing::Not(testing::HasSubstr("Potential Performance Loss")));
  });
  return {entries.begin(), entries.end()};
}

std::set<std::string> compile_each_variant(const Target& target) {
  std::set<std::string> seen;
  return expect_clean_compiles(target,
                               [&](const Listed& listed) { return seen.insert(variant(listed.blueprint)).second; });
}

TEST(CudaTemplates, CompileWithoutSpills) {
  if (!has_compiler()) GTEST_SKIP() << "NVRTC is absent";
  EXPECT_THAT(compile_each_variant(kTuring),
              IsSupersetOf({"mma_product", "depthwise", "product_then_depthwise", "first_layer"}));
  EXPECT_THAT(compile_each_variant(kOrin),
              IsSupersetOf({"mma_product", "depthwise", "product_then_depthwise", "first_layer", "attention"}));
  EXPECT_THAT(
      compile_each_variant(kHopper),
      IsSupersetOf({"mma_product", "depthwise", "product_then_depthwise", "first_layer", "attention", "wgmma_product",
                    "wgmma_sum", "mapped_product", "depthwise_mma", "wgmma_attention", "two_products"}));
}

// The GPU tests and compute-sanitizer see only what the cases bring out.
TEST(CudaTemplates, TheCasesReachEveryWayOfSharingWork) {
  std::vector<std::string> names;
  expect_clean_compiles(kHopper, [&](const Listed& listed) {
    names.push_back(listed.blueprint.name);
    return false;
  });
  for (const char* way : {"^wgmma.*paired", "^wgmma.*split", "^wgmma.*half", "split.*sliding", "by 2x", "^mma.*split",
                          "^attention.*split"})
    EXPECT_THAT(names, testing::Contains(testing::ContainsRegex(way))) << way;
}

TEST(SlowCudaTemplates, EveryTilingOnHopperAndTheFirstElsewhereCompileWithoutSpills) {
  if (!has_compiler()) GTEST_SKIP() << "NVRTC is absent";
  for (const Target& target : {kTuring, kOrin, kHopper}) {
    const auto is_wanted = [&](const Listed& listed) { return target.architecture == 90 || listed.rank == 0; };
    EXPECT_FALSE(expect_clean_compiles(target, is_wanted).empty());
  }
}

}  // namespace
}  // namespace cutaway::cuda
