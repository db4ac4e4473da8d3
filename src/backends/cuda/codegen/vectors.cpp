#include "backends/cuda/codegen/vectors.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace cutaway::cuda {
namespace {

using ByOffset = std::map<int64_t, std::vector<int>>;

bool is_aligned(const Index& index, int width) {
  return index.constant() % width == 0 &&
         std::ranges::all_of(index.terms(), [&](const Index::Term& term) { return term.coefficient % width == 0; });
}

// Elements whose addresses differ by a constant, in the order in which they first appear.
std::vector<ByOffset> neighbourhoods(const std::vector<Wanted>& wanted) {
  std::map<std::string, size_t> numbers;
  std::vector<ByOffset> result;
  for (int id = 0; id < std::ssize(wanted); ++id) {
    const int64_t offset = wanted[id].indices[0].constant();
    std::string key = wanted[id].context;
    for (const Index& index : wanted[id].indices) key += ";" + to_string(index - offset);
    const auto [entry, is_new] = numbers.emplace(std::move(key), result.size());
    if (is_new) result.emplace_back();
    result[entry->second][offset].push_back(id);
  }
  return result;
}

}  // namespace

std::vector<VectorAccess> find_vectors(const std::vector<Wanted>& wanted, int widest) {
  std::vector<VectorAccess> accesses;
  for (const ByOffset& near : neighbourhoods(wanted)) {
    for (auto next = near.begin(); next != near.end();) {
      VectorAccess access{next->second[0], widest};
      const auto fits = [&] {
        const auto aligned = [&](const Index& index) { return is_aligned(index, access.width); };
        return std::distance(next, near.lower_bound(next->first + access.width)) == access.width &&
               std::ranges::all_of(wanted[access.first].indices, aligned);
      };
      while (!fits()) access.width /= 2;
      for (int lane = 0; lane < access.width; ++lane, ++next) {
        for (const int id : next->second) access.members.emplace_back(id, lane);
      }
      accesses.push_back(std::move(access));
    }
  }
  return accesses;
}

}  // namespace cutaway::cuda
