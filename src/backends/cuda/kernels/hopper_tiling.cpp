#include "backends/cuda/kernels/hopper_tiling.h"

#include <array>

#include "backends/cuda/kernels/shortlist.h"

namespace cutaway::cuda {
namespace {

constexpr int64_t kOverheadRegisters = 44;  // Addresses, counters and the epilogue's own temporaries.
constexpr int64_t kMostStages = 16;

int64_t all_rows(const Product& product, const HopperTiling& tiling) {
  return product.rows() / product.x.outputs * tiling.line_rows(product);
}

int64_t tile_blocks(const Product& product, const HopperTiling& tiling) {
  return depth_blocks(product) / tiling.slides;
}

int64_t jobs(const Product& product, const HopperTiling& tiling) {
  return divide_up(all_rows(product, tiling), tiling.rows() * tiling.pair) *
         divide_up(product.columns(), tiling.columns);
}

// Each quarter of a multiprocessor has 512 registers for each lane, which the warps placed there divide.
bool share_registers(HopperTiling& tiling) {
  const int64_t consumers = tiling.teams * tiling.warpgroups;
  const int64_t needed = tiling.sums() + kOverheadRegisters;
  const auto each = [&](int64_t warps) { return std::min<int64_t>(512 / divide_up(warps, 4) / 8 * 8, 248); };
  tiling.threads = consumers * 128 + 32;
  tiling.consumer_registers = each((consumers * 4 + 1) * tiling.blocks_per_sm);
  // The assembler holds each instruction to the count at entry, before any are handed over.
  if (tiling.columns / 2 + 28 > tiling.consumer_registers) return false;
  if (tiling.consumer_registers < needed + 32 && tiling.blocks_per_sm == 1 && consumers > 1) {
    tiling.threads = (consumers + 1) * 128;
    tiling.producer_registers = consumers == 2 ? 40 : 32;
    const int64_t all = tiling.consumer_registers * (consumers + 1);
    tiling.consumer_registers = (all - tiling.producer_registers) / consumers / 8 * 8;
  }
  return tiling.consumer_registers >= needed + 4;
}

bool share_memory(HopperTiling& tiling, const Product& product, const Target& target) {
  const int64_t cluster = tiling.pair * tiling.split;
  const int64_t column_tiles = divide_up(product.columns(), tiling.columns);
  const int64_t all_jobs = jobs(product, tiling);
  const int64_t room = target.multiprocessors * tiling.blocks_per_sm / cluster;
  if (tiling.split > 1 && all_jobs > room) return false;
  int64_t clusters = std::min(all_jobs, room);

  const int64_t image_bytes = round_up(tiling.rows() + (tiling.slides - 1) * product.x.dilation, 8) * 128;
  const int64_t weight_bytes = tiling.slides * tiling.columns * 128;
  const int64_t inbox = tiling.split > 1 ? round_up(tiling.rows() * tiling.columns / 256, tiling.split) * 1024 : 0;
  // The driver keeps 1 KiB of each block's share.
  const int64_t budget = (static_cast<int64_t>(target.shared_bytes) + 1024) / tiling.blocks_per_sm - 1024 - inbox -
                         (2 * kMostStages + 1) * 8;
  const int64_t all_weights = tile_blocks(product, tiling) * weight_bytes;
  const int64_t whole_rows = clusters / column_tiles * column_tiles;
  tiling.weights_stay = cluster == 1 && all_jobs > clusters && whole_rows > 0 &&
                        all_weights + 3 * image_bytes <= budget &&
                        divide_up(all_jobs, whole_rows) == divide_up(all_jobs, clusters);
  if (tiling.weights_stay) clusters = whole_rows;

  const int64_t fixed = tiling.weights_stay ? all_weights : 0;
  const int64_t stage_bytes = image_bytes + (tiling.weights_stay ? 0 : weight_bytes);
  const int64_t turns = divide_up(all_jobs, clusters) * divide_up(tile_blocks(product, tiling), tiling.split);
  tiling.stages = std::min({(budget - fixed) / stage_bytes, turns, kMostStages});
  tiling.grid = clusters * cluster;
  tiling.shared_bytes = fixed + tiling.stages * stage_bytes + inbox + (2 * tiling.stages + 1) * 8;
  return tiling.stages >= std::min<int64_t>(turns, 3);
}

// What the epilogue costs for each element of the result.
struct EpilogueCost {
  double instructions = 2;
  double bytes = 0;
};

EpilogueCost epilogue_cost(const Group& group) {
  EpilogueCost cost;
  const std::vector<bool> varies_by_row = varies_along(group.kernel, 0);
  for (size_t i = 0; i < group.kernel.body.size(); ++i) {
    const Instruction& step = group.kernel.body[i];
    if (step.kind == Instruction::Kind::store || (step.kind == Instruction::Kind::load && varies_by_row[i])) {
      cost.bytes += static_cast<double>(byte_size(step.dtype));
    }
    if (step.kind != Instruction::Kind::map) continue;
    const bool is_cheap = step.arguments.size() > 1 || step.fn == Fn::relu;
    cost.instructions += is_cheap ? 1.5 : 14;
  }
  return cost;
}

// The tensor cores of a multiprocessor do 2,048 multiply-adds in a cycle. The other rates are fitted to the times of
// 1,169 tilings of 154 layers on an H200. There the first guess is 7% slower than the best, on average.
int64_t estimate_cycles(const HopperTiling& tiling, const Product& product, EpilogueCost cost, const Target& target) {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const int64_t tiles = jobs(product, tiling) * tiling.pair * tiling.split;
  const double rounds = real(divide_up(tiles, target.multiprocessors));
  const double busy_share = real(std::min<int64_t>(tiles, target.multiprocessors)) / target.multiprocessors;
  const double bytes_per_cycle = std::min(128.0, 34 / busy_share);
  const double rows = real(tiling.rows());
  const double columns = real(tiling.columns);

  const double steps = real(tiling.slides * std::min<int64_t>(4, divide_up(product.channels(), 16)));
  const double multiply = rows / 64 * steps * std::max(columns / 2, (64 + columns) / 2.4);
  const double weights = real(tiling.slides) * columns;
  const double fetch = (rows + weights / (tiling.weights_stay ? rounds : real(tiling.pair))) * 128 / bytes_per_cycle;
  const double block = std::max(multiply, fetch) + 0.17 * std::min(multiply, fetch);
  const double main = real(divide_up(tile_blocks(product, tiling), tiling.split)) * block;

  const double per_element = std::max(cost.instructions / (tiling.warpgroups * tiling.teams > 1 ? 90 : 75),
                                      cost.bytes / (0.42 * bytes_per_cycle));
  const double finish = 100 + rows * columns / real(tiling.split) * per_element;
  const bool overlaps = tiling.teams > 1 || (tiling.blocks_per_sm == 2 && rounds > 1);
  const double work = overlaps ? rounds * std::max(main, finish) + std::min(main, finish) : rounds * (main + finish);
  const double exchange = tiling.split > 1 ? 170 + rows * columns / 2 : 0;
  return 2000 + (tiling.blocks_per_sm == 1 ? 50 : 0) + (tiling.pair > 1 ? 850 : 0) +
         static_cast<int64_t>(work + exchange);
}

// Whether half of a multiprocessor would give the same kernel.
bool has_half_twin(const HopperTiling& tiling, const Target& target) {
  return tiling.blocks_per_sm == 1 && tiling.teams * tiling.warpgroups == 1 && tiling.sums() <= 64 &&
         2 * tiling.shared_bytes + 1024 <= static_cast<int64_t>(target.shared_bytes);
}

bool is_sensible(const HopperTiling& tiling, const Product& product, const Target& target) {
  const int64_t tiles = jobs(product, tiling) * tiling.pair;
  if (product.has_bands() && product.band_columns() % tiling.columns != 0) return false;
  if (tiling.columns >= product.columns() + 32 || tiling.rows() >= all_rows(product, tiling) + 64) return false;
  const int64_t rounds = divide_up(tiles, target.multiprocessors * tiling.blocks_per_sm);
  if (tiling.teams > rounds || (tiling.teams > 1 && tiling.split > 1)) return false;
  if (tiling.pair > 1 && (tiling.split > 1 || tiling.columns < 96 || tiles < target.multiprocessors * 2 / 3))
    return false;
  if (tiling.pair > 1 && (all_rows(product, tiling) <= tiling.rows() || depth_blocks(product) < 4)) return false;
  return tiling.split == 1 ||
         (tiling.sums() <= 64 && tile_blocks(product, tiling) >= (tiling.slides > 1 ? 1 : 2) * tiling.split);
}

std::vector<HopperTiling> all_tilings() {
  constexpr std::array<std::array<int64_t, 3>, 9> kShapes{
      {{1, 1, 1}, {1, 2, 1}, {1, 2, 2}, {1, 3, 1}, {2, 1, 1}, {2, 1, 2}, {2, 2, 1}, {3, 1, 1}, {3, 1, 2}}};
  std::vector<HopperTiling> tilings;
  for (const auto& [teams, warpgroups, slabs] : kShapes) {
    for (int64_t columns = 32; columns <= 256; columns += 32) {
      for (const int64_t blocks_per_sm : {1, 2}) {
        for (const int64_t split : {1, 2, 3, 4, 6, 8}) {
          tilings.push_back({teams, warpgroups, slabs, columns, 1, split, blocks_per_sm});
        }
      }
      tilings.push_back({teams, warpgroups, slabs, columns, 2, 1, 1});  // Two pairs on one multiprocessor never won.
    }
  }
  return tilings;
}

int family_of(const HopperTiling& tiling) {
  const int64_t sharing = tiling.split > 1 ? 2 : tiling.pair - 1;
  return static_cast<int>(((tiling.teams * 3 + tiling.blocks_per_sm) * 4 + sharing) * 2 + (tiling.slides > 1 ? 1 : 0));
}

}  // namespace

int64_t HopperTiling::line_rows(const Product& product) const {
  return slides > 1 ? sliding_line_rows(product) : product.x.outputs;
}

int64_t HopperTiling::spare_registers() const {
  return std::min<int64_t>(consumer_registers - sums() - kOverheadRegisters, 64);
}

std::string to_string(const HopperTiling& tiling) {
  std::string name = formatted("wgmma {}x{} by {}x{}", tiling.rows(), tiling.columns, tiling.teams, tiling.warpgroups);
  if (tiling.pair > 1) name += " paired";
  if (tiling.split > 1) name += formatted(" split {}", tiling.split);
  if (tiling.slides > 1) name += " sliding";
  if (tiling.blocks_per_sm > 1) name += " half";
  return name;
}

std::vector<HopperTiling> hopper_tilings(const Product& product, const Target& target) {
  static const std::vector<HopperTiling> tilings = all_tilings();
  const EpilogueCost cost = epilogue_cost(*product.group);
  std::vector<Estimate<HopperTiling>> estimates;
  for (const int64_t slides : can_slide(product) ? Ints{product.x.taps, 1} : Ints{1}) {
    for (HopperTiling tiling : tilings) {
      tiling.slides = slides;
      if (!is_sensible(tiling, product, target) || !share_registers(tiling) || !share_memory(tiling, product, target))
        continue;
      if (has_half_twin(tiling, target)) continue;
      estimates.push_back({tiling, estimate_cycles(tiling, product, cost, target), family_of(tiling)});
    }
  }
  return shortlist(std::move(estimates), {can_slide(product) ? 10U : 8U, 3, 40});
}

}  // namespace cutaway::cuda
