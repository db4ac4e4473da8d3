// ONNX's conformance cases try every operator on the evaluator. These cover what they leave open.
#include "evaluate/evaluate.h"

#include <random>

#include "evaluate/binding.h"
#include "evaluate/cut.h"
#include "support/graphs.h"

namespace cutaway {
namespace {

using testing::ElementsAre;
using testing::IsNan;

Tensor ints(const Ints& values, DType dtype = DType::i64) {
  return Tensor::from_ints(dtype, {std::ssize(values)}, values);
}
Tensor reals(const std::vector<double>& values) { return Tensor::from_reals(DType::f32, {std::ssize(values)}, values); }
Tensor one(const Op& op, const std::vector<Tensor>& operands) { return evaluate(op, operands).at(0); }

TEST(Evaluate, IntegerArithmeticIsExactAndNeverTraps) {
  const Tensor x = ints({-7, 7, 5, INT64_MIN});
  const Tensor y = ints({2, -2, 0, -1});
  EXPECT_THAT(one(Map{Fn::div}, {x, y}).to_ints(), ElementsAre(-3, -3, 0, INT64_MIN));
  EXPECT_THAT(one(Map{Fn::mod}, {x, y}).to_ints(), ElementsAre(1, -1, 0, 0));
  EXPECT_THAT(one(Map{Fn::rem}, {x, y}).to_ints(), ElementsAre(-1, 1, 0, 0));
  EXPECT_THAT(one(Map{Fn::add}, {ints({INT64_MAX - 1}), ints({1})}).to_ints(), ElementsAre(INT64_MAX));
  EXPECT_THAT(one(Map{Fn::shift_left}, {ints({3, 3}, DType::u8), ints({7, 8}, DType::u8)}).to_ints(),
              ElementsAre(128, 0));
}

TEST(Evaluate, NanWinsAndSortsAsTheLargest) {
  const Tensor x = reals({1, NAN, -2, 1});
  EXPECT_THAT(one(Map{Fn::relu}, {x}).to_reals(), ElementsAre(1, IsNan(), 0, 1));
  EXPECT_THAT(one(Reduce{Reduction::min, {0}}, {x}).to_reals(), ElementsAre(IsNan()));
  EXPECT_THAT(one(Sort{0, true, 4}, {x}).to_ints(), ElementsAre(1, 0, 3, 2));
}

TEST(Evaluate, EmptySumsAreZero) {
  EXPECT_THAT(one(MatMul{}, {Tensor(DType::f32, {1, 0}), Tensor(DType::f32, {0, 2})}).to_reals(), ElementsAre(0, 0));
  EXPECT_THAT(one(Reduce{Reduction::sum, {0}}, {reals({})}).to_reals(), ElementsAre(0));
}

TEST(Evaluate, AnIndexOutsideItsAxisIsAnError) {
  EXPECT_THAT(one(Gather{0}, {reals({5, 6}), ints({-2, 1})}).to_reals(), ElementsAre(5, 6));
  EXPECT_EQ(fault_of([] { one(Gather{0}, {reals({5, 6}), ints({2})}); }).code.name, "index-out-of-range");
}

double dot(const Tensor& a, const Tensor& b) {
  double sum = 0;
  for (int64_t i = 0; i < a.count(); ++i) sum += a.get(i).real() * b.get(i).real();
  return sum;
}

// <conv(x, w), y> = <x, conv_transpose(y, w')>, which ties the two definitions to each other.
TEST(Evaluate, TransposedConvolutionIsTheAdjointOfConvolution) {
  std::mt19937 random(4);
  const auto up_to = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
  for (int trial = 0; trial < 50; ++trial) {
    const int64_t taps = up_to(3);
    const Window window{{up_to(3)}, {up_to(2)}, {up_to(2) - 1}, {up_to(2) - 1}};
    const int64_t length = (taps - 1) * window.dilations[0] + 1 + (2 + up_to(4)) * window.strides[0] -
                           (window.pad_before[0] + window.pad_after[0]).value();
    const Tensor x = random_tensor(DType::f64, {2, length, up_to(5)}, trial);
    const Tensor w = random_tensor(DType::f64, {up_to(6), taps, x.shape()[2]}, trial + 100);
    const Tensor forward = one(Conv{window}, {x, w});
    const Tensor y = random_tensor(DType::f64, forward.shape(), trial + 200);
    const Tensor back = one(ConvTranspose{window}, {y, one(Transpose{{2, 1, 0}}, {w})});
    ASSERT_EQ(back.shape(), x.shape());
    ASSERT_NEAR(dot(forward, y), dot(x, back), 1e-10);
  }
}

TEST(Evaluate, AProductIsASumOfBroadcastProducts) {
  for (int seed = 0; seed < 20; ++seed) {
    Graph graph;
    const Value a = random_constant(graph, {1 + seed % 2, 1, 1 + seed, 2 + seed % 7});
    const Value b = random_constant(graph, {3, 2 + seed % 7, 21 - seed});
    graph.add_output("product", matmul(a, b));
    graph.add_output("sum", squeeze(reduce(Reduction::sum, unsqueeze(a, 4) * unsqueeze(b, 1), {3}), 3));
    const std::vector<Tensor> results = evaluate(graph, {});
    ASSERT_THAT(results[0], IsCloseTo(results[1]));
  }
}

TEST(Evaluate, ACutComputesWhatItsPartOfTheGraphDid) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {Size::symbol("n")}});
  const Value middle = map(Fn::exp, x);
  const Cut cut = cut_out(graph, {middle * middle + 1}, [&](Value value) { return value == middle; });
  EXPECT_TRUE(cut.inputs == Values{middle});
  EXPECT_THAT(free_symbols(cut.graph), ElementsAre("n"));
  EXPECT_THAT(evaluate(cut.graph, {reals({2, 3})})[0].to_reals(), ElementsAre(5, 10));
}

}  // namespace
}  // namespace cutaway
