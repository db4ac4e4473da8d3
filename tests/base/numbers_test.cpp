#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "base/small_float.h"
#include "base/tensor.h"

namespace cutaway {
namespace {

using testing::ElementsAre;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double rounded(DType dtype, double value, bool saturate = true) {
  return Tensor::from_reals(DType::f64, {}, {value}).converted(dtype, saturate).get(0).real();
}

TEST(SmallFloats, EveryCodeSurvivesDecodingAndEncoding) {
  for (const DType dtype : {DType::f4e2m1, DType::f8e4m3fn, DType::f8e4m3fnuz, DType::f8e5m2, DType::f8e5m2fnuz,
                            DType::f8e8m0, DType::f16, DType::bf16}) {
    for (int code = 0; code < 1 << bit_width(dtype); ++code) {
      const double value = decode_small_float(dtype, code);
      if (std::isnan(value)) continue;
      ASSERT_EQ(encode_small_float(dtype, value, /*saturate=*/false), code) << to_string(dtype);
    }
  }
}

TEST(SmallFloats, RoundToTheNearestAndHalvesToEven) {
  EXPECT_EQ(rounded(DType::f16, 2049), 2048);
  EXPECT_EQ(rounded(DType::f16, 2051), 2052);
  EXPECT_EQ(rounded(DType::f16, 65519), 65504);
  EXPECT_EQ(rounded(DType::f16, 65520), kInfinity);
  EXPECT_EQ(rounded(DType::f16, 0x1p-25), 0);
  EXPECT_EQ(rounded(DType::f16, 0x1.1p-25), 0x1p-24);
  EXPECT_EQ(rounded(DType::bf16, 257), 256);
  EXPECT_EQ(rounded(DType::f8e4m3fn, 1000), 448);
  EXPECT_TRUE(std::isnan(rounded(DType::f8e4m3fn, 1000, /*saturate=*/false)));
}

TEST(SmallFloats, TheBulkConversionsAgreeWithTheGeneralOne) {
  std::mt19937 random(1);
  for (int i = 0; i < 200'000; ++i) {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(random()));
    if (std::isnan(value)) continue;
    ASSERT_EQ(f16_from_f32(value), encode_small_float(DType::f16, value, false)) << value;
    ASSERT_EQ(bf16_from_f32(value), encode_small_float(DType::bf16, value, false)) << value;
  }
}

TEST(Tensor, IntegersTruncateWrapAndStayExact) {
  EXPECT_THAT(Tensor::from_reals(DType::f32, {3}, {-1.9, 1.9, 300}).converted(DType::i8).to_ints(),
              ElementsAre(-1, 1, 44));
  const int64_t large = (int64_t{1} << 62) + 1;
  EXPECT_EQ(Tensor::filled(DType::i64, {}, large).converted(DType::u64).get(0).integer(), large);
}

TEST(Tensor, AStridedCopyTakesTheElementsThatItsStridesName) {
  std::mt19937 random(2);
  Tensor source(DType::i32, {20'000});
  for (int64_t i = 0; i < source.count(); ++i) source.set(i, i);
  for (int trial = 0; trial < 200; ++trial) {
    Ints sizes(random() % 4);
    Ints strides(sizes.size());
    for (int64_t& size : sizes) size = 1 + random() % (trial % 20 == 0 ? 40 : 5);
    for (int64_t& stride : strides) stride = static_cast<int64_t>(random() % 12) - 3;
    const Tensor copy = source.strided(10'000, sizes, strides);
    for (int64_t i = 0; i < copy.count(); ++i) {
      int64_t expected = 10'000;
      for (int64_t axis = std::ssize(sizes), rest = i; axis-- > 0; rest /= sizes[axis]) {
        expected += rest % sizes[axis] * strides[axis];
      }
      ASSERT_EQ(copy.get(i).integer(), expected) << to_string(sizes) << " by " << to_string(strides);
    }
  }
}

TEST(Tensor, TheRelativeErrorIsInfiniteWhereOnlyOneSideIsFinite) {
  const auto pair = [](double a, double b) { return Tensor::from_reals(DType::f32, {2}, {a, b}); };
  EXPECT_DOUBLE_EQ(relative_error(pair(3, 5), pair(3, 4)), 0.2);
  EXPECT_EQ(relative_error(pair(NAN, 4), pair(NAN, 4)), 0);
  EXPECT_EQ(relative_error(pair(NAN, 4), pair(3, 4)), kInfinity);
}

TEST(Tensor, TooManyElementsAreAnErrorAndNoOverflow) {
  EXPECT_THAT([] { Tensor(DType::f32, {int64_t{1} << 40, int64_t{1} << 40}); },
              testing::ThrowsMessage<std::exception>(testing::HasSubstr("too many elements")));
}

}  // namespace
}  // namespace cutaway
