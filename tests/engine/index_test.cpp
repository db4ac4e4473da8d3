// An index out of range is an error on every device, and the engine goes on working after it.
#include "engine/devices.h"
#include "engine/engine.h"
#include "evaluate/evaluate.h"
#include "support/graphs.h"

namespace cutaway {
namespace {

constexpr int64_t kRows = 5;

using Indexing = Value (*)(Value table, Value indices);

constexpr std::pair<std::string_view, Indexing> kIndexings[] = {
    {"gather", [](Value x, Value i) { return gather(x, i, 0); }},
    {"gather, then a sum",
     [](Value x, Value i) { return x.graph().emit(Reduce{Reduction::sum, {1}}, {gather(x, i, 0)}); }},
    {"gather elements", [](Value x, Value i) { return x.graph().emit(GatherElements{0}, {x, i}); }},
    {"scatter", [](Value x, Value i) { return x.graph().emit(Scatter{0}, {x, i, slice(x, 0, 0, 2)}); }},
    {"scatter and add",
     [](Value x, Value i) { return x.graph().emit(Scatter{0, Combine::add}, {x, i, slice(x, 0, 0, 2)}); }},
};

class Indices : public testing::TestWithParam<std::string> {};

TEST_P(Indices, OutOfRangeAreAnErrorWhateverTheirSize) {
  if (!is_available(GetParam())) GTEST_SKIP() << "this machine has no such device";
  for (const auto& [name, indexing] : kIndexings) {
    for (const DType dtype : {DType::i64, DType::i32}) {
      const auto make = [&] {
        Graph graph;
        const Value table = graph.add_input("table", {DType::f32, {kRows, 4}});
        const Value indices = graph.add_input("indices", {dtype, {2, 4}});
        begin_node(graph, "pick");
        graph.add_output("y", indexing(table, indices));
        return graph;
      };
      const Engine engine = Engine::build(make(), {.device = GetParam(), .tuning_seconds = 0, .use_cache = false});
      std::vector<Tensor> inputs{engine.random_inputs()[0],
                                 Tensor::from_ints(dtype, {2, 4}, {0, 1, 2, 3, 4, -1, -5, 0})};
      Ints wrong{kRows, -kRows - 1, highest(dtype).integer(), -highest(dtype).integer() - 1};
      if (dtype == DType::i64) wrong.push_back(int64_t{1} << 32);  // Cut to 32 bits, it would be in range.
      for (const int64_t index : wrong) {
        inputs[1].set(7, index);
        EXPECT_EQ(fault_of([&] { engine.run(inputs); }).code.name, "index-out-of-range") << name << " at " << index;
      }
      inputs[1].set(7, 0);
      EXPECT_THAT(engine.run(inputs), AreCloseTo(evaluate(make(), inputs))) << name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, Indices, testing::Values("reference", "cpu", "cuda"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace cutaway
