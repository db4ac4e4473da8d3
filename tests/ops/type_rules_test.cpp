#include "support/graphs.h"

namespace cutaway {
namespace {

const Size n = Size::symbol("n");

Type f32(Shape shape) { return {DType::f32, std::move(shape)}; }
Type i64(Shape shape) { return {DType::i64, std::move(shape)}; }
Window window(int64_t stride, int64_t pad) { return {{stride, stride}, {1, 1}, {pad, pad}, {pad, pad}}; }

// The result's type, or the code of the fault.
std::string outcome(const Op& op, const Types& types) {
  Graph graph;
  Values operands;
  for (const Type& type : types) operands.push_back(graph.add_input("x", type));
  try {
    return to_string(graph.emit(op, operands).type());
  } catch (const Error& error) {
    return std::string(error.primary().code.name);
  }
}

TEST(TypeRules, GiveTheResultOrTheFault) {
  const std::vector<std::tuple<Op, Types, std::string>> cases = {
      {Map{Fn::add}, {f32({n, 1}), f32({5})}, "f32[n,5]"},
      {Map{Fn::less}, {f32({2}), f32({})}, "bool[2]"},
      {Map{Fn::add}, {f32({2}), f32({3})}, "shape-mismatch"},
      {Map{Fn::add}, {f32({2}), i64({2})}, "type-mismatch"},
      {MatMul{}, {f32({n, 1, 2, 3}), f32({7, 3, 4})}, "f32[n,7,2,4]"},
      {MatMul{}, {f32({2, 3}), f32({4, 3})}, "shape-mismatch"},
      {Conv{window(2, 3)}, {f32({n, 224, 224, 3}), f32({64, 7, 7, 3})}, "f32[n,112,112,64]"},
      {Conv{window(1, 0), 2}, {f32({1, 8, 8, 6}), f32({4, 3, 3, 3})}, "f32[1,6,6,4]"},
      {Conv{window(1, 0)}, {f32({1, 8, 8, 4}), f32({4, 3, 3, 3})}, "shape-mismatch"},
      {ConvTranspose{window(2, 1)}, {f32({1, 5, 5, 2}), f32({3, 4, 4, 2})}, "f32[1,10,10,3]"},
      {Pool{Reduction::max, {3, 3}, window(2, 1)}, {f32({1, 7, 8, 2})}, "f32[1,4,4,2]"},
      {Pool{Reduction::max, {7, 7}, window(1, 0)}, {f32({1, 4, 4, 2})}, "shape-mismatch"},
      {Reshape{{n, 6}}, {f32({n, 2, 3})}, "f32[n,6]"},
      {Reshape{{5}}, {f32({2, 3})}, "shape-mismatch"},
      {Transpose{{2, 0, 1}}, {f32({n, 2, 3})}, "f32[3,n,2]"},
      {Broadcast{{4, 3}}, {f32({2, 3})}, "shape-mismatch"},
      {Concat{1}, {f32({n, 2}), f32({n, 3})}, "f32[n,5]"},
      {Concat{1}, {f32({1, 2}), f32({2, 2})}, "shape-mismatch"},
      {Gather{1}, {f32({2, 9, 3}), i64({n, 4})}, "f32[2,n,4,3]"},
      {Gather{0}, {f32({9}), f32({4})}, "type-mismatch"},
      {Reduce{Reduction::sum, {0, 2}}, {f32({n, 2, 3})}, "f32[1,2,1]"},
      {Softmax{2}, {f32({n, 2})}, "invalid-attribute"},
      {Attention{1}, {f32({n, 5, 4, 8}), f32({n, 7, 2, 8}), f32({n, 7, 2, 6})}, "f32[n,5,4,6]"},
  };
  for (const auto& [op, types, expected] : cases) {
    EXPECT_EQ(outcome(op, types), expected) << formatted("{} of {}", op, joined(types, ", "));
  }
}

TEST(Builder, AddsNoNodeWhereNothingChanges) {
  Graph graph;
  const Value x = graph.add_input("x", f32({n, 3}));
  EXPECT_TRUE(broadcast(cast(transpose(reshape(x, {n, 3}), {0, 1}), DType::f32), {n, 3}) == x);
}

TEST(Builder, ANumberTakesTheTypeOfTheValueBesideIt) {
  Graph graph;
  EXPECT_EQ(to_string((graph.add_input("x", {DType::f16, {2}}) * 0.5).type()), "f16[2]");
}

}  // namespace
}  // namespace cutaway
