#include "networks.h"

namespace cutaway {
namespace {

using HalfPrecision = Passes;

TEST_F(HalfPrecision, CastsOnlyAtTheEnds) {
  const Value x = map(Fn::relu, linear(input({kBatch, 8}), 8));
  const Value y = linear(layer_norm(x + map(Fn::gelu, linear(x, 8))), 4);
  EXPECT_THAT(optimised({y}, Precision::fp16), ElementsAre("cast", "matmul", "add", "relu", "matmul", "add", "gelu",
                                                           "add", "layer_norm", "matmul", "cast", "add"));
  EXPECT_TRUE(find("cast").as<Cast>()->soft);
  EXPECT_EQ(find("layer_norm").dtype(), DType::f16);
  EXPECT_EQ(find("layer_norm").operand(1).dtype(), DType::f32);
  EXPECT_TRUE(constant_of(find("matmul").operand(1)));
  EXPECT_EQ(result().dtype(), DType::f32);
}

TEST_F(HalfPrecision, TakesBfloat16) {
  optimised({linear(input({kBatch, 8}), 8)}, Precision::bf16);
  EXPECT_EQ(find("matmul").dtype(), DType::bf16);
}

TEST_F(HalfPrecision, KeepsAMaskOfTheLowestFloatFinite) {
  const auto heads = [&] { return reshape(linear(input({kBatch, 5, 8}), 8), {kBatch, 5, 2, 4}); };
  const Value mask = (1.0 - cast(input({kBatch, 1, 1, 5}, DType::boolean), DType::f32)) * lowest(DType::f32);
  optimised({before.emit(Attention{0.5}, {heads(), heads(), heads(), mask})}, Precision::fp16);
  EXPECT_EQ(find("attention").dtype(), DType::f16);
  EXPECT_EQ(find("attention").operand(3).dtype(), DType::f32);
}

TEST_F(HalfPrecision, KeepsSquaresAndEpsilonsInF32) {
  const Value x = linear(input({kBatch, 8}), 8);
  const Value large = map(Fn::relu, x) * 512.0;
  const Value unit = large / map(Fn::sqrt, reduce(Reduction::sum, large * large, {1}) + 1e-12);
  const Value zero = x - x;
  optimised({linear(unit + zero / (zero + 1e-12), 4)}, Precision::fp16);
  EXPECT_EQ(find("reduce").dtype(), DType::f32);
}

TEST_F(HalfPrecision, KeepsPositionsExact) {
  const Value positions = cast(input({kBatch, 2}, DType::i64) + 4097, DType::f32);
  optimised({linear(map(Fn::sin, matmul(positions, weights({2, 8}))), 4)}, Precision::fp16);
  EXPECT_EQ(find("matmul").dtype(), DType::f32);
  EXPECT_THAT(misses(), HasSubstr("may not fit into f16"));
}

TEST_F(HalfPrecision, NarrowsAfterAnExponentialOnlyIfItIsLimited) {
  const Value x = linear(input({kBatch, 8}), 8);
  const Value elu = select(map(Fn::less, x, 0.0), map(Fn::exp, x) - 1.0, x);
  optimised({matmul(elu, weights({8, 4})), matmul(map(Fn::exp, input({kBatch, 8})), weights({8, 4}))}, Precision::fp16);
  EXPECT_EQ(result(0).operand(0).dtype(), DType::f16);
  EXPECT_EQ(result(1).operand(0).dtype(), DType::f32);
}

TEST_F(HalfPrecision, StoresAnEmbeddingTableInHalf) {
  optimised({linear(layer_norm(gather(weights({9, 8}), input({kBatch, 5}, DType::i64), 0)), 4)}, Precision::fp16);
  EXPECT_EQ(find("gather").operand(0).dtype(), DType::f16);
}

TEST_F(HalfPrecision, SparesTheNodesThatKeepTheirPrecision) {
  node("first");
  const Value x = linear(input({kBatch, 8}), 8);
  before.add_alias(x, "hidden");
  node("second");
  before.provenance().keep_precision = {1};
  optimised({matmul(x, weights({8, 4}))}, Precision::fp16);
  EXPECT_EQ(find("matmul").dtype(), DType::f16);
  EXPECT_EQ(result().operand(1).dtype(), DType::f32);
  EXPECT_EQ(result().operand(0).name(), "hidden");
}

}  // namespace
}  // namespace cutaway
