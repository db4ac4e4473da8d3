#include "backends/cpu/trial.h"

namespace cutaway::cpu {
namespace {

using testing::Contains;

// Large enough to outgrow the largest cache that the back end plans for.
Value widened(Graph& graph) {
  const Value wide =
      graph.emit(Conv{window(2, 1, 0)}, {input(graph, {2, 75, 73, 5}), random_constant(graph, {50, 1, 1, 5})});
  return clamp(wide + random_constant(graph, {50}), 0, 1);
}

TEST(CpuJoined, FeedsADepthwiseConvolutionRowByRow) {
  for (const Window& how : {window(2, 2, 1), window(2, 4, 3, 2)}) {
    const Names names = check_tactics([&](Graph& g) {
      return map(Fn::silu, g.emit(Conv{how, 50}, {widened(g), random_constant(g, {50, 3, 3, 1})}));
    });
    EXPECT_THAT(names, Contains("gemm into depthwise"));
  }
}

TEST(CpuJoined, FeedsAProductBlockByBlock) {
  const Names names = check_tactics(
      [](Graph& g) { return matmul(widened(g), random_constant(g, {50, 7})) * input(g, {2, 75, 73, 7}); });
  EXPECT_THAT(names, Contains("gemm into gemm"));
}

}  // namespace
}  // namespace cutaway::cpu
