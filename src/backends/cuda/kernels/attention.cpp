#include "backends/cuda/kernels/attention_problem.h"
#include "backends/cuda/kernels/shortlist.h"

namespace cutaway::cuda {
namespace {

// How attention.cuh divides one head.
struct Tiling {
  int64_t query_warps = 4;
  int64_t slabs = 1;   // Of 16 queries, for each warp.
  int64_t shares = 1;  // The warps that take the same queries.
  int64_t stages = 2;

  int64_t queries() const { return query_warps * slabs * 16; }
  int64_t warps() const { return query_warps * shares; }
  int64_t shared_bytes(const AttentionProblem& problem) const {
    return (queries() + stages * 128) * problem.row_bytes();
  }
};

// A warp needs about 1,300 cycles for 16 queries by 64 keys on its own, and a block 350 to copy those keys.
int64_t estimate_cycles(const Tiling& tiling, const AttentionProblem& problem, const Target& target) {
  const int64_t rounds = divide_up(problem.tiles(tiling.queries()), target.multiprocessors);
  const int64_t arithmetic =
      divide_up(rounds * tiling.warps(), 4) * (tiling.slabs == 1 ? 650 : 1100) + 650 * tiling.slabs;
  const int64_t copying = rounds * 175 + 350 / tiling.warps();
  return 2000 + problem.key_blocks() * (arithmetic / tiling.shares + copying) + (tiling.shares > 1 ? 400 : 0);
}

std::vector<Tiling> tilings(const AttentionProblem& problem, const Target& target) {
  const auto room = static_cast<int64_t>(target.shared_bytes);
  const int64_t key_blocks = problem.key_blocks();
  std::vector<Estimate<Tiling>> estimates;
  const auto consider = [&](const Tiling& tiling) {
    if (tiling.queries() - 16 * tiling.slabs >= problem.queries || tiling.shared_bytes(problem) > room) return;
    estimates.push_back(
        {tiling, estimate_cycles(tiling, problem, target), static_cast<int>(tiling.shares > 1 ? 0 : tiling.slabs)});
  };
  for (const int64_t slabs : {1, 2}) {
    if (slabs == 2 && problem.depth + problem.value_depth > 128) break;
    for (int64_t warps = 1; warps <= 8; ++warps) {
      Tiling tiling{warps, slabs, 1, std::min<int64_t>(key_blocks, 4)};
      // With one block on a multiprocessor, latency rules, and more keys are asked for at once.
      if (problem.tiles(tiling.queries()) > target.multiprocessors || tiling.shared_bytes(problem) > room / 2) {
        tiling.stages = std::min<int64_t>(key_blocks, 2);
      }
      consider(tiling);
    }
  }
  for (int64_t warps = 1; key_blocks > 1 && warps <= 3 && warps * key_blocks <= 8; ++warps)
    consider({warps, 1, key_blocks, key_blocks});
  return shortlist(std::move(estimates), {6, 3, 50});
}

KernelSource source_of(const AttentionProblem& problem, const Tiling& tiling) {
  SourceText text = problem.define(tiling.query_warps, tiling.slabs);
  text.define({{"kThreads", 32 * tiling.warps()}, {"kShares", tiling.shares}, {"kStages", tiling.stages}})
      .define({{"kSharedBytes", tiling.shared_bytes(problem)}})
      .include({"attention.cuh"});
  return {.text = text.text(),
          .entry = "attention",
          .grid = {static_cast<uint32_t>(problem.tiles(tiling.queries())), 1, 1},
          .threads = static_cast<uint32_t>(32 * tiling.warps()),
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes(problem))};
}

}  // namespace

std::vector<Blueprint> warp_attentions(const Group& group, const Target& target) {
  const std::optional<AttentionProblem> problem = as_attention(group, target);
  if (!problem) return {};
  std::vector<Blueprint> found;
  for (const Tiling& tiling : tilings(*problem, target)) {
    std::string name = formatted("attention {} warps of {}", tiling.query_warps, 16 * tiling.slabs);
    if (tiling.shares > 1) name += " split";
    found.push_back({name, [problem = *problem, tiling] { return source_of(problem, tiling); }});
  }
  return found;
}

}  // namespace cutaway::cuda
