#include "backends/cpu/trial.h"

namespace cutaway::cpu {
namespace {

using testing::Contains;
using testing::StartsWith;

Value conv(Graph& graph, Value x, const Ints& filters, const Window& window, int64_t groups = 1) {
  return graph.emit(Conv{window, groups}, {x, random_constant(graph, filters, x.dtype())});
}

Value biased(Graph& graph, Value x) { return x + random_constant(graph, {x.dim(-1).value()}, x.dtype()); }

// Epilogues for the registers, for an activation on the tile, and for the interpreter.
Value with_epilogue(Graph& graph, Value x, int kind) {
  const auto residual = [&] { return input(graph, to_ints(x.shape()), x.dtype()); };
  if (kind % 4 == 0) return map(Fn::relu, biased(graph, x) + residual());
  if (kind % 4 == 1) return map(Fn::gelu, biased(graph, x));
  if (kind % 4 == 2) return map(Fn::abs, biased(graph, x)) * residual();
  return clamp(x, -0.5, 0.75);
}

using CpuProducts = testing::TestWithParam<DType>;
INSTANTIATE_TEST_SUITE_P(Of, CpuProducts, testing::Values(DType::f32, DType::bf16),
                         [](const auto& test) { return formatted("{}", test.param); });

TEST_P(CpuProducts, MultipliesEveryShapeOfTile) {
  int kind = 0;
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 13}) {
    for (const int64_t columns : {1, 7, 16, 24, 31, 48, 59, 64, 100}) {
      check_tactics([&](Graph& g) {
        return with_epilogue(g, matmul(input(g, {rows, 11}, GetParam()), random_constant(g, {11, columns}, GetParam())),
                             kind++);
      });
    }
  }
}

TEST_P(CpuProducts, CutsLargeProductsIntoBlocksAndSlices) {
  int kind = 0;
  for (const Ints& mkn : {Ints{9, 7001, 70}, Ints{301, 33, 50}, Ints{11, 3600, 200}, Ints{1100, 40, 3}}) {
    check_tactics([&](Graph& g) {
      return with_epilogue(
          g, matmul(input(g, {mkn[0], mkn[1]}, GetParam()), random_constant(g, {mkn[1], mkn[2]}, GetParam())), kind++);
    });
  }
}

TEST(CpuGemm, TakesFewColumnsAlongTheDepth) {
  int kind = 0;
  for (const int64_t columns : {1, 2, 3, 4, 5, 7}) {
    check_tactics([&](Graph& g) {
      return with_epilogue(g, matmul(input(g, {columns + 3, 7001}), random_constant(g, {7001, columns})), kind++);
    });
    check_tactics([&](Graph& g) {
      return with_epilogue(g, conv(g, input(g, {2, 7, 9, 140}), {2 * columns, 5, 5, 70}, window(2, 1, 2), 2), kind);
    });
    check_tactics([&](Graph& g) { return matmul(input(g, {3, 9, 500}), input(g, {3, 500, columns})); });
  }
}

TEST_P(CpuProducts, ShufflesPixelsAsItStores) {
  for (const int64_t factor : {2, 3}) {
    check_tactics([&](Graph& g) {
      const Value y = conv(g, input(g, {2, 5, 70, 8}, GetParam()), {9 * factor * factor, 3, 3, 8}, window(2, 1, 1));
      return transpose(reshape(y, {2, 5, 70, 9, factor, factor}), {0, 3, 1, 4, 2, 5});
    });
  }
}

