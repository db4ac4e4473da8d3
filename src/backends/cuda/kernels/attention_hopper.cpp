#include "backends/cuda/kernels/attention_problem.h"
#include "backends/cuda/kernels/shortlist.h"
#include "backends/cuda/kernels/wgmma.h"

namespace cutaway::cuda {
namespace {

constexpr int64_t kStageBytes = 16384 + 16;  // With its barriers.

// How attention_hopper.cuh divides one head.
struct Tiling {
  int64_t warpgroups = 1;  // Of 64 queries each.
  int64_t blocks_per_sm = 1;

  int64_t queries() const { return 64 * warpgroups; }
  int64_t grid(const AttentionProblem& problem, const Target& target) const {
    return std::min(problem.tiles(queries()), blocks_per_sm * target.multiprocessors);
  }
};

// A warpgroup needs about 900 cycles for 64 keys on its own, of which it keeps the schedulers busy for 300.
int64_t estimate_cycles(const Tiling& tiling, const AttentionProblem& problem, const Target& target) {
  const int64_t tiles = divide_up(problem.tiles(tiling.queries()), target.multiprocessors);
  const int64_t waiting = divide_up(tiles, tiling.blocks_per_sm) * 900;
  const int64_t working = tiles * std::max<int64_t>(tiling.warpgroups * 300, 450);
  return 2000 + (problem.key_blocks() + 1) * (std::max(waiting, working) + std::min(waiting, working) / 3);
}

KernelSource source_of(const AttentionProblem& problem, const Tiling& tiling, const Target& target) {
  const int64_t fixed_bytes = tiling.queries() * (2 * 128 + problem.row_bytes()) + 32;
  const int64_t room = (static_cast<int64_t>(target.shared_bytes) + 1024) / tiling.blocks_per_sm - 1024 - fixed_bytes;
  const int64_t grid = tiling.grid(problem, target);
  const int64_t stages =
      std::min(room / kStageBytes, problem.key_blocks() * divide_up(problem.tiles(tiling.queries()), grid));
  const int64_t threads = 128 * tiling.warpgroups + 32;
  const DType dtype = problem.group->operand_types[0].dtype;
  SourceText text = problem.define(4 * tiling.warpgroups, 1);
  if (const int64_t tail = round_up(problem.keys % 64, 16); tail % 64 != 0)
    text.add(print_wgmma(dtype, tail, LeftFactor::shared));
  text.add(print_wgmma(dtype, 64, LeftFactor::shared))
      .add(print_wgmma(dtype, 64, LeftFactor::registers, /*is_right_transposed=*/true))
      .define({{"kThreads", threads}, {"kBlocksPerSm", tiling.blocks_per_sm}, {"kStages", stages}})
      .define({{"kSharedBytes", fixed_bytes + stages * kStageBytes}})
      .include({"hopper.cuh", "attention_hopper.cuh"});
  return {.text = text.text(),
          .entry = "wgmma_attention",
          .grid = {static_cast<uint32_t>(grid), 1, 1},
          .threads = static_cast<uint32_t>(threads),
          .shared_bytes = static_cast<size_t>(fixed_bytes + stages * kStageBytes)};
}

MappedInput mapped(const View& view, int64_t rows) {
  const auto bytes = [&](int axis) { return view.sizes[axis] == 1 ? 128 : 2 * view.strides[axis]; };
  return {view.buffer,
          static_cast<size_t>(2 * view.offset),
          {view.dtype,
           {64, view.sizes[1], view.sizes[2], view.sizes[0]},
           {bytes(1), bytes(2), bytes(0)},
           {64, rows, 1, 1}}};
}

}  // namespace

std::vector<Blueprint> hopper_attentions(const Group& group, const Target& target) {
  const std::optional<AttentionProblem> problem =
      target.architecture == 90 ? as_attention(group, target) : std::nullopt;
  if (!problem || problem->depth != 64 || problem->value_depth != 64) return {};
  const auto broadcasts = [](const View& view) {
    return std::ranges::count(mapped(view, 64).layout.byte_strides, 0) > 0;
  };
  if (std::ranges::any_of(std::span(group.operands).first(3), broadcasts)) return {};

  // A mask takes more registers than are left when four warpgroups share them.
  const bool is_hungry = group.operands.size() > 3;
  std::vector<Estimate<Tiling>> estimates;
  for (const Tiling tiling : {Tiling{1, 2}, {1, 3}, {2, 1}, {2, 2}, {3, 1}, {4, 1}}) {
    if (tiling.queries() >= problem->queries + 64 || (is_hungry && tiling.warpgroups * tiling.blocks_per_sm > 3))
      continue;
    estimates.push_back({tiling, estimate_cycles(tiling, *problem, target)});
  }
  std::vector<Blueprint> found;
  for (const Tiling& tiling : shortlist(std::move(estimates), {4, 4, 60})) {
    found.push_back(
        {formatted("attention wgmma {}, {} at a time", tiling.queries(), tiling.blocks_per_sm),
         [problem = *problem, tiling, target] { return source_of(problem, tiling, target); },
         {},
         {mapped(group.operands[0], tiling.queries()), mapped(group.operands[1], 64), mapped(group.operands[2], 64)}});
  }
  return found;
}

}  // namespace cutaway::cuda
