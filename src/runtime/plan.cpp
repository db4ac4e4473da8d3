#include "runtime/plan.h"

#include "base/diagnostic.h"
#include "runtime/memory_planner.h"

namespace cutaway {

void lay_out_arena(Plan& plan) {
  // One for each buffer, which stays empty if that is not in the arena, and then one for each workspace.
  std::vector<Lifetime> lifetimes(plan.buffers.size(), {0, -1, -1});
  const auto in_arena = [&](size_t buffer) { return plan.buffers[buffer].place == Buffer::Place::arena; };
  for (int index = 0; index < std::ssize(plan.layers); ++index) {
    const Layer& layer = plan.layers[index];
    for (const int buffer : layer.inputs) {
      if (!in_arena(buffer)) continue;
      ensure(lifetimes[buffer].first >= 0, "layer {} reads a buffer that no earlier layer writes", index);
      lifetimes[buffer].last = index;
    }
    for (const int buffer : layer.outputs) {
      if (!in_arena(buffer)) continue;
      if (lifetimes[buffer].first < 0) lifetimes[buffer] = {plan.buffers[buffer].bytes, index};
      lifetimes[buffer].last = index;
    }
    lifetimes.push_back({layer.step->workspace_bytes(), index, index});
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
