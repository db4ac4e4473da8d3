#include "kernel/fuse.h"

#include "evaluate/evaluate.h"
#include "support/graphs.h"
#include "support/schedules.h"

namespace cutaway {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

class Fuse : public testing::Test {
 protected:
  Value input(const Ints& sizes, DType dtype = DType::f32) {
    return graph_.add_input(formatted("x{}", graph_.inputs().size()), {dtype, to_shape(sizes)});
  }
  Value weights(const Ints& sizes, DType dtype = DType::f32) { return random_constant(graph_, sizes, dtype); }
  Value linear(Value x, int64_t columns) {
    return matmul(x, weights({x.dim(-1).value(), columns}, x.dtype())) + weights({columns}, x.dtype());
  }
  Value layer_norm(Value x) {
    const Ints row{x.dim(-1).value()};
    return graph_.emit(LayerNorm{x.rank() - 1, 1e-5}, {x, weights(row), weights(row)});
  }

  // Fuses the graph, and checks that it still computes the same.
  std::vector<Group> groups_for(const Values& outputs, bool in_place = true) {
    for (const Value output : outputs) graph_.add_output(formatted("y{}", graph_.outputs().size()), output);
    const std::vector<Tensor> inputs = random_inputs(graph_);
    const std::vector<Tensor> expected = evaluate(graph_, inputs);
    const Schedule schedule = fuse(graph_, UniformPolicy(in_place));
    EXPECT_THAT(run_schedule(graph_, schedule, inputs), AreCloseTo(expected));
    return schedule.groups;
  }

  static std::vector<std::string> titles(const std::vector<Group>& groups) {
    std::vector<std::string> result;
    for (const Group& group : groups) result.push_back(title(group));
    return result;
  }