TEST_P(CpuProducts, ReadsBatchesAndViewsInPlace) {
  check_tactics([](Graph& g) {
    return matmul(input(g, {2, 3, 9, 20}, GetParam()), transpose(input(g, {3, 70, 20}, GetParam()), {0, 2, 1}));
  });
  check_tactics(
      [](Graph& g) { return matmul(input(g, {9, 20}, GetParam()), random_constant(g, {4, 20, 18}, GetParam())); });
  check_tactics([](Graph& g) {
    return matmul(slice(input(g, {2, 9, 40}, GetParam()), 2, 3, 17), input(g, {17, 33}, GetParam()));
  });
  check_tactics([](Graph& g) {
    return matmul(transpose(input(g, {20, 9}, GetParam()), {1, 0}),
                  slice(random_constant(g, {20, 50}, GetParam()), 1, 5, 19, 2));
  });
  check_tactics([](Graph& g) {
    const Value heads =
        reshape(matmul(input(g, {2, 9, 20}, GetParam()), random_constant(g, {20, 120}, GetParam())), {2, 9, 5, 24});
    return transpose(heads, {0, 2, 1, 3});
  });
}

TEST(CpuGemm, TakesOtherTypes) {
  for (const DType dtype : {DType::f16, DType::f64, DType::i32}) {
    check_tactics(
        [&](Graph& g) { return biased(g, matmul(input(g, {9, 20}, dtype), random_constant(g, {20, 35}, dtype))); });
    check_tactics([&](Graph& g) { return conv(g, input(g, {1, 6, 7, 16}, dtype), {20, 3, 3, 16}, window(2, 1, 1)); });
  }
  check_tactics([](Graph& g) { return biased(g, matmul(input(g, {9, 0}), input(g, {0, 5}))); });
}

// Sums of small whole numbers are exact, so one product that is missed or counted twice shows.
TEST(CpuGemm, PairsEveryElementOfBf16Once) {
  const auto whole = [](const Ints& shape, int seed) {
    return random_tensor(DType::i8, shape, seed, -3, 4).converted(DType::bf16);
  };
  const auto check = [&](const Op& op, const Ints& left, const Ints& right) {
    Graph graph;
    begin_node(graph, "node");
    graph.add_output("y", graph.emit(op, {input(graph, left, DType::bf16), constant(graph, whole(right, 1))}));
    check_tactics(graph, {whole(left, 2)}, 0);
  };
  for (const int64_t depth : {1, 2, 9, 7001}) check(MatMul{}, {7, depth}, {depth, 70});
  for (const int64_t channels : {3, 33, 901}) check(Conv{window(2, 2, 1)}, {1, 5, 4, channels}, {70, 3, 3, channels});
}

TEST_P(CpuProducts, SlidesEveryKindOfWindow) {
  struct Case {
    Ints image;
    Ints filters;
    Window window;
    int64_t groups = 1;
  };
  const std::vector<Case> cases{
      {{2, 15, 17, 3}, {20, 7, 7, 3}, window(2, 2, 3)},
      {{1, 9, 8, 40}, {33, 3, 3, 40}, window(2, 2, 1)},
      {{1, 9, 8, 40}, {70, 1, 1, 40}, window(2, 2, 0)},
      {{1, 3, 2, 5}, {4, 3, 5, 5}, window(2, 1, 6)},
      {{1, 9, 9, 6}, {8, 3, 2, 6}, {{1, 2}, {2, 3}, {0, 2}, {1, 0}}},
      {{1, 8, 15, 40}, {20, 3, 3, 40}, window(2, 1, 12, 12)},
      {{1, 3, 3, 900}, {17, 3, 3, 900}, window(2, 2, 1)},
      {{2, 50, 10}, {12, 3, 10}, window(1, 1, 1)},
      {{1, 4, 5, 6, 7}, {9, 3, 3, 3, 7}, window(3, 1, 1)},
      {{2, 7, 7, 24}, {60, 3, 3, 8}, window(2, 1, 1), 3},
      {{1, 7, 7, 3}, {6, 3, 3, 1}, window(2, 1, 1), 3},
  };
  int kind = 0;
  for (const Case& c : cases) {
    check_tactics([&](Graph& g) {
      return with_epilogue(g, conv(g, input(g, c.image, GetParam()), c.filters, c.window, c.groups), kind++);
    });
  }
  check_tactics([](Graph& g) {
    return g.emit(Conv{window(2, 1, 1)}, {input(g, {1, 5, 5, 4}, GetParam()), input(g, {19, 3, 3, 4}, GetParam())});
  });
}

