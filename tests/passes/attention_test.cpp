#include <limits>

#include "networks.h"

namespace cutaway {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// Five tokens, and four heads of depth two.
class RecogniseAttention : public Passes {
 protected:
  Value heads(int64_t count = 4) {
    return transpose(reshape(linear(x, count * 2), {kBatch, 5, count, 2}), {0, 2, 1, 3});
  }
  static Value scores(Value q, Value k) { return matmul(q, move_axis(k, k.rank() - 1, k.rank() - 2)); }
  Value projected(Value mixed) { return linear(reshape(transpose(mixed, {0, 2, 1, 3}), x.shape()), 8); }

  void expect_three_layers(Value y) {
    std::vector<std::string> names = without_reshapes(optimised({y}));
    std::erase_if(names, [](const std::string& name) { return name == "slice" || name == "select"; });
    EXPECT_THAT(names, ElementsAre("matmul", "add", "attention", "matmul", "add")) << to_string(after);
  }

  Value x = input({kBatch, 5, 8});
};

TEST_F(RecogniseAttention, WithSplitScalesAPaddingMaskAndANanGuard) {
  const Value visible = broadcast(input({kBatch, 1, 1, 5}, DType::boolean), {kBatch, 1, 5, 5});
  const Value mask = select(visible, scalar(before, DType::f32, 0), kHidden);
  const Value flat_keys = transpose(reshape(heads(), {kBatch * 4, 5, 2}), {0, 2, 1});
  node("scores");
  const Value raw = matmul(heads() * 0.84, reshape(flat_keys, {kBatch, 4, 2, 5}) * 0.84);
  node("softmax");
  const Value weights = softmax(raw + mask);
  node("mix");
  expect_three_layers(projected(matmul(select(map(Fn::is_nan, weights), 0.0, weights), heads())));

  const Value attention = find("attention");
  EXPECT_NEAR(attention.as<Attention>()->scale, 0.84 * 0.84, 1e-6);
  EXPECT_TRUE(attention.as<Attention>()->zero_masked_rows);
  EXPECT_EQ(attention.operand(3).shape(), (Shape{kBatch, 1, 1, 5}));
  EXPECT_THAT(origin_names(attention), testing::IsSupersetOf({"scores", "softmax", "mix"}));
}

TEST_F(RecogniseAttention, SequenceFirstWithPackedProjectionsAndHeadsInTheBatch) {
  const Value packed = reshape(linear(transpose(x, {1, 0, 2}), 24), {1, 5, kBatch, 3, 8});
  const Value parts = squeeze(transpose(packed, {3, 1, 2, 0, 4}), 3);
  const auto part = [&](int index) {
    return transpose(reshape(gather(parts, scalar(before, DType::i64, index), 0), {5, kBatch * 4, 2}), {1, 0, 2});
  };
  const Value mixed = matmul(softmax(scores(part(0) * 0.7, part(1))), part(2));
  const Value rows = linear(reshape(transpose(mixed, {1, 0, 2}), {kBatch * 5, 8}), 8);
  expect_three_layers(transpose(reshape(rows, {5, kBatch, 8}), {1, 0, 2}));
}

TEST_F(RecogniseAttention, WithABiasAndAMaskForEachWindow) {
  const auto windows = [&] { return input({kBatch * 2, 4, 5, 2}); };
  const Value biased = scores(windows(), windows()) / 1.4 + weights({1, 4, 5, 5});
  const Value masked = reshape(biased, {kBatch, 2, 4, 5, 5}) + weights({1, 2, 1, 5, 5});
  EXPECT_THAT(optimised({matmul(softmax(reshape(masked, biased.shape())), windows())}), Not(Contains("matmul")));
}

TEST_F(RecogniseAttention, CausalWithGroupedKeys) {
  const auto repeated = [&] {
    return reshape(broadcast(unsqueeze(heads(2), 2), {kBatch, 2, 2, 5, 2}), {kBatch, 4, 5, 2});
  };
  const Value past = map(Fn::less_equal, iota(before, 5), unsqueeze(iota(before, 5), 1));
  expect_three_layers(projected(matmul(softmax(select(past, scores(heads(), repeated()), kHidden)), repeated())));
  EXPECT_TRUE(find("attention").as<Attention>()->causal);
  EXPECT_EQ(find("attention").node().operands().size(), 3);
  EXPECT_EQ(find("attention").operand(1).dim(2), 2);
}

TEST_F(RecogniseAttention, CausalWithPadding) {
  const Value past = map(Fn::less_equal, iota(before, 5), unsqueeze(iota(before, 5), 1));
  const Value visible = map(Fn::bit_and, past, input({kBatch, 1, 1, 5}, DType::boolean));
  const Value weights = softmax(scores(heads(), heads()) + select(visible, scalar(before, DType::f32, 0), kHidden));
  expect_three_layers(projected(matmul(select(map(Fn::is_nan, weights), 0.0, weights), heads())));
  EXPECT_TRUE(find("attention").as<Attention>()->causal);
  EXPECT_EQ(find("attention").operand(3).shape(), (Shape{kBatch, 1, 1, 5}));
}

TEST_F(RecogniseAttention, WithOneKeyHeadForAll) {
  expect_three_layers(projected(matmul(softmax(scores(heads(), heads(1))), heads(1))));
  EXPECT_EQ(find("attention").operand(2).dim(2), 1);
}

TEST_F(RecogniseAttention, WithAMaskThatIsScaledToo) {
  const Value masked = (scores(x, x) + input({kBatch, 1, 5})) * 0.3;
  EXPECT_THAT(optimised({matmul(softmax(masked), x)}), Contains("attention"));
}

TEST_F(RecogniseAttention, NotWhereItsWeightsAreAnOutput) {
  const Value weights = softmax(scores(heads(), heads()));
  EXPECT_THAT(optimised({matmul(weights, heads()), weights}), Not(Contains("attention")));
  EXPECT_THAT(misses(), HasSubstr("recognise_attention: the attention weights have another reader"));
}

TEST_F(RecogniseAttention, NotWhereAFillIsTooMildToBeAdded) {
  const Value masked = select(input({kBatch, 1, 1, 5}, DType::boolean), scores(heads(), heads()), -3.0);
  EXPECT_THAT(optimised({matmul(softmax(masked), heads())}), Not(Contains("attention")));
}

}  // namespace
}  // namespace cutaway
