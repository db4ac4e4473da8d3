#include <limits>

#include "networks.h"

namespace cutaway {
namespace {

using Fold = Passes;

TEST_F(Fold, BatchNormLeavesOneConvThatRemembersBothNodes) {
  node("stem");
  const Value x = conv(input({kBatch, 3, 5, 5}), 4, 3);
  node("norm");
  const Value deviation = map(Fn::sqrt, map(Fn::abs, weights({4, 1, 1})) + 0.1);
  const Value y = (x - weights({4, 1, 1})) / deviation * weights({4, 1, 1}) + weights({4, 1, 1});
  EXPECT_THAT(optimised({y}), ElementsAre("transpose", "conv", "add", "transpose"));
  EXPECT_THAT(origin_names(find("conv")), UnorderedElementsAre("stem", "norm"));
}

TEST_F(Fold, LayerScaleGoesIntoTheProductBeforeIt) {
  const Value x = conv(input({kBatch, 3, 4, 4}), 6, 1);
  const Value branch = move_axis(linear(move_axis(x, 1, 3), 6), 3, 1);
  EXPECT_THAT(optimised({weights({6, 1, 1}) * branch + x}),
              ElementsAre("transpose", "conv", "add", "matmul", "add", "add", "transpose"));
}

TEST_F(Fold, ANormThatOnlyProductsReadLeavesThemItsScaleAndBias) {
  node("norm");
  const Value x = layer_norm(input({kBatch, 5, 8}));
  const Value shared = layer_norm(input({kBatch, 8}));
  node("up");
  optimised({map(Fn::gelu, linear(x, 6)) * linear(x, 6), linear(shared, 8) + shared});
  EXPECT_EQ(single_constant(find("layer_norm").operand(1)), Scalar(1.0));
  EXPECT_EQ(single_constant(find("layer_norm").operand(2)), Scalar(0.0));
  EXPECT_THAT(op_names(after), Contains("add").Times(4));
  EXPECT_EQ(result(1).operand(1).operand(1).shape(), Shape{8});
}

TEST_F(Fold, SaysWhyAScaleStays) {
  const Value shared = linear(input({kBatch, 4}), 4);
  const Value by_row = linear(input({3, 4}), 4) * weights({3, 1});
  const Value tiny = linear(input({kBatch, 4}), 4) * 1e-7;
  EXPECT_THAT(optimised({shared * weights({4}), shared, by_row, tiny}), Contains("mul").Times(3));
  EXPECT_THAT(misses(), testing::AllOf(HasSubstr("another reader"), HasSubstr("each channel"), HasSubstr("too small")));
}

TEST_F(Fold, ZeroPaddingGoesIntoAConvolutionButNotIntoAMaxPool) {
  const Value x = input({kBatch, 3, 5, 5});
  const auto padded = [&](double fill) {
    return before.emit(Pad{{0, 0, 0, 1}, {0, 0, 1, 1}}, {x, scalar(before, DType::f32, fill)});
  };
  const auto pooled = [&](Value y) {
    return before.emit(Pool{Reduction::max, {2, 2}, Window::unit(2)}, {move_axis(y, 1, 3)});
  };
  optimised({conv(padded(0), 4, 3, 2, 1), pooled(padded(0)), pooled(padded(-std::numeric_limits<double>::infinity()))});
  EXPECT_EQ(find("conv").as<Conv>()->window.pad_after, (Shape{2, 2}));
  EXPECT_TRUE(result(1).operand(0).operand(0).as<Pad>());
  EXPECT_TRUE(result(2).operand(0).operand(0).as<Input>());
}

TEST_F(Fold, AnAveragePoolGoesBeforeAPointwiseConvolution) {
  const Value x = before.emit(Conv{Window::unit(2)}, {input({kBatch, 5, 4, 3}), weights({2, 1, 1, 3})});
  const Window halving{{2, 2}, {1, 1}, {0, 0}, {1, 0}};
  EXPECT_THAT(optimised({before.emit(Pool{Reduction::sum, {2, 2}, halving}, {x}) * 0.25}), ElementsAre("pool", "conv"));
}

TEST_F(Fold, ProductsOfOneInputBecomeOne) {
  const Value x = input({kBatch, 5, 4});
  node("q");
  const Value q = linear(x, 4);
  node("k");
  const Value k = matmul(x, weights({4, 2}));
  node("gate");
  const Value gate = map(Fn::relu, linear(x, 3));
  EXPECT_THAT(optimised({q, k, gate}), ElementsAre("matmul", "add", "slice", "slice", "matmul", "add", "relu"));
  EXPECT_THAT(origin_names(find("matmul")), UnorderedElementsAre("q", "k"));
  EXPECT_THAT(origin_names(result(1)), ElementsAre("k"));
}

TEST_F(Fold, PointwiseConvolutionsOfOneInputBecomeOne) {
  const Value x = input({kBatch, 3, 4, 4});
  const auto branch = [&](int64_t taps, int64_t stride) { return map(Fn::relu, conv(x, 2, taps, stride)); };
  EXPECT_THAT(optimised({branch(1, 1), branch(1, 1), branch(1, 2), branch(3, 1)}), Contains("conv").Times(3));
}

TEST_F(Fold, AClassTokenNeedsOnlyItsOwnRowOfTheLastBlock) {
  const Value x = input({kBatch, 5, 8});
  node("attention");
  const auto heads = [&] { return reshape(linear(x, 8), {kBatch, 5, 2, 4}); };
  const Value mixed = before.emit(Attention{0.5}, {heads(), heads(), heads(), weights({5, 5})});
  const Value middle = x + linear(reshape(mixed, x.shape()), 8);
  node("mlp");
  const Value out = middle + linear(map(Fn::gelu, linear(layer_norm(middle), 16)), 8);
  node("token");
  EXPECT_THAT(optimised({gather(out, scalar(before, DType::i64, 2), 1)}), Contains("matmul").Times(4));
  EXPECT_EQ(find("attention").shape(), (Shape{kBatch, 1, 2, 4}));
  EXPECT_EQ(find("layer_norm").shape(), (Shape{kBatch, 1, 8}));
  EXPECT_THAT(origin_names(find("layer_norm")), ElementsAre("mlp"));
}

TEST_F(Fold, ASliceStaysBelowWorkThatMixesRowsOrIsReadWhole) {
  const Value x = input({kBatch, 5, 8});
  const Value mixed = before.emit(Softmax{1}, {linear(x, 8)});
  const Value whole = map(Fn::tanh, linear(x, 8));
  optimised({slice(mixed, 1, 0, 1), slice(whole, 1, 0, 1), whole});
  EXPECT_TRUE(result(0).as<Slice>());
  EXPECT_TRUE(result(1).as<Slice>());
}

}  // namespace
}  // namespace cutaway
