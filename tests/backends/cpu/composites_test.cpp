#include <limits>

#include "backends/cpu/trial.h"

namespace cutaway::cpu {
namespace {

using testing::Contains;
using testing::ElementsAre;

TEST(CpuNorms, NormaliseRowsOfAnyLength) {
  for (const int64_t n : {9, 16, 33, 1000}) {
    const auto rows = [&](Graph& g) { return input(g, {2, 7, n}) + 3.0; };
    EXPECT_THAT(
        check_tactics([&](Graph& g) { return g.emit(LayerNorm{2, 1e-5}, {rows(g), input(g, {n}), input(g, {n})}); }),
        Contains("by rows"));
    check_tactics([&](Graph& g) {
      return g.emit(LayerNorm{1, 1e-5}, {rows(g), scalar(g, DType::f32, 1.0), scalar(g, DType::f32, 0.0)});
    });
    check_tactics([&](Graph& g) { return g.emit(RmsNorm{2, 1e-5}, {rows(g), input(g, {n})}); });
    check_tactics([&](Graph& g) { return g.emit(Softmax{2}, {rows(g) * 20.0}); });
    check_tactics([&](Graph& g) { return g.emit(Softmax{2, true}, {rows(g)}); });
  }
}

TEST(CpuNorms, NormaliseGroups) {
  for (const int64_t groups : {1, 6, 42}) {
    const Names names = check_tactics([&](Graph& g) {
      return g.emit(GroupNorm{groups, 1e-5}, {input(g, {3, 19, 23, 42}) + 5.0, input(g, {42}), input(g, {42})});
    });
    EXPECT_THAT(names, Contains("by channels"));
  }
}

TEST(CpuNorms, TakeHalves) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    for (const int64_t n : {9, 42, 1000}) {
      const auto rows = [&](Graph& g) { return input(g, {2, 7, n}, dtype); };
      check_tactics(
          [&](Graph& g) { return g.emit(LayerNorm{2, 1e-5}, {rows(g), input(g, {n}), input(g, {n}, dtype)}); });
      check_tactics([&](Graph& g) { return g.emit(RmsNorm{2, 1e-5}, {rows(g), input(g, {n})}); });
    }
    const Names names = check_tactics([&](Graph& g) {
      return g.emit(GroupNorm{6, 1e-5}, {input(g, {3, 19, 23, 42}, dtype), input(g, {42}), input(g, {42})});
    });
    EXPECT_THAT(names, Contains("by channels"));
  }
}

TEST(CpuAttention, TakesOddSizesInBf16) {
  for (const bool causal : {false, true}) {
    for (const int64_t depth : {1, 21, 32}) {
      check_tactics([&](Graph& g) {
        const auto heads = [&](const Ints& shape) { return input(g, shape, DType::bf16); };
        Values operands{heads({2, 53, 4, depth}), heads({2, 77, 2, depth}), heads({2, 77, 2, 70})};
        if (depth == 21) operands.push_back(input(g, {4, 53, 77}));
        return g.emit(Attention{depth == 1 ? -0.7 : 0.7, causal}, operands);
      });
    }
  }
}

TEST(CpuAttention, TakesRaggedSizesMasksAndSharedHeads) {
  for (const bool causal : {false, true}) {
    for (const Ints& mask : {Ints{}, Ints{2, 1, 1, 77}, Ints{4, 53, 77}, Ints{53, 1}}) {
      const Names names = check_tactics([&](Graph& g) {
        Values operands{input(g, {2, 53, 4, 21}), input(g, {2, 77, 2, 21}), input(g, {2, 77, 2, 70})};
        if (!mask.empty()) operands.push_back(input(g, mask));
        return g.emit(Attention{0.7, causal}, operands);
      });
      EXPECT_THAT(names, ElementsAre("tiled attention"));
    }
  }
}

TEST(CpuAttention, ReadsSlicesOfOneProjectionInHalfPrecision) {
  check_tactics([](Graph& g) {
    const Value all = input(g, {1, 10, 9, 16}, DType::f16);
    return g.emit(Attention{0.25}, {slice(all, 2, 0, 3), slice(all, 2, 3, 3), slice(all, 2, 6, 3)});
  });
}

TEST(CpuAttention, GivesZerosOrNanForAQueryThatSeesNothing) {
  constexpr double kHidden = -std::numeric_limits<double>::infinity();
  constexpr double kLowest = std::numeric_limits<float>::lowest();
  for (const bool zero : {false, true}) {
    check_tactics([&](Graph& g) {
      const Value x = input(g, {1, 3, 1, 8});
      const Tensor mask =
          Tensor::from_reals(DType::f32, {3, 3}, {0, kHidden, 0, kHidden, kHidden, kHidden, kLowest, 0, 0});
      return g.emit(Attention{1, false, zero}, {x, x, x, constant(g, mask)});
    });
  }
}

TEST(CpuAnchors, RunOnTheEvaluator) {
  EXPECT_THAT(check_tactics([](Graph& g) { return g.emit(Scan{Reduction::sum, 1}, {input(g, {3, 9})}); }),
              ElementsAre("evaluator"));
}

}  // namespace
}  // namespace cutaway::cpu
