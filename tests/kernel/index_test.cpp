#include "kernel/index.h"

#include <gmock/gmock.h>

#include <random>

#include "kernel/coordinates.h"

namespace cutaway {
namespace {

TEST(Index, UndoneReshapeLeavesNoDivision) {
  const Index element = Index::axis(0, 360);
  EXPECT_EQ(to_string(flattened(unflattened(element, {3, 4, 5, 6}), {3, 4, 5, 6})), "a0");
  const Coordinates at = axes_over({3, 4, 5});
  EXPECT_EQ(unflattened(flattened(at, {3, 4, 5}), {3, 4, 5}), at);
}

TEST(Index, KnowsTheStrideWithinAlignedRuns) {
  const Index column = Index::axis(1, 768);
  const Index by_heads = column / 64 * 8192 + column % 64;
  EXPECT_EQ(by_heads.stride_along(1, 8), 1);
  EXPECT_EQ(by_heads.stride_along(1, 128), std::nullopt);
  EXPECT_EQ((column / 64).stride_along(1, 8), 0);
  EXPECT_EQ(((column + 3) % 768).stride_along(1, 8), std::nullopt);
}

// An index, beside the plain arithmetic that it stands for at every point.
struct Tracked {
  Index index;
  Ints values;
};

TEST(Index, SimplificationKeepsEveryValue) {
  const Ints extents{6, 8, 12};
  const auto point = [&](int64_t i) { return Ints{i / 96, i / 12 % 8, i % 12}; };
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    std::vector<Tracked> pool;
    for (int axis = 0; axis < 3; ++axis) {
      pool.push_back({Index::axis(axis, extents[axis])});
      for (int i = 0; i < 576; ++i) pool.back().values.push_back(point(i)[axis]);
    }
    for (int step = 0; step < 12; ++step) {
      const Tracked& a = pool[pool.size() - 1 - random() % 3];
      const Tracked& b = pool[random() % pool.size()];
      const int64_t n = Ints{2, 3, 4, 6, 8, 12, 24}[random() % 7];
      const size_t choice = random() % 6;
      const std::array indices{a.index * n + b.index,
                               a.index / n,
                               a.index % n,
                               b.index - a.index + n,
                               a.index % n + a.index / n % 4 * n,
                               a.index / n * n + b.index % n};
      Tracked next{indices[choice]};
      for (int i = 0; i < 576; ++i) {
        const auto low = [](int64_t v, int64_t d) { return (v % d + d) % d; };
        const int64_t x = a.values[i];
        const int64_t y = b.values[i];
        const int64_t high = (x - low(x, n)) / n;
        const int64_t value = std::array{x * n + y,           high, low(x, n), y - x + n, low(x, n) + low(high, 4) * n,
                                         high * n + low(y, n)}[choice];
        ASSERT_EQ(next.index.evaluate(point(i)), value) << to_string(next.index);
        next.values.push_back(value);
      }
      ASSERT_LE(next.index.lowest(), std::ranges::min(next.values));
      ASSERT_GE(next.index.highest(), std::ranges::max(next.values));
      pool.push_back(std::move(next));
    }
  }
}

}  // namespace
}  // namespace cutaway
