#include <numbers>

#include "networks.h"

namespace cutaway {
namespace {

using Recognise = Passes;

TEST_F(Recognise, GeluHoweverItsFactorsAreGrouped) {
  const auto gate = [](Value x) { return map(Fn::erf, x / std::numbers::sqrt2) + 1.0; };
  const Value a = input({kBatch, 9});
  const Value b = input({kBatch, 9});
  const Value c = input({kBatch, 9});
  EXPECT_THAT(optimised({a * gate(a) * 0.5, (0.5 * b) * gate(b), c * (0.5 * gate(c))}),
              ElementsAre("gelu", "gelu", "gelu"));
}

TEST_F(Recognise, TanhGeluWithAPowerOrFactored) {
  const Value a = input({kBatch, 9});
  const Value b = input({kBatch, 9});
  node("cube");
  const Value cubic = 0.7978845608 * (a + 0.044715 * map(Fn::pow, a, 3.0));
  node("gate");
  const Value factored = b * 0.7978845608 * (1.0 + 0.044715 * b * b);
  EXPECT_THAT(optimised({0.5 * a * (1.0 + map(Fn::tanh, cubic)), 0.5 * b * (1.0 + map(Fn::tanh, factored))}),
              ElementsAre("gelu_tanh", "gelu_tanh"));
  EXPECT_THAT(origin_names(result()), UnorderedElementsAre("cube", "gate"));
}

TEST_F(Recognise, SiluAndHardSwish) {
  const Value a = input({kBatch, 9}) * 5.0;
  const Value b = input({kBatch, 9}) * 5.0;
  EXPECT_THAT(optimised({map(Fn::sigmoid, a) * a * b, a * clamp(a + 3.0, 0.0, 6.0) / 6.0,
                         b * clamp(b * (1.0 / 6) + 0.5, 0.0, 1.0)}),
              ElementsAre("mul", "silu", "mul", "mul", "hard_swish", "hard_swish"));
}

TEST_F(Recognise, NothingWithOtherConstants) {
  const Value x = input({kBatch, 9});
  EXPECT_THAT(optimised({x * (map(Fn::erf, x / 1.4) + 1.0) * 0.5, x * clamp(x * 0.2 + 0.5, 0.0, 1.0)}),
              Not(testing::AnyOf(Contains("gelu"), Contains("hard_swish"))));
}

Value standardised(Value x, int axis) {
  const auto centred = [&] { return x - reduce(Reduction::mean, x, {axis}); };
  return centred() / map(Fn::sqrt, reduce(Reduction::mean, map(Fn::pow, centred(), 2.0), {axis}) + 1e-5);
}

TEST_F(Recognise, LayerNormWithItsScaleAndBias) {
  EXPECT_THAT(optimised({standardised(input({kBatch, 3, 8}), 2) * weights({8}) + weights({8})}),
              ElementsAre("layer_norm"));
}

TEST_F(Recognise, LayerNormOverTheChannelsOfAnImage) {
  const Value y = weights({6, 1, 1}) * standardised(conv(input({kBatch, 3, 4, 4}), 6, 1), 1) + weights({6, 1, 1});
  EXPECT_THAT(optimised({y}), ElementsAre("transpose", "conv", "add", "layer_norm", "transpose"));
}

TEST_F(Recognise, RmsNorm) {
  const Value x = input({kBatch, 3, 8});
  const Value inverse = 1.0 / map(Fn::sqrt, reduce(Reduction::mean, map(Fn::pow, x, 2.0), {2}) + 1e-6);
  EXPECT_THAT(optimised({weights({8}) * (x * inverse)}), ElementsAre("rms_norm"));
}

TEST_F(Recognise, GroupNormWrittenAsAnInstanceNorm) {
  const Value x = conv(input({kBatch, 3, 4, 5}), 6, 1);
  const Value rows = move_axis(reshape(x, {kBatch, 2, 60}), 1, 2);
  const Value normed = move_axis(before.emit(GroupNorm{2, 1e-5}, {rows, weights({2}), weights({2})}), 2, 1);
  const Value y = reshape(normed, x.shape()) * weights({6, 1, 1}) + weights({6, 1, 1});
  EXPECT_THAT(optimised({map(Fn::relu, y)}),
              ElementsAre("transpose", "conv", "add", "group_norm", "relu", "transpose"));
}

TEST_F(Recognise, Softmax) {
  const Value x = input({kBatch, 5, 3});
  const Value powers = map(Fn::exp, x - reduce(Reduction::max, x, {1}));
  EXPECT_THAT(optimised({powers / reduce(Reduction::sum, powers, {1})}), ElementsAre("softmax"));
}

}  // namespace
}  // namespace cutaway
