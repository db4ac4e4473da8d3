#include "ir/size.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "ir/type.h"

namespace cutaway {
namespace {

const Size n = Size::symbol("n");
const Size m = Size::symbol("m");

// A size, with the value that plain arithmetic gives it.
struct Sample {
  Size size;
  int64_t value;
};

Sample random_sample(std::mt19937& random, const Bindings& bindings, int depth) {
  if (depth == 0) {
    const int64_t literal = static_cast<int64_t>(random() % 12) - 3;
    return std::array{Sample{n, *bindings.find("n")}, Sample{m, *bindings.find("m")},
                      Sample{literal, literal}}[random() % 3];
  }
  const auto [a, x] = random_sample(random, bindings, depth - 1);
  const auto [b, y] = random_sample(random, bindings, random() % depth);
  const int64_t divisor = 1 + random() % 6;
  const auto floored = [](int64_t top, int64_t bottom) { return static_cast<int64_t>(std::floor(1.0 * top / bottom)); };
  // clang-format off
  switch (random() % 8) {
    case 0: return {a + b, x + y};
    case 1: return {a - b, x - y};
    case 2: return {a * b, x * y};
    case 3: return {min(a, b), std::min(x, y)};
    case 4: return {max(a, b), std::max(x, y)};
    case 5: return {floor_modulo(a, divisor), x - floored(x, divisor) * divisor};
    case 6: return y == 0 ? Sample{a, x} : Sample{floor_divide(a, b), floored(x, y)};
    default: return {floor_divide(a, divisor), floored(x, divisor)};
  }
  // clang-format on
}

TEST(Size, SimplifyingNeverChangesAValueAndProofsHold) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 3000; ++trial) {
    const Bindings bindings{{"n", random() % 9}, {"m", random() % 30}};
    const auto [a, x] = random_sample(random, bindings, 3);
    const auto [b, y] = random_sample(random, bindings, 2);
    SCOPED_TRACE(formatted("{} and {} with {}", a, b, bindings));
    ASSERT_EQ(a.substituted(bindings).value(), x);
    ASSERT_LE(a.lower_bound(), x);
    ASSERT_GE(a.upper_bound(), x);
    ASSERT_TRUE(a != b || x == y);
    ASSERT_TRUE(!provably_less(a, b) || x < y);
    ASSERT_TRUE(!provably_at_most(a, b) || x <= y);
  }
}

TEST(Size, EqualFormulasCompareEqual) {
  EXPECT_TRUE((n + 1) * (n - 1) == n * n - 1);
  EXPECT_TRUE(floor_divide(n * m * 12, m * 4) == n * 3);
  EXPECT_TRUE(floor_divide(floor_divide(n, 2), 3) == floor_divide(n, 6));
  EXPECT_TRUE(min(n, INT32_MAX) == n);
}

TEST(Size, UnrelatedSymbolsAreNeitherEqualNorDifferent) {
  EXPECT_FALSE(n == m);
  EXPECT_FALSE(provably_differ(n, m));
  EXPECT_TRUE(provably_differ(n, n + 1));
}

TEST(Size, ASymbolNamedLikeAFormulaIsNotThatFormula) {
  EXPECT_FALSE(Size::symbol(to_string(n + 1)) == n + 1);
  EXPECT_EQ(Size::symbol("n + 1").as_symbol(), "n + 1");
}

TEST(Shape, BroadcastsAsNumPyDoes) {
  EXPECT_EQ(to_string(*broadcast_shapes({n, 1, 3}, {m, 1})), "[n,m,3]");
  EXPECT_FALSE(broadcast_shapes({2, 3}, {2}));
}

}  // namespace
}  // namespace cutaway
