#include "backends/cpu/backend.h"
#include "backends/cpu/trial.h"

namespace cutaway::cpu {
namespace {

using testing::Contains;

// Large enough to outgrow the largest cache that the back end plans for.
Value widened(Graph& graph, DType dtype) {
  const Value wide = graph.emit(Conv{window(2, 1, 0)}, {input(graph, {dtype == DType::f32 ? 2 : 4, 75, 73, 5}, dtype),
                                                        random_constant(graph, {50, 1, 1, 5}, dtype)});
  return clamp(wide + random_constant(graph, {50}, dtype), 0, 1);
}

// Without bf16 instructions, nothing is joined in that type.
std::vector<DType> joined_types() {
  limit_instruction_set("avx512");
  return describe_processor().has_bf16 ? std::vector{DType::f32, DType::bf16} : std::vector{DType::f32};
}

TEST(CpuJoined, FeedsADepthwiseConvolutionRowByRow) {
  for (const DType dtype : joined_types()) {
    for (const Window& how : {window(2, 2, 1), window(2, 4, 3, 2)}) {
      const Names names = check_tactics([&](Graph& g) {
        return map(Fn::silu, g.emit(Conv{how, 50}, {widened(g, dtype), random_constant(g, {50, 3, 3, 1}, dtype)}));
      });
      EXPECT_THAT(names, Contains("gemm into depthwise"));
    }
  }
}

TEST(CpuJoined, FeedsAProductBlockByBlock) {
  for (const DType dtype : joined_types()) {
    const Names names = check_tactics([&](Graph& g) {
      const Value narrow = matmul(widened(g, dtype), random_constant(g, {50, 7}, dtype));
      return narrow * input(g, to_ints(narrow.shape()), dtype);
    });
    EXPECT_THAT(names, Contains("gemm into gemm"));
  }
}

}  // namespace
}  // namespace cutaway::cpu
