#include <cmath>
#include <limits>

#include "backends/cpu/trial.h"
#include "support/random_graph.h"

namespace cutaway::cpu {
namespace {

using enum DType;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<Fn> all_functions() {
  std::vector<Fn> all;
  for (int fn = 0; fn <= static_cast<int>(Fn::less_equal); ++fn) all.push_back(static_cast<Fn>(fn));
  return all;
}

bool takes(Fn fn, DType dtype) {
  const bool is_bitwise = fn >= Fn::bit_not && fn <= Fn::shift_right;
  if (dtype == boolean) return (fn >= Fn::bit_not && fn <= Fn::bit_xor) || fn == Fn::select || fn == Fn::equal;
  return is_float(dtype) ? !is_bitwise : fn <= Fn::round || fn == Fn::relu || fn >= Fn::add;
}

Graph every_function_of(DType dtype, const Ints& first, const Ints& second) {
  Graph graph;
  begin_node(graph, "node");
  const Value x = input(graph, first, dtype);
  const Value y = input(graph, second, dtype);
  for (const Fn fn : all_functions()) {
    if (!takes(fn, dtype)) continue;
    const Value result = arity(fn) == 1   ? map(fn, x)
                         : arity(fn) == 2 ? map(fn, x, y)
                                          : select(map(Fn::equal, x, y), x, y);
    graph.add_output(std::string(to_string(fn)), result);
  }
  return graph;
}

TEST(CpuInterpreter, ComputesEveryFunctionOfEveryType) {
  for (const DType dtype : {f32, f64, f16, bf16, boolean, i4, u8, i8, u16, i16, i32, u32, i64, u64}) {
    SCOPED_TRACE(to_string(dtype));
    check_tactics(every_function_of(dtype, {5, 37}, {5, 1}));
  }
}

TEST(CpuInterpreter, IsAccurateAtEveryScaleAndAtSpecialValues) {
  const Graph graph = every_function_of(f32, {1}, {1});
  for (const double x :
       {0.0, 1e-20, -1e-4, 0.3, -0.58, 0.62, -1.5, 4.0, 11.0, -17.0, 80.0, -200.0, 1e20, kInfinity, std::nan("")}) {
    SCOPED_TRACE(x);
    check_tactics(graph, {Tensor::filled(f32, {1}, x), Tensor::filled(f32, {1}, 2.0)}, 3e-6);
  }
}

TEST(CpuInterpreter, CastsBetweenAllTypes) {
  const std::vector<DType> types{f32, f64, f16, bf16, f8e4m3fn, f8e5m2, boolean, u4, u8, i8, i16, i32, u32, i64, u64};
  for (const DType from : types) {
    Graph graph;
    begin_node(graph, "node");
    const Value x = input(graph, {3, 21}, from);
    for (const DType to : types) {
      graph.add_output(std::string(to_string(to)), cast(x, to));
      graph.add_output(formatted("{} turned", to), transpose(cast(x, to), {1, 0}));
    }
    check_tactics(graph, {random_tensor(from, {3, 21}, 1, 0, from == boolean ? 2 : 15)}, 0);
  }
}

TEST(CpuInterpreter, StoresTheInfinityOfACastThatDoesNotSaturate) {
  check_tactics([](Graph& g) { return g.emit(Cast{.to = f8e5m2, .saturate = false}, {input(g, {40}) * 1e5}); }, 0);
}

TEST(CpuInterpreter, ReducesAlongAnyAxes) {
  using enum Reduction;
  for (const DType dtype : {f32, i64, i8}) {
    for (const Ints& axes : {Ints{0}, Ints{1}, Ints{2}, Ints{0, 2}, Ints{0, 1, 2}}) {
      Graph graph;
      begin_node(graph, "node");
      const Value x = input(graph, {3, 70, 41}, dtype);
      for (const Reduction how : {sum, min, max}) graph.add_output(std::string(to_string(how)), reduce(how, x, axes));
      if (dtype != i8) graph.add_output("mean", reduce(mean, x, axes));
      check_tactics(graph);
    }
  }
  check_tactics([](Graph& g) { return reduce(product, input(g, {4, 9}), {1}); });
  check_tactics([](Graph& g) { return reduce(max, input(g, {40, 3}, boolean), {1}); });
  check_tactics([](Graph& g) { return reduce(sum, input(g, {4, 0}), {1}); });
}

TEST(CpuInterpreter, LetsNanWinAReduction) {
  Graph graph;
  begin_node(graph, "node");
  const Value x = input(graph, {9, 70});
  for (const int64_t axis : {0, 1}) graph.add_output(formatted("{}", axis), reduce(Reduction::max, x, {axis}));
  Tensor data = random_tensor(f32, {9, 70});
  for (const int64_t position : {0, 99, 629}) data.set(position, std::nan(""));
  check_tactics(graph, {data});
}

TEST(CpuInterpreter, ChainsReductionsOverManyTiles) {
  check_tactics([](Graph& g) { return g.emit(Softmax{1}, {input(g, {2, 3000, 5})}); });
  check_tactics([](Graph& g) { return g.emit(Softmax{1, true}, {input(g, {3, 5000}, f64)}); });
  check_tactics([](Graph& g) {
    return g.emit(LayerNorm{1, 1e-5}, {input(g, {3, 4100}, f16), input(g, {4100}), input(g, {4100})});
  });
}

TEST(CpuInterpreter, MovesData) {
  check_tactics([](Graph& g) { return transpose(input(g, {2, 67, 35}), {0, 2, 1}); });
  check_tactics([](Graph& g) { return transpose(input(g, {1, 3, 40, 41}), {0, 2, 3, 1}); });
  check_tactics([](Graph& g) { return transpose(input(g, {1, 3, 40, 41}, u8), {0, 2, 3, 1}); });
  check_tactics([](Graph& g) { return slice(input(g, {7, 50}), 1, 48, 16, -3); });
  check_tactics([](Graph& g) { return concat({input(g, {9, 5}), input(g, {9, 30}), input(g, {9, 1})}, 1); });
  check_tactics([](Graph& g) { return g.emit(Pad{{1, 2}, {3, 4}}, {input(g, {9, 21}), scalar(g, f32, 1.5)}); });
  check_tactics([](Graph& g) { return transpose(reshape(transpose(input(g, {6, 35}), {1, 0}), {10, 21}), {1, 0}); });
  check_tactics([](Graph& g) { return gather(input(g, {9, 33}), input(g, {4, 5}, i64), 0); });
  check_tactics([](Graph& g) { return gather(input(g, {3, 45, 9}), input(g, {150}, i64), 2) * input(g, {150}); });
  check_tactics([](Graph& g) { return gather(input(g, {3, 9}, i8), input(g, {100}, i32), 1); });
  check_tactics([](Graph& g) {
    return g.emit(Pool{Reduction::max, {5, 2}, {{3, 1}, {1, 4}, {4, 3}, {4, 2}}}, {input(g, {2, 14, 15, 20})});
  });
  check_tactics(
      [](Graph& g) { return g.emit(Pool{Reduction::max, {3, 3}, window(2, 2, 1)}, {input(g, {2, 13, 15, 20})}); });
  check_tactics(
      [](Graph& g) { return g.emit(Pool{Reduction::sum, {2, 3}, window(2, 1, 1, 2)}, {input(g, {1, 9, 9, 3})}); });
}

TEST(CpuInterpreter, CutsLargeKernelsAtTheirGuards) {
  const auto joined = [](Graph& g) {
    const Value rows = gather(input(g, {9, 1}), input(g, {2, 20, 21}, i64), 0);
    return concat({input(g, {2, 20, 21, 5}), rows, map(Fn::exp, input(g, {2, 20, 21, 30}))}, 3);
  };
  check_tactics([&](Graph& g) { return map(Fn::relu, joined(g) * input(g, {36})); });
  check_tactics([&](Graph& g) { return g.emit(Pad{{0, 1, 2, 0}, {1, 0, 3, 4}}, {joined(g), scalar(g, f32, 1.5)}); });
  check_tactics([&](Graph& g) { return g.emit(Pool{Reduction::sum, {3, 3}, window(2, 2, 1)}, {joined(g)}); });
  check_tactics([&](Graph& g) { return reduce(Reduction::sum, joined(g), {3}); });
}

TEST(CpuInterpreter, ReportsAnIndexOutOfRange) {
  Graph graph;
  begin_node(graph, "node");
  const Value table = input(graph, {9, 4});
  graph.add_output("y", gather(table, input(graph, {2}, i64), 0));
  EXPECT_EQ(fault_after(graph, {random_tensor(f32, {9, 4}), Tensor::from_ints(i64, {2}, {8, -9})}), 0);
  EXPECT_NE(fault_after(graph, {random_tensor(f32, {9, 4}), Tensor::from_ints(i64, {2}, {0, 9})}), 0);
}

TEST(CpuInterpreter, AgreesWithTheReferenceOnRandomGraphs) {
  for (uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    check_tactics(random_graph(seed, 12, seed % 5 == 0 ? f64 : f32), {}, 1e-4);
  }
}

TEST(CpuInterpreter, KeepsSubnormalsInBf16) {
  Graph graph;
  begin_node(graph, "node");
  graph.add_output("y", cast(input(graph, {3}), DType::bf16));
  check_tactics(graph, {Tensor::from_reals(DType::f32, {3}, {1e-39, -3e-40, 5e-39})}, 0);
}

TEST(CpuInterpreter, ConvertsHalvesWithAnyStrides) {
  for (const DType half : {DType::bf16, DType::f16}) {
    for (const Ints& shape : {Ints{2, 3, 700}, Ints{2, 37, 50}, Ints{2, 2, 5}}) {
      check_tactics([&](Graph& g) { return cast(transpose(input(g, shape), {0, 2, 1}), half); }, 0);
      check_tactics([&](Graph& g) { return cast(transpose(input(g, shape, half), {0, 2, 1}), DType::f32); }, 0);
      check_tactics([&](Graph& g) { return transpose(input(g, shape, half), {2, 1, 0}); }, 0);
      check_tactics([&](Graph& g) { return slice(input(g, shape, half), 2, 0, shape[2] / 2, 2); }, 0);
    }
  }
}

}  // namespace
}  // namespace cutaway::cpu
