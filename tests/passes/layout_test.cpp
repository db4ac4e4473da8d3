#include <random>

#include "networks.h"

namespace cutaway {
namespace {

using Layout = Passes;

Value relu(Value x) { return map(Fn::relu, x); }

TEST_F(Layout, LeavesAResidualBlockChannelsLast) {
  const Value stem = relu(conv(input({kBatch, 3, 6, 6}), 4, 3, 1, 1));
  const Value block = relu(conv(relu(conv(stem, 4, 1)), 4, 3, 1, 1) + stem);
  const Value pooled = reshape(reduce(Reduction::mean, block, {2, 3}), {kBatch, 4});
  EXPECT_THAT(optimised({linear(pooled, 5)}),
              ElementsAre("transpose", "conv", "add", "relu", "conv", "add", "relu", "conv", "add", "add", "relu",
                          "reduce", "reshape", "matmul", "add"));
}

TEST_F(Layout, RemembersHowAValueEqualsItsOnnxTensor) {
  const Value hidden = relu(conv(input({kBatch, 3, 5, 6}), 4, 1));
  before.add_alias(hidden, "hidden");
  optimised({conv(hidden, 2, 3)});
  const std::vector<Alias>& aliases = result().operand(0).operand(0).operand(0).node().aliases();
  ASSERT_EQ(aliases.size(), 1);
  EXPECT_EQ(aliases[0].tensor, "hidden");
  EXPECT_EQ(joined(aliases[0].views, " "), "transpose<[0,3,1,2]>");
}

TEST_F(Layout, PassesConcatSlicePadGatherAndSqueezeExcite) {
  const Value x = conv(input({kBatch, 3, 6, 5}), 4, 1);
  const Value gate = map(Fn::sigmoid, linear(reshape(reduce(Reduction::mean, x, {2, 3}), {kBatch, 4}), 4));
  const Value both = concat({x * reshape(gate, {kBatch, 4, 1, 1}), slice(x, 1, 1, 2)}, 1);
  const Value padded = before.emit(Pad{{0, 1, 2, 0}, {0, 0, 0, 1}}, {both, scalar(before, DType::f32, 2)});
  const Value rows = constant(before, Tensor::from_ints(DType::i64, {5}, {0, 0, 1, 3, 7}));
  EXPECT_THAT(optimised({conv(gather(padded, rows, 2), 2, 3)}), Contains("transpose").Times(2));
}

TEST_F(Layout, KeepsOneTransposeForAChannelShuffle) {
  const Value x = conv(input({kBatch, 3, 4, 5}), 6, 1);
  const Value shuffled = reshape(transpose(reshape(x, {kBatch, 2, 3, 4, 5}), {0, 2, 1, 3, 4}), x.shape());
  EXPECT_THAT(without_reshapes(optimised({conv(slice(shuffled, 1, 3, 3), 2, 3)})),
              ElementsAre("transpose", "conv", "add", "transpose", "slice", "conv", "add", "transpose"));
}

TEST_F(Layout, FoldsAFlattenIntoTheWeightsAfterIt) {
  const Value x = conv(input({kBatch, 3, 4, 5}), 6, 1);
  EXPECT_THAT(optimised({linear(reshape(x, {kBatch, 120}), 7)}),
              ElementsAre("transpose", "conv", "add", "reshape", "matmul", "add"));
}

TEST_F(Layout, MultipliesPatchesThatDoNotOverlap) {
  const Value patches = conv(input({kBatch, 3, 9, 8}), 256, 4, 4);
  EXPECT_THAT(without_reshapes(optimised({transpose(reshape(patches, {kBatch, 256, 4}), {0, 2, 1})})),
              ElementsAre("slice", "transpose", "matmul", "add"));
}

// Chains of movement and arithmetic, some of whose links have a second reader.
class RandomLayout : public Passes, public testing::WithParamInterface<int> {
 protected:
  int below(int limit) { return static_cast<int>(random_() % limit); }

  Value regrouped(Value x) {
    Shape shape = x.shape();
    const int axis = below(x.rank());
    if (axis + 1 < x.rank() && below(2) == 0) {
      shape[axis] = shape[axis] * shape[axis + 1];
      shape.erase(shape.begin() + axis + 1);
    } else if (x.rank() < 6) {
      const Size part = floor_modulo(shape[axis], 2) == 0 ? 2 : 1;
      shape[axis] = floor_divide(shape[axis], part);
      shape.insert(shape.begin() + axis + below(2), part);
    }
    return reshape(x, shape);
  }

  Value step(Value x) {
    const int axis = below(x.rank());
    const Size& length = x.dim(axis);
    Ints order = identity_permutation(x.rank());
    std::ranges::shuffle(order, random_);
    const bool has_columns = x.rank() > 1 && x.dim(-1).is_constant();
    // clang-format off
    switch (below(16)) {
      case 0: case 1: case 2: case 3: return transpose(x, order);
      case 4: case 5: case 6: return regrouped(x);
      case 7: return x + map(Fn::tanh, x);
      case 8: return x - reduce(Reduction::max, x, {axis}) * 0.5;
      case 9: return length.is_constant() ? slice(x, axis, length - 1, ceil_divide(length, 2), -2) : x;
      case 10: return concat({x, -x}, axis);
      case 11: return has_columns ? linear(x, 2 + below(3)) : x;
      case 12: return has_columns ? x * weights({x.dim(-1).value()}) : x;
      case 13: return x + input(x.shape().front() == kBatch && is_static({x.shape().begin() + 1, x.shape().end()}) ? x.shape() : Shape{});
      case 14: return x.rank() > 1 && length.is_constant() ? gather(x, scalar(before, DType::i64, -1), axis) : x;
      default: return before.emit(Softmax{axis}, {x});
    }
    // clang-format on
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
};

TEST_P(RandomLayout, KeepsTheAnswers) {
  for (int round = 0; round < 25; ++round) {
    before = Graph();
    Value x = conv(input({kBatch, 2, 4, 6}), 4, 1);
    Values outputs;
    for (int length = 0; length < 12; ++length) {
      x = step(x);
      if (below(10) == 0) outputs.push_back(x);
    }
    outputs.push_back(x);
    optimised(outputs);
    simplified(1 + round % 2);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomLayout, testing::Range(0, 8));

}  // namespace
}  // namespace cutaway
