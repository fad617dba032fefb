#include "parallel/core/setting_values.hpp"

#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

TEST(Duration, IsReadInSlurmsFormsOrWithAUnitAndWrittenBack) {
  const std::vector<std::pair<std::string, double>> cases{
      {"0", 0},          {"90", 5400},      {"2:05", 125},         {"1:30:07", 5407},
      {"2-12", 216000},  {"1-0:30", 88200}, {"1-01:01:01", 90061}, {"45s", 45},
      {"0.001s", 0.001}, {"1.1h", 3960},    {"90m", 5400},         {"3d", 259200}};
  for (const auto& [text, seconds] : cases) {
    EXPECT_EQ(Duration::parse(text), seconds) << text;
    EXPECT_EQ(Duration::parse(Duration::show(seconds)), seconds) << text;
  }
  for (const char* text : {"", "-1", "1.5", "1:2:3:4", "4 h", "1e3s", "h"}) {
    EXPECT_THAT([&] { Duration::parse(text); }, Refuses<InputError>("is not a time"));
  }
}

TEST(Switch, TakesTheUsualWordsInAnyLetterCase) {
  for (const char* text : {"true", "Yes", "ON", "1"}) EXPECT_TRUE(Switch::parse(text)) << text;
  for (const char* text : {"FALSE", "no", "Off", "0"}) EXPECT_FALSE(Switch::parse(text)) << text;
  EXPECT_THAT([] { Switch::parse("2"); }, Refuses<InputError>("true|false"));
}

TEST(CommaSeparated, TrimsEachPartAndKeepsEmptyOnes) {
  EXPECT_THAT(comma_separated(" a b ,\tc,, ,"), testing::ElementsAre("a b", "c", "", "", ""));
}

}  // namespace
}  // namespace heddle
