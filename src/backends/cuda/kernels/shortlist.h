#pragma once

#include <algorithm>
#include <map>
#include <vector>

namespace cutaway::cuda {

// A way to run a kernel, with a rough model's guess at its time.
template <class Tiling>
struct Estimate {
  Tiling tiling;
  int64_t cycles = 0;
  int family = 0;  // Tilings of one family err alike in the model, so a few of each are worth more than many of one.
};

struct ShortlistRule {
  size_t most = 0;
  int most_of_a_family = 0;
  int slack = 0;  // The percentage by which a tiling may exceed the best guess.
};

// The tilings that are worth compiling and timing, the best guess first.
template <class Tiling>
std::vector<Tiling> shortlist(std::vector<Estimate<Tiling>> estimates, ShortlistRule rule) {
  std::ranges::stable_sort(estimates, {}, &Estimate<Tiling>::cycles);
  std::vector<Tiling> chosen;
  std::map<int, int> taken;
  for (const Estimate<Tiling>& estimate : estimates) {
    if (chosen.size() == rule.most || estimate.cycles * 100 > (100 + rule.slack) * estimates.front().cycles) break;
    if (taken[estimate.family]++ < rule.most_of_a_family) chosen.push_back(estimate.tiling);
  }
  return chosen;
}

}  // namespace cutaway::cuda
