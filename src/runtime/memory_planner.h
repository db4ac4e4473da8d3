#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace cutaway {

// A buffer that is in use from layer `first` to layer `last`, both included.
struct Lifetime {
  size_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct ArenaLayout {
  static constexpr size_t kAlignment = 256;

  std::vector<size_t> offsets;
  size_t bytes = 0;
};

// Places buffers in one arena. Two of them overlap only if their lifetimes do not.
ArenaLayout plan_memory(std::span<const Lifetime> buffers);

}  // namespace cutaway