  Graph graph_;
};

TEST_F(Fuse, ProductTakesBiasResidualAndActivation) {
  const auto groups = groups_for({map(Fn::relu, linear(input({2, 5, 8}), 4) + input({2, 5, 4}))});
  ASSERT_THAT(titles(groups), ElementsAre("matmul+add+relu"));
  const SimpleEpilogue simple = as_simple_epilogue(groups[0]).value();
  EXPECT_EQ(groups[0].inputs[simple.bias.value()].rank(), 1);
  EXPECT_EQ(groups[0].inputs[simple.residual.value()].rank(), 3);
  EXPECT_EQ(simple.activation, Fn::relu);
}

TEST_F(Fuse, ClampIsSimpleButAScaleIsNot) {
  const auto groups = groups_for({clamp(linear(input({5, 8}), 4), 0, 6), linear(input({5, 8}), 4) * weights({4})});
  EXPECT_EQ(as_simple_epilogue(groups.at(0)).value().clamp, std::pair(0.0, 6.0));
  EXPECT_FALSE(as_simple_epilogue(groups.at(1)));
}

TEST_F(Fuse, EpilogueStoresTwoOutputsThroughATransposeAndARoll) {
  const Value y = linear(input({6, 4, 8}), 8);
  const Value turned = transpose(y, {1, 0, 2});
  const Value rolled = concat({slice(turned, 1, 2, 4), slice(turned, 1, 0, 2)}, 1);
  EXPECT_THAT(groups_for({y, rolled + input({4, 6, 8})}), SizeIs(1));
}

TEST_F(Fuse, AttentionReadsMergedProjectionsInPlace) {
  const Value merged = linear(input({2, 5, 8}), 24);
  const auto part = [&](int i) { return reshape(slice(merged, 2, 8 * i, 8), {2, 5, 2, 4}); };
  const auto groups = groups_for({graph_.emit(Attention{0.5}, {part(0), part(1), part(2)})});
  ASSERT_THAT(titles(groups), ElementsAre("matmul+add", "attention"));
  EXPECT_EQ(groups[1].operands[2].offset, 16);
  EXPECT_THAT(groups[1].operands[2].strides, ElementsAre(120, 24, 4, 1));
}

TEST_F(Fuse, AttentionReadsAMaskThatRepeatsForEachImage) {
  const Value x = input({6, 5, 2, 4});
  const Value mask = reshape(broadcast(weights({3, 2, 5, 5}), {2, 3, 2, 5, 5}), {6, 2, 5, 5});
  const auto groups = groups_for({graph_.emit(Attention{0.5}, {x, x, x, mask})});
  ASSERT_THAT(titles(groups), ElementsAre("attention"));
  EXPECT_EQ(groups[0].operands[3].period, 3);
}

class FirstLayer : public Fuse {
 protected:
  Value convolved() {
    const Value image = transpose(soft_cast(input({1, 3, 6, 6}), DType::f16), {0, 2, 3, 1});
    return graph_.emit(Conv{Window::unit(2)}, {image, weights({4, 3, 3, 3}, DType::f16)});
  }
};

TEST_F(FirstLayer, ReadsTheInputInPlace) { EXPECT_THAT(titles(groups_for({convolved()})), ElementsAre("conv")); }

TEST_F(FirstLayer, GetsACopyIfThePolicyRefuses) {
  EXPECT_THAT(titles(groups_for({convolved()}, false)), ElementsAre("cast", "conv"));
}

TEST_F(Fuse, ResidualAndNormAreOnePassThatStoresTheSum) {
  const Value sum = input({3, 5, 16}) + input({3, 5, 16});
  const auto groups = groups_for({layer_norm(sum), sum});
  ASSERT_THAT(groups, SizeIs(1));
  EXPECT_THAT(groups[0].kernel.extents, ElementsAre(15, 16));
}

TEST_F(Fuse, NormAfterAProductReadsOnlyItsHalves) {
  const Value x = linear(input({5, 8}, DType::f16), 16);
  const auto groups = groups_for({graph_.emit(RmsNorm{1, 1e-5}, {x, weights({16})})});
  ASSERT_THAT(groups, SizeIs(2));
  EXPECT_THAT(groups[0].outputs, ElementsAre(x));
}

TEST_F(Fuse, SoftmaxTakesTheScaleAndTheMaskOfItsScores) {
  const Value scores = matmul(input({2, 5, 8}), input({2, 8, 5}));
  const auto groups = groups_for({graph_.emit(Softmax{2}, {scores * 0.5 + input({5, 5})})});
  ASSERT_THAT(groups, SizeIs(2));
  EXPECT_THAT(groups[0].outputs, ElementsAre(scores));
}

TEST_F(Fuse, TwoMomentsAreTakenInOnePass) {
  const Value x = linear(input({5, 8}), 16);
  const Value mean = reduce(Reduction::mean, x, {1});
  EXPECT_THAT(groups_for({(x - mean) * (reduce(Reduction::mean, x * x, {1}) - mean * mean)}), SizeIs(2));
}

TEST_F(Fuse, GroupNormTakesItsActivation) {
  const Value normal = graph_.emit(GroupNorm{4, 1e-5}, {input({2, 3, 3, 8}), weights({8}), weights({8})});
  const auto groups = groups_for({map(Fn::relu, normal)});
  ASSERT_THAT(groups, SizeIs(1));
  EXPECT_THAT(groups[0].kernel.extents, ElementsAre(2, 4, 9, 2));
}

TEST_F(Fuse, LongReductionWithFewResultsIsSplit) {
  const auto groups = groups_for({reduce(Reduction::mean, input({1, 80, 80, 16}, DType::f16) + 1, {1, 2})});
  ASSERT_THAT(groups, SizeIs(2));
  EXPECT_THAT(groups[1].kernel.extents, ElementsAre(16, 40));
}

TEST_F(Fuse, LongNormReadsItsInputOnlyTwice) {
  const Value x = input({1, 64, 32, 24});
  const auto groups = groups_for({graph_.emit(GroupNorm{2, 1e-5}, {x, weights({24}), weights({24})})});
  ASSERT_THAT(groups, SizeIs(3));
  EXPECT_THAT(groups[1].inputs, testing::Not(testing::Contains(x)));
}

TEST_F(Fuse, SmallClassifierHeadIsOneKernel) {
  const Value pooled = reduce(Reduction::mean, input({3, 2, 2, 64}, DType::f16), {1, 2});
  EXPECT_THAT(groups_for({linear(reshape(pooled, {3, 64}), 10)}), SizeIs(1));
}

TEST_F(Fuse, AHeadMayPoolItsOnlyChannel) {
  const Value pooled = reduce(Reduction::mean, input({5, 4, 1}), {1, 2});
  EXPECT_THAT(groups_for({linear(reshape(pooled, {5, 1}), 3)}), SizeIs(1));
}

TEST_F(Fuse, ConcatenationRunsInsideItsReader) {
  const auto groups = groups_for({map(Fn::relu, concat({input({3, 4}), input({3, 2})}, 1) * weights({6}))});
  EXPECT_THAT(titles(groups), ElementsAre("concat+mul+relu"));
}

TEST_F(Fuse, MakesNoCycleThroughAnotherGroup) {
  const Value first = linear(input({8, 8}), 8);
  EXPECT_THAT(groups_for({first + transpose(linear(first, 8), {1, 0}) + transpose(first, {1, 0})}), SizeIs(2));
}

TEST_F(Fuse, RepeatedSharingDoesNotGrowExponentially) {
  Value x = input({4, 4, 4});
  for (int step = 0; step < 60; ++step) x = map(Fn::tanh, transpose(x, {1, 2, 0}) + slice(x, 0, 3, 4, -1));
  for (const Group& group : groups_for({x})) EXPECT_LT(group.kernel.body.size(), 200);
}

TEST_F(Fuse, LongChainsAndWideConcatenationsStayBounded) {
  Value chain = input({3});
  for (int step = 0; step < 5000; ++step) chain = -chain;
  Values parts;
  for (int part = 0; part < 700; ++part) parts.push_back(input({2}));
  for (const Group& group : groups_for({chain, concat(parts, 0)})) EXPECT_LT(group.inputs.size(), 400);
}

TEST_F(Fuse, InputsConstantsAndRepeatedOutputsGetCopies) {
  const Value x = input({2, 3});
  const Value y = -x;
  const auto groups = groups_for({reshape(x, {6}), weights({2}), y, y});
  EXPECT_THAT(titles(groups), testing::UnorderedElementsAre("copy", "copy", "neg"));
}

TEST_F(Fuse, EmptyValuesNeedNoGroup) {
  const Value none = input({2, 0});
  const auto groups = groups_for(
      {-none, reduce(Reduction::sum, none, {1}), matmul(none, weights({0, 3})), concat({none, input({2, 2})}, 1)});
  EXPECT_THAT(titles(groups), ElementsAre("copy", "copy", "copy"));
}

TEST_F(Fuse, GroupsKeepTheOriginsOfAllTheirNodes) {
  const Value x = input({4, 8});
  begin_node(graph_, "turn");
  const Value turned = transpose(x, {1, 0});
  begin_node(graph_, "dense");
  const Value y = linear(turned, 2);
  begin_node(graph_, "flatten");
  const auto groups = groups_for({reshape(y, {16})});
  EXPECT_THAT(graph_.provenance().names(groups.at(0).origins), ElementsAre("turn", "dense", "flatten"));
}

}  // namespace
}  // namespace cutaway
