#include "runtime/branches.h"

#include <algorithm>
#include <array>

namespace cutaway {
namespace {

// Layers are compared within sections that follow one another, so that the time grows only with their number.
constexpr int kSection = 64;
constexpr size_t kLargeBytes = size_t{2} << 20;

using Ranges = std::vector<Footprint::Range>;

bool overlap(const Ranges& these, const Ranges& those) {
  return std::ranges::any_of(these, [&](Footprint::Range a) {
    return std::ranges::any_of(those, [&](Footprint::Range b) {
      return std::max(a.begin, b.begin) < std::min(a.begin + a.bytes, b.begin + b.bytes);
    });
  });
}

bool is_large(const Footprint& layer) {
  return std::ranges::any_of(layer.writes, [](Footprint::Range range) { return range.bytes > kLargeBytes; });
}

bool keep_their_order(const Footprint& a, const Footprint& b) {
  return is_large(a) || is_large(b) || overlap(a.writes, b.reads) || overlap(a.writes, b.writes) ||
         overlap(a.reads, b.writes);
}

}  // namespace

Branches find_branches(std::span<const Footprint> layers) {
  Branches branches{std::vector<std::vector<int>>(layers.size()), std::vector<int>(layers.size())};
  std::vector<int> ends;  // The last section's layers that none of it waits for.
  for (int first = 0; first < std::ssize(layers); first += kSection) {
    const int count = std::min<int>(kSection, static_cast<int>(layers.size()) - first);
    std::array<uint64_t, kSection> ancestors{};
    uint64_t awaited = 0;
    for (int later = 0; later < count; ++later) {
      std::vector<int>& after = branches.after[first + later];
      branches.last_beside[first + later] = first + later;
      for (int earlier = later; earlier-- > 0;) {
        if ((ancestors[later] >> earlier & 1) != 0) continue;
        if (keep_their_order(layers[first + earlier], layers[first + later])) {
          after.push_back(first + earlier);
          ancestors[later] |= ancestors[earlier] | uint64_t{1} << earlier;
        } else {
          branches.last_beside[first + earlier] = first + later;
        }
      }
      if (after.empty()) after = ends;
      awaited |= ancestors[later];
    }
    ends.clear();
    for (int layer = 0; layer < count; ++layer) {
      if ((awaited >> layer & 1) == 0) ends.push_back(first + layer);
    }
  }
  return branches;
}

}  // namespace cutaway