TEST(CpuConv, UsesWinogradOnRaggedImages) {
  int kind = 0;
  for (const Ints& image : {Ints{2, 19, 22, 35}, Ints{1, 30, 27, 32}, Ints{9, 6, 6, 70}, Ints{1, 14, 14, 100}}) {
    const Names names = check_tactics([&](Graph& g) {
      const int64_t outputs = 70 + kind;
      return with_epilogue(g, conv(g, input(g, image), {outputs, 3, 3, image[3]}, window(2, 1, kind == 1 ? 0 : 1)),
                           kind);
    });
    EXPECT_THAT(names, Contains(StartsWith("winograd")));
    ++kind;
  }
}

TEST(CpuConv, UsesWinogradOnBf16) {
  for (int kind = 0; kind < 4; ++kind) {
    const Names names = check_tactics([&](Graph& g) {
      return with_epilogue(g, conv(g, input(g, {1, 30, 27, 70}, DType::bf16), {75, 3, 3, 70}, window(2, 1, 1)), kind);
    });
    EXPECT_THAT(names, Contains(StartsWith("winograd")));
  }
}

TEST_P(CpuProducts, HasDepthwiseKernelsForEveryWindow) {
  int kind = 0;
  for (const int64_t taps : {2, 3, 5, 7}) {
    for (const Window& how :
         {window(2, 1, taps / 2), window(2, 2, taps / 2), window(2, 1, 1, 2), window(2, 1, 8, 3), window(2, 2, 3, 2)}) {
      const Names names = check_tactics([&](Graph& g) {
        return with_epilogue(g, conv(g, input(g, {2, 12, 37, 21}, GetParam()), {21, taps, taps, 1}, how, 21), kind++);
      });
      EXPECT_THAT(names, Contains("depthwise"));
    }
  }
  check_tactics([](Graph& g) { return conv(g, input(g, {2, 30, 32}, GetParam()), {32, 3, 1}, window(1, 1, 1), 32); });
}

TEST_P(CpuProducts, HasKernelsForNarrowGroups) {
  int kind = 0;
  for (const int64_t width : {4, 8, 16}) {
    for (const Window& how : {window(2, 1, 1), window(2, 2, 1), Window{{3, 1}, {2, 1}, {0, 4}, {1, 0}}}) {
      const Names names = check_tactics([&](Graph& g) {
        return with_epilogue(
            g, conv(g, input(g, {2, 6, 33, 5 * width}, GetParam()), {5 * width, 2 + kind % 2, 3, width}, how, 5), kind);
      });
      EXPECT_THAT(names, Contains("narrow groups"));
      ++kind;
    }
  }
}

TEST_P(CpuProducts, Transposes) {
  int kind = 0;
  for (const int64_t groups : {1, 2}) {
    for (const Window& how : {window(2, 2, 1), window(2, 1, 0), Window{{2, 3}, {1, 2}, {0, 1}, {-1, 0}}}) {
      check_tactics([&](Graph& g) {
        const Value filters = random_constant(g, {10, 3, 3, 8 / groups}, GetParam());
        return with_epilogue(g, g.emit(ConvTranspose{how, groups}, {input(g, {2, 5, 6, 8}, GetParam()), filters}),
                             kind++);
      });
    }
  }
  for (const Ints& image : {Ints{1, 1, 1, 64}, Ints{2, 13, 17, 64}}) {
    for (const int64_t outputs : {3, 70}) {
      check_tactics([&](Graph& g) {
        const Value filters = random_constant(g, {outputs, 4, 4, 64}, GetParam());
        return with_epilogue(
            g, g.emit(ConvTranspose{window(2, 2 + kind % 3, 1)}, {input(g, image, GetParam()), filters}), kind);
      });
      ++kind;
    }
  }
}

}  // namespace
}  // namespace cutaway::cpu
