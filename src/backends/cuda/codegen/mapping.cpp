#include "backends/cuda/codegen/mapping.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/tensor.h"

namespace cutaway::cuda {
namespace {

using Kind = Instruction::Kind;

constexpr int64_t kWarp = 32;
constexpr int64_t kMostThreads = 1024;
constexpr int64_t kMostHeld = 64;          // Points whose values a thread keeps in registers.
constexpr int64_t kMostStatements = 3000;  // Points times instructions. It bounds the time to compile.
constexpr int64_t kStaticSharedBytes = 48 << 10;

int64_t power_of_two_up(int64_t value) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value))); }

// Where a kernel's memory traffic is contiguous.
struct Traffic {
  Ints loaded;  // Bytes, by the axis along which they are.
  Ints stored;
  int64_t lanes = 1;          // Elements in 16 bytes, for the narrowest of the large accesses.
  int64_t fewest_lanes = 16;  // The same for the widest of all. With more, a warp's accesses to it leave gaps.
};

Traffic measure_traffic(const Kernel& kernel) {
  const int rank = static_cast<int>(kernel.extents.size());
  Traffic traffic{Ints(rank), Ints(rank)};
  std::vector<std::pair<int64_t, int64_t>> accesses;  // Elements, and bytes for each.
  for (const Instruction& in : kernel.body) {
    if (in.kind != Kind::load && in.kind != Kind::store) continue;
    int64_t elements = 1;
    int contiguous = -1;
    for (int axis = 0; axis < rank; ++axis) {
      if (in.index.depends_on(axis)) elements *= kernel.extents[axis];
      if (in.index.stride_along(axis, 2) == 1) contiguous = axis;
    }
    const auto size = static_cast<int64_t>(byte_size(in.dtype));
    if (contiguous >= 0) (in.kind == Kind::load ? traffic.loaded : traffic.stored)[contiguous] += elements * size;
    if (contiguous == rank - 1) traffic.fewest_lanes = std::min(traffic.fewest_lanes, std::max<int64_t>(16 / size, 4));
    accesses.emplace_back(elements, size);
  }
  const int64_t most = std::ranges::max(accesses).first;
  for (const auto& [elements, size] : accesses) {
    if (elements * 2 > most) traffic.lanes = std::max(traffic.lanes, 16 / size);
  }
  return traffic;
}

// The last of the axes with the most bytes.
int busiest(const Ints& bytes) {
  return static_cast<int>(bytes.rend() - std::max_element(bytes.rbegin(), bytes.rend())) - 1;
}

// Whether values over the domain must outlast a reduction. If not, a thread holds nothing but its loads.
bool revisits_domain(const Kernel& kernel) {
  const std::vector<bool> over_domain = varies_over_domain(kernel);
  const auto first = std::ranges::find(kernel.body, Kind::reduce, &Instruction::kind) - kernel.body.begin();
  return std::find(over_domain.begin() + first, over_domain.end(), true) != over_domain.end();
}

class MappingChooser {
 public:
  MappingChooser(const Kernel& kernel, const Target& target)
      : kernel_(kernel),
        traffic_(measure_traffic(kernel)),
        multiprocessors_(target.multiprocessors),
        most_points_(std::clamp<int64_t>(kMostStatements / std::ssize(kernel.body), 16, 128)) {}

  std::vector<Mapping> choose() && {
    if (kernel_.parallel_axes == std::ssize(kernel_.extents)) {
      add_pointwise();
    } else {
      Ints bytes = traffic_.loaded;
      std::ranges::transform(bytes, traffic_.stored, bytes.begin(), std::plus());
      const int axis = busiest(bytes);
      if (axis < kernel_.parallel_axes) {
        add_columns(axis);
      } else {
        add_rows(axis);
        if (is_short_run(axis)) add_across_runs(axis);
      }
    }
    return std::move(mappings_);
  }

 private:
  int64_t wave() const { return multiprocessors_ * kMostThreads; }  // Threads that keep the memory system busy.

