#include "runtime/memory_planner.h"

#include <algorithm>
#include <map>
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
  // Those placed so far, by rising offset: all of them, and those alive in each window of layers. Windows overlap by
  // half, so a short life lies within one, and is compared only with the buffers of that.
  constexpr int kStep = 128;
  std::vector<size_t> placed;
  std::map<int, std::vector<size_t>> windows;
  for (const size_t next : order) {
    const auto& [bytes, first, last] = buffers[next];
    if (bytes == 0) break;
    size_t offset = 0;
    for (const size_t other : last / kStep <= first / kStep + 1 ? windows[first / kStep] : placed) {
      if (buffers[other].last < first || last < buffers[other].first) continue;
      if (offset + length(next) <= layout.offsets[other]) break;
      offset = std::max(offset, layout.offsets[other] + length(other));
    }
    layout.offsets[next] = offset;
    layout.bytes = std::max(layout.bytes, offset + length(next));
    const auto add_to = [&](std::vector<size_t>& list) {
      list.insert(std::ranges::upper_bound(list, offset, {}, [&](size_t i) { return layout.offsets[i]; }), next);
    };
    add_to(placed);
    for (int window = first / kStep - 1; window <= last / kStep; ++window) add_to(windows[window]);
  }
  return layout;
}

}  // namespace cutaway
