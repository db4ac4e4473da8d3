#include "evaluate/evaluate.h"
#include "support/graphs.h"
#include "text_models.h"

namespace cutaway {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

TEST(Import, FollowsSizesThroughIntegerAndFloatTensors) {
  const Imported result = imported(R"(
    main (float[b,s,12] x) => (y, z) <int64[1] one = {1}, int64[2] heads = {3,-1}, float two = {2}> {
      front = Shape <end = 2> (x)
      shape = Concat <axis = 0> (front, heads)
      y = Reshape(x, shape)
      length = Gather(front, one)
      real = Cast <to = 1> (length)
      half = Div(real, two)
      up = Ceil(half)
      count = Cast <to = 7> (up)
      z = ConstantOfShape(count)
    })");
  EXPECT_THAT(output_types(result), ElementsAre("f32[b,s,3,4]", "f32[((s+1)/2)]"));
  EXPECT_THAT(op_names(*result.graph), ElementsAre("reshape", "broadcast"));
}

TEST(Import, HasTheHostReadOnlySizesThatDependOnData) {
  const Imported result = imported(R"(
    main (float[6] x, int64[1] rows) => (y) <int64[1] rest = {-1}> {
      shape = Concat <axis = 0> (rows, rest)
      y = Reshape(x, shape)
    })");
  EXPECT_THAT(op_names(*result.graph), Contains("read_sizes"));
  const auto shape_for = [&](int rows) {
    return evaluate(*result.graph, {random_tensor(DType::f32, {6}), Tensor::filled(DType::i64, {1}, rows)})[0].shape();
  };
  EXPECT_THAT(shape_for(2), ElementsAre(2, 3));
  EXPECT_THAT(shape_for(0), ElementsAre(6, 1));
}

TEST(Import, SlicesASymbolicAxisAsItDoesAFixedOne) {
  const std::string pattern =
      "main (float[n] x) => (y) <int64[1] a = {{{}}}, int64[1] b = {{{}}}, int64[1] axis = {{0}}, "
      "int64[1] step = {{{}}}> {{ y = Slice(x, a, b, axis, step) }}";
  const Ints positions{INT64_MIN + 1, -5, -2, -1, 0, 1, 3, INT32_MAX, INT64_MAX};
  for (const int64_t start : positions) {
    for (const int64_t end : positions) {
      for (const int64_t step : {-2, -1, 1, 3}) {
        const Imported result = imported(formatted(pattern, start, end, step));
        for (const int64_t n : {0, 1, 2, 4, 7}) {
          const auto clamped = [&](int64_t at, int64_t low) {
            return std::min(std::max(at < 0 ? at + n : at, low), step > 0 ? n : n - 1);
          };
          Ints expected;
          const int64_t stop = clamped(end, step > 0 ? 0 : -1);
          for (int64_t i = clamped(start, 0); step > 0 ? i < stop : i > stop; i += step) expected.push_back(i);
          const Tensor x = Tensor::from_ints(DType::f32, {n}, identity_permutation(static_cast<int>(n)));
          ASSERT_EQ(evaluate(*result.graph, {x})[0].to_ints(), expected)
              << formatted("{}:{}:{} of {}", start, end, step, n);
        }
      }
    }
  }
}

TEST(Import, RoundsToPowersOfTwoAsAsked) {
  const auto rounded = [](std::string_view mode) {
    const std::string node = formatted(R"(y = Cast <to = 24, round_mode = "{}"> (x))", mode);
    const Imported result = imported("main (float[4] x) => (y) {" + node + "}", {}, 25);
    return evaluate(*result.graph, {Tensor::from_ints(DType::f32, {4}, {4, 5, 6, 7})})[0].to_ints();
  };
  EXPECT_THAT(rounded("up"), ElementsAre(4, 8, 8, 8));
  EXPECT_THAT(rounded("nearest"), ElementsAre(4, 4, 8, 8));
  EXPECT_THAT(rounded("down"), ElementsAre(4, 4, 4, 4));
}

TEST(Import, GivesEveryNodeItsOriginAndEveryTensorItsName) {
  const Imported result = imported("main (float[2] x) => (y) { [first] a = Softsign(x)  [second] y = Relu(a) }");
  const Value y = result.graph->outputs()[0].value;
  EXPECT_THAT(origin_names(y), ElementsAre("second"));
  EXPECT_EQ(y.operand(0).name(), "a");
  EXPECT_THAT(origin_names(y.operand(0).operand(1)), ElementsAre("first"));
}

TEST(Import, ReportsIndependentFaultsAndNoneThatFollow) {
  const Imported result = imported(R"(
    main (float[2,3] x, float[4] v) => (y, z) {
      [bad] a = Add(x, v)
      [after] y = MatMul(a, x)
      [other] z = Transpose <perm = [0, 0]> (x)
    })");
  EXPECT_THAT(headlines(result.diagnostics),
              ElementsAre(StartsWith("error[shape-mismatch] at bad"), StartsWith("error[invalid-attribute] at other")));
  EXPECT_FALSE(result.graph);
}

TEST(Import, StatesTheOperatorsOwnRule) {
  const auto fault = [](const std::string& node) {
    const std::string graph = "main (float[1,3,4,4] x, float[3] v) => (y) { y = " + node + " }";
    return joined(headlines(imported(graph, {.purpose = Purpose::check}).diagnostics), "; ");
  };
  EXPECT_THAT(fault("Rellu(x)"), StartsWith("error[invalid-model]"));
  EXPECT_THAT(fault("BatchedNMS_TRT(x)"), StartsWith("warning[unsupported-operator]"));
  EXPECT_THAT(fault(R"(Resize <mode = "bilinear"> (x, , v))"), HasSubstr("`mode` cannot be"));
  EXPECT_THAT(fault("Mod(x, x)"), HasSubstr("needs `fmod` to be 1"));
  EXPECT_THAT(fault("Clip(x, v)"), HasSubstr("`min` of Clip must be a single value"));
  EXPECT_THAT(fault("DepthToSpace <blocksize = 2> (x)"), HasSubstr("must be a multiple of 4, but is 3"));
  EXPECT_THAT(fault(R"(Einsum <equation = "abcd,d->a"> (x, v))"), HasSubstr("stands for both 4 and 3"));
}

TEST(Import, SortsNodesToRunButNotToCheck) {
  const std::string graph = "main (float[2] x) => (y) { [late] y = Relu(a)  a = Neg(x) }";
  const Imported to_run = imported(graph);
  EXPECT_THAT(headlines(to_run.diagnostics), ElementsAre(StartsWith("warning[nodes-out-of-order] at late")));
  EXPECT_THAT(op_names(*to_run.graph), ElementsAre("neg", "relu"));
  EXPECT_TRUE(has_errors(imported(graph, {.purpose = Purpose::check}).diagnostics));
}

TEST(Import, NamesCyclesAndDuplicates) {
  EXPECT_THAT(output_types(imported("main (float[2] x) => (y) { [p] a = Add(x, y)  [q] y = Relu(a) }")),
              ElementsAre(StartsWith("error[cycle] at p")));
  EXPECT_THAT(output_types(imported("main (float[2] x) => (y) { [p] y = Neg(x)  [q] y = Relu(x) }")),
              ElementsAre(StartsWith("error[duplicate-name] at q")));
}

TEST(Import, BindsAGivenSizeInEveryInput) {
  const std::string graph = "main (float[n,3] x, float[n] v) => (y) { y = Neg(v) }";
  EXPECT_THAT(output_types(imported(graph, {.shapes = {{"x", {5, 3}}}})), ElementsAre("f32[5]"));
  EXPECT_THAT(output_types(imported(graph, {.shapes = {{"x", {5, 4}}}})), ElementsAre(HasSubstr("input-shape")));
  EXPECT_THAT(output_types(imported(graph, {.shapes = {{"w", {5}}}})), ElementsAre(HasSubstr("input-name")));
}

TEST(Import, DefersUntilAnInputTellsTheAxes) {
  const std::string graph = "main (float[2,3] x, int64[1] axes) => (y) { y = ReduceSum <keepdims = 0> (x, axes) }";
  const Imported first = imported(graph);
  EXPECT_THAT(first.diagnostics, IsEmpty());
  ASSERT_TRUE(first.deferral);
  EXPECT_THAT(first.deferral->decisive_inputs, ElementsAre("axes"));
  EXPECT_THAT(output_types(imported(graph, {.values = {{"axes", Tensor::filled(DType::i64, {1}, -1)}}})),
              ElementsAre("f32[2]"));
}

TEST(Import, InlinesFunctionsWithTheirCallersAttributes) {
  const std::string function = R"(
    <domain: "acme", opset_import: ["" : 17]>
    Total <keep: int = 1> (a, b) => (c) { [inner] s = Add(a, b)  c = ReduceSum <keepdims: int = @keep> (s) })";
  EXPECT_THAT(output_types(imported(
                  "main (float[2] x) => (y, z) { y = acme.Total(x, x)  z = acme.Total <keep = 0> (x, x) }" + function)),
              ElementsAre("f32[1]", "f32[]"));
  const Imported broken = imported("main (float[2] x, float[3] v) => (y) { [outer] y = acme.Total(x, v) }" + function);
  ASSERT_THAT(headlines(broken.diagnostics), ElementsAre(StartsWith("error[shape-mismatch] at outer")));
  EXPECT_THAT(broken.diagnostics[0].notes, Contains(HasSubstr("`inner`")));
}

TEST(Import, LetsABranchFailAtSizesWhereItIsNotTaken) {
  const Imported result = imported(R"(
    main (float[3] x, bool flag) => (y) <int64[1] pair = {2}> {
      y = If(flag) <then_branch = a () => (t) { [narrow] t = Reshape(x, pair) }, else_branch = b () => (e) { e = Neg(x) }>
    })",
                                   {.shapes = {{"x", {3}}}});
  const auto run = [&](int flag) {
    return evaluate(*result.graph, {Tensor::filled(DType::f32, {3}, 1), Tensor::filled(DType::boolean, {}, flag)})[0];
  };
  EXPECT_THAT(run(0).to_ints(), ElementsAre(-1, -1, -1));
  EXPECT_EQ(fault_of([&] { run(1); }).node->name, "narrow");
}

}  // namespace
}  // namespace cutaway
