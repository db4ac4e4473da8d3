#include <gmock/gmock.h>

#include <numeric>

#include "analysis/outputs.h"
#include "analysis/parse.h"
#include "report/json.h"

namespace cutaway {
namespace {

TEST(ParseShapes, TakesNamesWithColonsQuotesAndSpaces) {
  const NamedShapes expected = {{"in:0", {32, 3}}, {"a b", {0}}, {"t", {}}};
  EXPECT_EQ(parse_shapes("'in:0':32X3, a b: 0,t:scalar,"), expected);
}

TEST(ParseShapes, RefusesWhatItWouldHaveToGuess) {
  for (const char* text : {"1x3", "x:", "x:1x", ":1", "x:1.5", "x:-1", "x:1,x:2", "x:99999999999999999999"}) {
    EXPECT_THROW(parse_shapes(text), Error) << text;
  }
}

TEST(Latency, TakesPercentilesByRank) {
  std::vector<double> times(200);
  std::iota(times.rbegin(), times.rend(), 1);
  EXPECT_EQ(report::statistics_json(report::statistics_of(times)).dump(),
            R"({"min":1.0,"median":100.5,"mean":100.5,"p90":180.0,"p99":198.0,"max":200.0})");
  EXPECT_EQ(report::statistics_of({7}).p99, 7);
}

TEST(TopClasses, LeavesProbabilitiesAsTheyAreAndSkipsTrailingAxes) {
  const auto rows = top_classes(Tensor::from_reals(DType::f64, {2, 3, 1, 1}, {0.2, 0.7, 0.1, 5, 5, -1e9}), 2);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_THAT(rows[0], testing::ElementsAre(testing::FieldsAre(1, 0.7, 0.7), testing::FieldsAre(0, 0.2, 0.2)));
  EXPECT_THAT(rows[1], testing::ElementsAre(testing::FieldsAre(0, 5, 0.5), testing::FieldsAre(1, 5, 0.5)));
}

}  // namespace
}  // namespace cutaway
