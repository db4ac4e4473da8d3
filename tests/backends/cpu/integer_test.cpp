#include "backends/cpu/simd/amx.h"
#include "backends/cpu/trial.h"

namespace cutaway::cpu {
namespace {

using enum DType;
using testing::ElementsAre;

Value quantised(Value x, double scale, int zero) { return cast(clamp(map(Fn::round, x / scale) + zero, 0, 255), u8); }
Value dequantised(Value x, double scale, int zero) { return (cast(x, f32) - zero) * scale; }

constexpr int kEpilogues = 8;

// The sums as they are, and what Q/DQ models do with them.
Value with_epilogue(Graph& graph, Value sums, int kind) {
  if (kind == 0) return sums;
  const int64_t columns = sums.dim(-1).value();
  const Value scales = constant(graph, random_tensor(f32, {columns}, 1, 1e-5, 3e-5));
  const Value y = cast(sums - random_constant(graph, {columns}, i32), f32) * scales + random_constant(graph, {columns});
  const auto residual = [&] { return dequantised(input(graph, to_ints(sums.shape()), u8), 0.0117, 131); };
  if (kind == 1) return y;
  if (kind == 2) return quantised(map(Fn::relu, y), 0.013, 5);
  if (kind == 3) return quantised(y + residual(), 0.023, 100);
  if (kind == 4) return quantised(residual() + dequantised(quantised(y, 0.0213, 120), 0.0213, 120), 0.0171, 0);
  if (kind == 5) return quantised(clamp(y, -0.5, 0.75), 0.013, 100);
  if (kind == 6) return quantised(y, 1e-12, 7);  // The quotient overflows i32.
  return quantised(map(Fn::gelu, y), 0.013, 20);
}

void check(const Op& op, const Ints& left, const Ints& right, const std::string& tactic) {
  for (int kind = 0; kind < kEpilogues; ++kind) {
    SCOPED_TRACE(kind);
    Graph graph;
    begin_node(graph, "node");
    const Value x = input(graph, left, u8);
    const Value sums = graph.emit(op, {x, constant(graph, random_tensor(i8, right, 2, -128, 128))});
    graph.add_output("y", with_epilogue(graph, sums, kind));
    std::vector<Tensor> inputs;
    for (const Value in : graph.inputs()) inputs.push_back(random_tensor(u8, to_ints(in.shape()), 3, 0, 256));
    // A value that lies within f32's rounding of a half may fall to either side.
    Names names = check_tactics(graph, inputs, kind == 0 ? 0 : kind == 1 ? 1e-6 : 5e-4);
    if (simd::has_amx()) names.erase("int8 gemm on amx");
    EXPECT_THAT(names, ElementsAre(tactic));
  }
}

TEST(CpuInteger, MultipliesMatrices) {
  check(MatMul{}, {83, 21}, {21, 150}, "int8 gemm");
  check(MatMul{}, {1, 4}, {4, 1000}, "int8 gemm");
  check(MatMul{}, {2, 7, 130}, {130, 33}, "int8 gemm");
  check(MatMul{}, {131, 67}, {67, 83}, "int8 gemm");
  for (const int64_t columns : {16, 24, 32, 48, 96}) check(MatMul{}, {columns / 8 + 1, 16}, {16, columns}, "int8 gemm");
}

void expect_exact(const Op& op, const Tensor& x, const Tensor& weights) {
  Graph graph;
  begin_node(graph, "node");
  graph.add_output("y", graph.emit(op, {input(graph, x.shape(), u8), constant(graph, weights)}));
  check_tactics(graph, {x}, 0);
}

// Bytes that are all near `usual`, but for larger ones so far apart.
Tensor with_outliers(const Ints& shape, int usual, int64_t apart) {
  Tensor x = random_tensor(u8, shape, 3, usual - 2, usual + 1);
  for (int64_t i = 5; i < x.count(); i += apart) x.set(i, i % 3 == 0 ? 255 : usual + 1 + i % 23);
  return x;
}

// Without VNNI, eight of 31 or two of 128 just fit 16 bits with the largest weights. Larger ones must be taken out.
TEST(CpuInteger, SumsExactlyWhereBytesWouldSaturate) {
  for (const int64_t depth : {12, 40, 203}) {
    Tensor weights = random_tensor(i8, {depth, 58}, 2, -128, 128);
    for (int64_t k = 0; k < depth; ++k) {
      // Some runs have one limit for their first pairs and another for their second, and some have small weights only.
      weights.set(k * 58 + 7, k / 16 % 2 == 0 || k % 4 < 2 ? -128 : 0);
      weights.set(k * 58 + 57, k / 16 % 2 == 0 ? 127 : 0);
      for (int64_t c = 0; k / 16 % 3 == 2 && c < 58; ++c) weights.set(k * 58 + c, c % 5 - 2);
    }
    for (const int usual : {31, 128}) {
      for (const int64_t apart : {1 << 20, 401, 151, 7}) {
        SCOPED_TRACE(formatted("{} {} {}", depth, usual, apart));
        expect_exact(MatMul{}, with_outliers({101, depth}, usual, apart), weights);
      }
    }
  }
  Tensor filters = random_tensor(i8, {38, 3, 3, 18}, 2, -3, 4);
  for (int64_t i = filters.count() / 2; i < filters.count(); ++i) filters.set(i, -128);
  expect_exact(Conv{window(2, 1, 1), 2}, with_outliers({1, 9, 8, 36}, 31, 401), filters);
}

TEST(CpuInteger, Convolves) {
  check(Conv{window(2, 2, 3)}, {1, 17, 15, 3}, {20, 7, 7, 3}, "int8 gemm");
  check(Conv{window(2, 1, 1)}, {2, 5, 6, 34}, {70, 3, 3, 34}, "int8 gemm");
  check(Conv{window(2, 1, 1), 2}, {1, 5, 6, 36}, {38, 3, 3, 18}, "int8 gemm");
  check(Conv{window(2, 2, 1), 21}, {2, 13, 17, 21}, {21, 3, 3, 1}, "int8 depthwise");
  check(Conv{window(2, 1, 1), 16}, {1, 4, 25, 16}, {16, 3, 3, 1}, "int8 depthwise");
  for (const Window& how : {window(2, 1, 1), window(2, 2, 0), Window{{3, 2}, {2, 1}, {0, 4}, {1, 2}}}) {
    check(Conv{how, 150}, {2, 7, 8, 150}, {150, 3, 3, 1}, "int8 depthwise");
  }
  check(Conv{window(2, 1, 1), 64}, {1, 1, 1, 64}, {64, 3, 3, 1}, "int8 depthwise");
  check(Conv{window(2, 1, 4, 2), 150}, {1, 5, 40, 150}, {150, 5, 5, 1}, "int8 depthwise");
}

}  // namespace
}  // namespace cutaway::cpu
