#include "networks.h"

namespace cutaway {
namespace {

using Tidy = Passes;

TEST_F(Tidy, FoldsConstantsAndRecordsTheirFate) {
  node("table");
  const Value table = map(Fn::exp, transpose(weights({4, 3}), {1, 0}));
  node("use");
  EXPECT_THAT(optimised({input({kBatch, 3, 4}) * table}), ElementsAre("mul"));
  EXPECT_EQ(after.provenance().fates.at(0), "folded");
  EXPECT_THAT(origin_names(result()), ElementsAre("use"));
}

TEST_F(Tidy, NeverStoresABroadcastOrALargeOuterProduct) {
  before.add_output("wide", map(Fn::exp, broadcast(weights({8}), {4096, 4096, 8})));
  before.add_output("outer", weights({4096, 1}) * weights({4096}));
  optimise(before, Precision::fp32);
  EXPECT_THAT(op_names(before), ElementsAre("broadcast", "mul"));
}

TEST_F(Tidy, LeavesAFaultyConstantForTheRunToReport) {
  before.add_output("y", gather(weights({4}), scalar(before, DType::i64, 9), 0));
  optimise(before, Precision::fp32);
  EXPECT_THAT(op_names(before), ElementsAre("gather"));
}

TEST_F(Tidy, DropsNeutralOperandsButKeepsTheirShape) {
  const Value x = input({kBatch, 1});
  const Value zeros = constant(before, Tensor::filled(DType::f32, {5}, 0));
  EXPECT_THAT(optimised({-(-(x * 1.0)) + zeros}), ElementsAre("broadcast"));
}

TEST_F(Tidy, KeepsCastsThatRound) {
  const Value x = input({kBatch, 4});
  const Value lossy = cast(cast(x, DType::f16), DType::f32);
  EXPECT_THAT(optimised({lossy, cast(cast(x, DType::f64), DType::f32)}), ElementsAre("cast", "cast"));
  EXPECT_TRUE(result(1).as<Input>());
}

TEST_F(Tidy, MergesEqualWorkButNotRandomNumbers) {
  const Value x = input({kBatch, 4});
  EXPECT_THAT(optimised({map(Fn::exp, x * 2.0) - map(Fn::exp, x * 2.0)}), ElementsAre("mul", "exp", "sub"));

  Graph noise;
  const Random random{{DType::f32, {4}}};
  noise.add_output("y", noise.emit(random) - noise.emit(random));
  optimise(noise, Precision::fp32);
  EXPECT_THAT(op_names(noise), ElementsAre("random", "random", "sub"));
}

TEST_F(Tidy, TurnsEvenlySpacedIndicesIntoASlice) {
  const Value x = input({kBatch, 9});
  const auto pick = [&](const Ints& indices) {
    return gather(x, constant(before, Tensor::from_ints(DType::i64, {3}, indices)), 1);
  };
  EXPECT_THAT(optimised({pick({7, 4, 1}), pick({-3, -2, -1}), pick({0, 1, 3}), pick({-1, 0, 1})}),
              ElementsAre("slice", "slice", "gather", "gather"));
}

TEST_F(Tidy, ReadsThePartThatASliceOfAConcatenationWants) {
  const Value both = concat({input({kBatch, 4}), input({kBatch, 6})}, 1);
  EXPECT_THAT(optimised({slice(slice(both, 1, 2, 8), 1, 2, 6)}), IsEmpty());
}

TEST_F(Tidy, RemovesADynamicNodeOnlyIfItsSizeIsUnused) {
  const Value x = input({kBatch, 4});
  const Size used = before.fresh_symbol("count");
  before.emit(NonZero{used}, {x});
  before.emit(NonZero{before.fresh_symbol("count")}, {x + 1.0});
  EXPECT_THAT(optimised({iota(before, used)}), ElementsAre("non_zero", "iota"));
}

TEST_F(Tidy, OptimisesCopiesOfSubgraphs) {
  const Type type{DType::f32, {kBatch, 4}};
  const auto branch = std::make_shared<Graph>(before.shared_provenance());
  const Value inner = branch->add_input("x", type);
  branch->add_output("y", inner * map(Fn::sigmoid, inner));
  const Value chosen = before.emit(If{branch, branch, {type}}, {input({}, DType::boolean), input(type.shape)});
  EXPECT_THAT(optimised({chosen}), ElementsAre("if"));
  EXPECT_THAT(op_names(*result().as<If>()->else_branch), ElementsAre("silu"));
  EXPECT_THAT(op_names(*branch), ElementsAre("sigmoid", "mul"));
}

TEST_F(Tidy, GivesSubgraphsTheConstantsThatTheyCapture) {
  const Value weights = transpose(random_constant(before, {4, 4}), {1, 0});
  const Type type{DType::f32, {kBatch, 4}};
  const auto branch = std::make_shared<Graph>(before.shared_provenance());
  const Value inner = branch->add_input("x", type);
  branch->add_output("y", matmul(inner, branch->add_input("weights", weights.type())));
  const Value chosen = before.emit(If{branch, branch, {type}}, {input({}, DType::boolean), input(type.shape), weights});
  EXPECT_THAT(optimised({chosen}), ElementsAre("if"));
  EXPECT_NE(constant_of(result().as<If>()->then_branch->outputs()[0].value.operand(1)), nullptr);
}

TEST_F(Tidy, FoldsWhatTheSizesMakeConstant) {
  const Value positions = unsqueeze(cast(iota(before, kBatch), DType::f32), 1);
  EXPECT_THAT(optimised({input({kBatch, 4}) + map(Fn::sin, positions)}), Contains("sin"));
  EXPECT_THAT(simplified(3), ElementsAre("add"));
}

}  // namespace
}  // namespace cutaway
