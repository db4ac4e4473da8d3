#include "runtime/plan.h"

#include <algorithm>
#include <utility>

#include "base/diagnostic.h"
#include "runtime/memory_planner.h"

namespace cutaway {
namespace {

// As if no two buffers shared an address.
std::vector<Footprint> separate_footprints(const Plan& plan) {
  uintptr_t next = 0;
  const auto place = [&](size_t bytes) { return std::exchange(next, next + bytes); };
  std::vector<uintptr_t> addresses;
  for (const Buffer& buffer : plan.buffers) addresses.push_back(place(buffer.bytes));
  std::vector<Footprint> footprints;
  for (const Layer& layer : plan.layers)
    footprints.push_back(footprint_of(layer, plan, addresses, place(layer.step->workspace_bytes())));
  return footprints;
}

}  // namespace

Footprint footprint_of(const Layer& layer, const Plan& plan, std::span<const uintptr_t> addresses,
                       uintptr_t workspace) {
  Footprint footprint{.writes = {{workspace, layer.step->workspace_bytes()}}};
  for (const int buffer : layer.inputs) footprint.reads.push_back({addresses[buffer], plan.buffers[buffer].bytes});
  for (const int buffer : layer.outputs) footprint.writes.push_back({addresses[buffer], plan.buffers[buffer].bytes});
  return footprint;
}

void lay_out_arena(Plan& plan, LayerOrder order) {
  // One for each buffer, which stays empty if that is not in the arena, and then one for each workspace.
  std::vector<Lifetime> lifetimes(plan.buffers.size(), {0, -1, -1});
  const auto in_arena = [&](size_t buffer) { return plan.buffers[buffer].place == Buffer::Place::arena; };
  const Branches branches = order == LayerOrder::in_turn ? Branches() : find_branches(separate_footprints(plan));
  for (int index = 0; index < std::ssize(plan.layers); ++index) {
    const Layer& layer = plan.layers[index];
    const int last = order == LayerOrder::in_turn ? index : branches.last_beside[index];
    for (const int buffer : layer.inputs) {
      if (!in_arena(buffer)) continue;
      ensure(lifetimes[buffer].first >= 0, "layer {} reads a buffer that no earlier layer writes", index);
      lifetimes[buffer].last = std::max(lifetimes[buffer].last, last);
    }
    for (const int buffer : layer.outputs) {
      if (!in_arena(buffer)) continue;
      if (lifetimes[buffer].first < 0) lifetimes[buffer] = {plan.buffers[buffer].bytes, index};
      lifetimes[buffer].last = std::max(lifetimes[buffer].last, last);
    }
    lifetimes.push_back({layer.step->workspace_bytes(), index, last});
  }

  const ArenaLayout layout = plan_memory(lifetimes);
  for (size_t buffer = 0; buffer < plan.buffers.size(); ++buffer) {
    if (in_arena(buffer)) plan.buffers[buffer].position = layout.offsets[buffer];
  }
  for (size_t index = 0; index < plan.layers.size(); ++index) {
    plan.layers[index].workspace_offset = layout.offsets[plan.buffers.size() + index];
  }
  plan.arena_bytes = layout.bytes;
}

}  // namespace cutaway
