#include "base/json.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/render.h"

namespace cutaway {
namespace {

TEST(Json, KeepsOrderKindsAndExactIntegers) {
  const std::string text = R"({"z":[1,2.5,true,null,"é"],"a":{"big":9007199254740993}})";
  const Json json = Json::parse("\xef\xbb\xbf" + text, "file");
  EXPECT_EQ(json.dump(), text);
  EXPECT_EQ(json["a"]["big"].integer(), 9007199254740993);
  EXPECT_EQ(json["z"].items()[1].integer(), std::nullopt);
  EXPECT_TRUE(json["absent"]["deeper"].is_null());
}

TEST(Json, WritesValidTextWhateverItHolds) {
  EXPECT_EQ(Json::array().push_back(NAN).push_back("a\xff\n").dump(), "[null,\"a\xef\xbf\xbd\\n\"]");
}

TEST(Json, RefusesTextThatIsCutShortOrTooDeep) {
  EXPECT_THROW(Json::parse(R"({"a": [1,)", "file"), Error);
  EXPECT_THROW(Json::parse(std::string(100000, '[') + std::string(100000, ']'), "file"), Error);
}

TEST(RenderTable, AlignsByLettersAndDisarmsEscapeCodes) {
  EXPECT_EQ(render_table({{"né", "1", "x"}, {"\x1b[H", "100", ""}}, "lr"), "né        1  x\n\\x1b[H  100\n");
}

}  // namespace
}  // namespace cutaway
