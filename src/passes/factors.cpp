#include "passes/factors.h"

#include <algorithm>

namespace cutaway::passes {
namespace {

bool divides(const Size& part, const Size& whole) { return floor_divide(whole, part) * part == whole; }

}  // namespace

std::optional<Factors> factors_of(const Shape& source, const Shape& result) {
  if (std::ranges::count(source, 0) + std::ranges::count(result, 0) > 0) return {};
  Factors factors{{}, std::vector<Ints>(source.size()), std::vector<Ints>(result.size())};
  Shape source_left = source;
  Shape result_left = result;
  for (size_t from = 0, to = 0;;) {
    while (from < source.size() && source_left[from] == 1) ++from;
    while (to < result.size() && result_left[to] == 1) ++to;
    if (from == source.size() && to == result.size()) return factors;
    if (from == source.size() || to == result.size()) return {};

    Size& a = source_left[from];
    Size& b = result_left[to];
    const Size factor = divides(a, b) ? a : b;
    if (!divides(factor, a)) return {};
    factors.of_source[from].push_back(std::ssize(factors.sizes));
    factors.of_result[to].push_back(std::ssize(factors.sizes));
    factors.sizes.push_back(factor);
    a = floor_divide(a, factor);
    b = floor_divide(b, factor);
  }
}

Ints flattened(const std::vector<Ints>& lists) {
  Ints all;
  for (const Ints& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace cutaway::passes