  void add(Mapping mapping) {
    mapping.is_one_wave = parallel_tiles(kernel_, mapping) / mapping.repeats * mapping.partners <= wave() / 2;
    if (std::ranges::count(mappings_, mapping) == 0) mappings_.push_back(mapping);
  }

  // A vector along `axis`. A short axis is taken whole, and the vector goes on along the one before it.
  Mapping tiled(int axis, int64_t lanes) const {
    Mapping mapping{Ints(kernel_.extents.size(), 1), Ints(kernel_.parallel_axes, 1)};
    const int64_t extent = kernel_.extents[axis];
    mapping.tile[axis] = extent <= 4 && lanes > 1 ? extent : std::gcd(extent, lanes);
    if (mapping.tile[axis] == extent && axis > 0 && axis != kernel_.parallel_axes) {
      mapping.tile[axis - 1] = std::gcd(kernel_.extents[axis - 1], lanes / std::gcd(extent, lanes));
    }
    return mapping;
  }

  // Small blocks until every multiprocessor has a few.
  int64_t block_for(int64_t threads) const {
    return std::clamp<int64_t>(power_of_two_up(divide_up(threads, 4 * multiprocessors_)), 2 * kWarp, 256);
  }

  void add_pointwise() {
    const int stored = busiest(traffic_.stored);
    const int loaded = busiest(traffic_.loaded);
    const bool transposes = loaded != stored && traffic_.loaded[loaded] * 4 >= traffic_.stored[stored];
    if (transposes) {
      const bool is_large = product(kernel_.extents) >= wave() * 16;
      for (const int64_t lanes : is_large ? Ints{8, 4} : Ints{4, 8}) add_transposing(loaded, stored, lanes);
    }
    const auto add_flat = [&](int64_t lanes, int64_t repeats) {
      Mapping mapping = tiled(stored, lanes);
      mapping.repeats = std::clamp<int64_t>(most_points_ / product(mapping.tile), 1, repeats);
      // Tiles one above the other share whatever depends on the column alone, such as a scale for each channel.
      // Rows that are shorter than a few sectors count as one.
      int above = stored - 1;
      while (above >= 0 && product(std::span(kernel_.extents).subspan(above + 1)) < kWarp) --above;
      if (above >= 0 && mapping.tile[above] == 1 && kernel_.extents[above] % mapping.repeats == 0) {
        mapping.tile[above] = std::exchange(mapping.repeats, 1);
      }
      mapping.threads = block_for(parallel_tiles(kernel_, mapping) / mapping.repeats);
      add(mapping);
    };
    const Mapping widest = tiled(stored, traffic_.lanes);
    if (transposes) {
      // What a transposition mixes may lie close enough together for the cache to sort it out.
      add_flat(traffic_.lanes, product(widest.tile) < traffic_.lanes ? 4 : 1);
    } else if (parallel_tiles(kernel_, widest) >= wave()) {
      const int64_t repeats = product(widest.tile) < traffic_.lanes ? 4 : 2;
      for (const int64_t each : {repeats, repeats / 2, repeats * 2}) add_flat(traffic_.lanes, each);
      if (traffic_.fewest_lanes < traffic_.lanes) add_flat(traffic_.fewest_lanes, 4);
    } else {
      add_flat(traffic_.lanes, 1);
      if (parallel_tiles(kernel_, widest) >= 4 * kWarp) add_flat(traffic_.lanes / 2, 1);
    }
  }

