#pragma once

#include <memory>
#include <vector>

#include "runtime/branches.h"
#include "runtime/step.h"

namespace cutaway {

struct Buffer {
  enum class Place : uint8_t { input, output, constant, arena };

  Place place = Place::arena;
  size_t bytes = 0;
  size_t position = 0;  // Among the plan's inputs or its outputs, or in bytes from the start of the arena.
  Memory constant;      // It may be null, to stand for an input that a step does not read.
};

struct Layer {
  std::shared_ptr<const Step> step;
  std::vector<int> inputs;  // Positions in Plan::buffers.
  std::vector<int> outputs;
  int32_t fault_code = 1;
  size_t workspace_offset = 0;  // In the arena.
};

// Layers of fixed sizes, in the order that they run in. Contexts share it, each with an arena of its own.
struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Layer> layers;
  size_t arena_bytes = 0;
};

// What a layer touches if the plan's buffers lie at `addresses`.
Footprint footprint_of(const Layer& layer, const Plan& plan, std::span<const uintptr_t> addresses, uintptr_t workspace);

// Sets the arena's size, and the offsets of its buffers and of the layers' workspaces. A plan is right in either
// layout, but two layers can only run side by side if they share no memory.
enum class LayerOrder : uint8_t { in_turn, side_by_side };
void lay_out_arena(Plan& plan, LayerOrder order = LayerOrder::in_turn);

}  // namespace cutaway
