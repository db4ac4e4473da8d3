#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Which layers of a plan may run side by side.
namespace cutaway {

struct Footprint {
  struct Range {
    uintptr_t begin = 0;
    size_t bytes = 0;
  };
  std::vector<Range> reads;
  std::vector<Range> writes;
};

struct Branches {
  std::vector<std::vector<int>> after;  // The layers that each one waits for. None of those waits for another.
  std::vector<int> last_beside;         // The last layer that does not wait for it, directly or through others.
};

// Two layers keep their order if one writes what the other reads or writes. A layer that writes a range of over 2 MiB
// keeps a GPU busy, and runs alone.
Branches find_branches(std::span<const Footprint> layers);

}  // namespace cutaway