  // Each thread turns a tile in its registers, and a warp covers whole sectors on both sides.
  void add_transposing(int loaded, int stored, int64_t lanes) {
    Mapping mapping{Ints(kernel_.extents.size(), 1), Ints(kernel_.parallel_axes, 1)};
    for (const int axis : {stored, loaded}) {
      const int64_t extent = kernel_.extents[axis];
      const int64_t wanted =
          std::min({traffic_.lanes, axis == stored ? 8 : lanes, most_points_ / product(mapping.tile)});
      mapping.tile[axis] = extent <= 4 ? extent : std::gcd(extent, power_of_two_up(wanted + 1) / 2);
    }
    const auto tiles = [&](int axis) { return power_of_two_up(kernel_.extents[axis] / mapping.tile[axis]); };
    mapping.patch[stored] = std::min<int64_t>(tiles(stored), mapping.tile[stored] < 4 ? 8 : 4);
    mapping.patch[loaded] = std::min(tiles(loaded), (mapping.tile[loaded] < 4 ? 4 : 1) * kWarp / mapping.patch[stored]);
    mapping.threads = block_for(parallel_tiles(kernel_, mapping));
    add(mapping);
  }

  void set_unroll(Mapping& mapping) const {
    const int64_t trips = divide_up(domain_tiles(kernel_, mapping), mapping.partners);
    const int64_t points = product(mapping.tile) * mapping.repeats;
    const int64_t held = revisits_domain(kernel_) ? kMostHeld : 2 * kMostHeld;
    const int64_t limit = std::min(most_points_, mapping.threads > kMostThreads / 2 ? held / 2 : held);
    mapping.unroll = trips * points <= limit && trips <= 32 ? trips : std::clamp<int64_t>(limit / 2 / points, 1, 8);
  }

  // The domain is contiguous, as in a norm over the last axis.
  void add_rows(int axis) {
    if (product(kernel_.extents) < wave() * traffic_.lanes / 4) {
      for (const int64_t trips : {4, 1, 2}) add_rows(tiled(axis, traffic_.lanes), trips, 1);
      return;
    }
    for (const int64_t trips : {4, 2}) add_rows(tiled(axis, traffic_.lanes), trips, 1);
    if (traffic_.fewest_lanes < traffic_.lanes) {
      // A scale and a bias in f32 take more of the L1 cache's time than the halves do, unless rows share them.
      add_rows(tiled(axis, traffic_.lanes), 2, 2);
      for (const int64_t repeats : {2, 1}) add_rows(tiled(axis, traffic_.fewest_lanes), 8, repeats);
    }
  }

  void add_rows(Mapping mapping, int64_t trips, int64_t repeats) {
    const int64_t tiles = domain_tiles(kernel_, mapping);
    const int64_t wanted = divide_up(tiles, trips);
    mapping.repeats = repeats;
    mapping.partners = wanted <= kWarp ? power_of_two_up(wanted) : std::min(round_up(wanted, kWarp), kMostThreads);
    const int64_t block = block_for(parallel_tiles(kernel_, mapping) / repeats * mapping.partners);
    mapping.threads = mapping.partners * std::max<int64_t>(block / mapping.partners, 1);
    set_unroll(mapping);
    if (repeats == 1 || mapping.partners * mapping.unroll >= tiles) add(mapping);
  }

  // Whether the domain is contiguous for less than a cache line, as with the channels of one group in a group norm.
  bool is_short_run(int axis) const {
    return axis > kernel_.parallel_axes && kernel_.extents[axis] <= 2 * traffic_.lanes && kernel_.extents[axis] <= 16;
  }

  // A thread takes whole runs, and its neighbours take the runs that follow in memory, which are of other rows.
  void add_across_runs(int axis) {
    Mapping mapping{Ints(kernel_.extents.size(), 1), Ints(kernel_.parallel_axes, 1)};
    const int64_t run = mapping.tile[axis] = kernel_.extents[axis];
    const int last = kernel_.parallel_axes - 1;
    if (traffic_.lanes % run == 0) mapping.tile[last] = std::gcd(kernel_.extents[last], traffic_.lanes / run);
    add_partners_apart(mapping);
  }

  // The domain is strided, as in a pool over a channels-last image.
  void add_columns(int axis) {
    Mapping mapping = tiled(axis, traffic_.lanes);
    const int64_t columns = parallel_tiles(kernel_, mapping);
    const int64_t tiles = domain_tiles(kernel_, mapping);
    const auto add_alone = [&](Mapping alone) {
      alone.threads = block_for(parallel_tiles(kernel_, alone));
      set_unroll(alone);
      add(alone);
    };
    if (tiles <= 16 || columns >= wave()) {
      add_alone(mapping);
      return add_alone(tiled(axis, std::max<int64_t>(traffic_.lanes / 2, 1)));
    }
    add_partners_apart(mapping);
    if (mappings_.empty()) add_alone(mapping);
  }

