#include "runtime/memory_planner.h"

#include <algorithm>
#include <numeric>

#include "base/tensor.h"

namespace cutaway {

// The largest go first, each to the lowest gap that it fits. Low addresses are then reused most, and stay in the cache.
ArenaLayout plan_memory(std::span<const Lifetime> buffers) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return buffers[i].bytes; });
  const auto length = [&](size_t i) -> size_t { return round_up(buffers[i].bytes, ArenaLayout::kAlignment); };

  ArenaLayout layout{std::vector<size_t>(buffers.size())};
  std::vector<size_t> placed;  // By rising offset.
  for (const size_t next : order) {
    size_t offset = 0;
    for (const size_t other : placed) {
      if (buffers[other].last < buffers[next].first || buffers[next].last < buffers[other].first) continue;
      if (offset + length(next) <= layout.offsets[other]) break;
      offset = std::max(offset, layout.offsets[other] + length(other));
    }
    layout.offsets[next] = offset;
    layout.bytes = std::max(layout.bytes, offset + length(next));
    placed.insert(std::ranges::upper_bound(placed, offset, {}, [&](size_t i) { return layout.offsets[i]; }), next);
  }
  return layout;
}

}  // namespace cutaway
