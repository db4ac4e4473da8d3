#include "ir/rewriter.h"
#include "support/graphs.h"

namespace cutaway {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

Outcome cancel_negations(Rewriter& rewriter, Value root) {
  if (!is_map(root, Fn::neg) || !is_map(root.operand(0), Fn::neg)) return Outcome::no_match;
  return rewriter.replace(root, root.operand(0).operand(0));
}

Outcome subtract_negation(Rewriter& rewriter, Value root) {
  if (!is_map(root, Fn::add) || !is_map(root.operand(1), Fn::neg)) return Outcome::no_match;
  if (root.operand(1).use_count() > 1) return rewriter.missed("the negation has another reader");
  return rewriter.replace(root, root.operand(0) - root.operand(1).operand(0));
}

constexpr Rule kRules[] = {{"cancel_negations", cancel_negations}, {"subtract_negation", subtract_negation}};

struct Rewriting : testing::Test {
  Value named(const std::string& name, const std::function<Value()>& make) {
    begin_node(graph, name);
    const Value value = make();
    graph.add_alias(value, name + "_out");
    return value;
  }

  Graph graph;
  Value x = graph.add_input("x", {DType::f32, {Size::symbol("n"), 4}});
};

TEST_F(Rewriting, ANewNodeInheritsOriginsAndNames) {
  const Value negated = named("negate", [&] { return -x; });
  graph.add_output("y", named("add", [&] { return x + negated; }));
  EXPECT_EQ(Rewriter(graph).run(kRules), 1);
  verify(graph);
  EXPECT_THAT(op_names(graph), ElementsAre("sub"));
  EXPECT_THAT(origin_names(graph.outputs()[0].value), ElementsAre("negate", "add"));
  EXPECT_EQ(graph.outputs()[0].value.name(), "add_out");
}

TEST_F(Rewriting, NodesThatVanishGetAFate) {
  named("unused", [&] { return x * x; });
  const Value once = named("first", [&] { return -x; });
  graph.add_output("y", named("second", [&] { return -once; }));
  Rewriter(graph).run(kRules);
  EXPECT_THAT(graph.provenance().fates, ElementsAre(Pair(0, "dead"), Pair(1, "merged by cancel_negations"),
                                                    Pair(2, "merged by cancel_negations")));
}

TEST_F(Rewriting, ANearMissIsRecordedOnce) {
  const Value negated = named("negate", [&] { return -x; });
  graph.add_output("y", named("add", [&] { return x + negated; }));
  graph.add_output("z", negated);
  Rewriter(graph).run(kRules);
  Rewriter(graph).run(kRules);
  ASSERT_EQ(graph.provenance().misses.size(), 1U);
  EXPECT_EQ(graph.provenance().misses.begin()->reason, "the negation has another reader");
}

TEST_F(Rewriting, StopsAtTheLimitAndNamesTheLastRewrite) {
  Value y = x;
  for (int i = 0; i < 6; ++i) y = named(formatted("negate{}", i), [&] { return -y; });
  graph.add_output("y", y);
  graph.provenance().rewrites_left = 2;
  EXPECT_EQ(Rewriter(graph).run(kRules), 2);
  EXPECT_THAT(op_names(graph), ElementsAre("neg", "neg"));
  EXPECT_EQ(graph.provenance().last_rewrite, "cancel_negations at `negate3`");
}

TEST_F(Rewriting, AReplacementOfAnotherTypeIsRefused) {
  graph.add_output("y", -x);
  Rewriter rewriter(graph);
  EXPECT_EQ(fault_of([&] { rewriter.replace(graph.outputs()[0].value, cast(x, DType::i32)); }).code.name, "internal");
}

TEST_F(Rewriting, SpecialisingRunsTheRulesAgainAndNamesTheNodeAtFault) {
  graph.add_output("y", named("flatten", [&] { return reshape(x, {8}); }));
  EXPECT_EQ(to_string(specialise(graph, {{"n", 2}}).inputs()[0].type()), "f32[2,4]");
  const Diagnostic fault = fault_of([&] { specialise(graph, {{"n", 3}}); });
  EXPECT_EQ(fault.node.value().name, "flatten");
  EXPECT_THAT(fault.notes, testing::Contains(HasSubstr("n=3")));
}

TEST_F(Rewriting, GraphsMayBeDeeperThanTheStack) {
  Value y = x;
  for (int i = 0; i < 100'000; ++i) y = -y;
  graph.add_output("y", y);
  EXPECT_EQ(graph.nodes().size(), 100'001U);
}

}  // namespace
}  // namespace cutaway