  void add_partners_apart(Mapping mapping) {
    const int64_t columns = parallel_tiles(kernel_, mapping);
    const int64_t tiles = domain_tiles(kernel_, mapping);
    mapping.partners_apart = true;
    // Combining a tile across partners costs as much as several loads, so each gets about eight tiles or more.
    const int64_t enough = std::min(power_of_two_up(divide_up(wave() / 5, columns)), power_of_two_up(tiles) / 8);
    // More of them pay only where that lets them keep the domain in registers.
    const Ints counts = revisits_domain(kernel_) ? Ints{enough, enough * 4, enough * 2, enough * 8}
                                                 : Ints{enough, enough / 2, enough * 2};
    for (const int64_t partners : counts) {
      if (partners * columns > wave()) continue;
      // A team's tiles are neighbours: 128 bytes if there are blocks enough, and at least one sector.
      const int64_t teams = std::clamp<int64_t>(power_of_two_up(divide_up(columns, multiprocessors_)), 2, 8);
      mapping.partners = std::clamp<int64_t>(partners, 2, kMostThreads / teams);
      mapping.threads = std::max(teams * mapping.partners, 2 * kWarp);
      set_unroll(mapping);
      if (shared_bytes(mapping) <= kStaticSharedBytes) add(mapping);
    }
  }

  int64_t shared_bytes(const Mapping& mapping) const {
    const int64_t shares = mapping.threads / kWarp * std::min(mapping.teams(), kWarp) * product(mapping.tile);
    return shares * 8 * std::ranges::count(kernel_.body, Kind::reduce, &Instruction::kind);
  }

  const Kernel& kernel_;
  Traffic traffic_;
  int64_t multiprocessors_;
  int64_t most_points_;
  std::vector<Mapping> mappings_;
};

}  // namespace

int64_t parallel_tiles(const Kernel& kernel, const Mapping& mapping) {
  int64_t tiles = 1;
  for (int axis = 0; axis < kernel.parallel_axes; ++axis) {
    tiles *= round_up(kernel.extents[axis] / mapping.tile[axis], mapping.patch[axis]);
  }
  return tiles;
}

int64_t domain_tiles(const Kernel& kernel, const Mapping& mapping) {
  return product(std::span(kernel.extents).subspan(kernel.parallel_axes)) /
         product(std::span(mapping.tile).subspan(kernel.parallel_axes));
}

std::vector<Mapping> choose_mappings(const Kernel& kernel, const Target& target) {
  return MappingChooser(kernel, target).choose();
}

Mapping mapping_for_similar_sizes(const Kernel& kernel, const Target& target) {
  const int64_t lanes = measure_traffic(kernel).lanes;
  Kernel rounded = kernel;
  for (int64_t& extent : rounded.extents) {
    if (extent > 4) extent = power_of_two_up(extent) - (extent % lanes == 0 ? 0 : 1);
  }
  Mapping mapping = choose_mappings(rounded, target).front();
  for (size_t axis = 0; axis < mapping.tile.size(); ++axis) {
    mapping.tile[axis] = std::gcd(mapping.tile[axis], kernel.extents[axis]);
  }
  return mapping;
}

std::string to_string(const Mapping& mapping) {
  const std::string points =
      formatted("{}{}", product(mapping.tile), mapping.repeats > 1 ? formatted("x{}", mapping.repeats) : "");
  if (mapping.partners == 1) return formatted("{} {}", product(mapping.patch) > 1 ? "tiles" : "flat", points);
  return formatted("{} {} by {}", mapping.partners_apart ? "columns" : "rows", points, mapping.partners);
}

}  // namespace cutaway::cuda
