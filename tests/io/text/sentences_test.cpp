#include "io/text/sentences.hpp"

#include <gmock/gmock.h>

namespace heddle {
namespace {

using testing::ElementsAre;

TEST(Sentences, EndAtFullStopsOfAnyScriptAndNotAtAbbreviations) {
  EXPECT_THAT(sentences_of("Mr. Li paid 3.5 euros.  J. K. Ito left! Why?"),
              ElementsAre("Mr. Li paid 3.5 euros.  ", "J. K. Ito left! ", "Why?"));
  EXPECT_THAT(sentences_of("Er kam am 3. Mai. Sie ging."), ElementsAre("Er kam am 3. Mai. ", "Sie ging."));
  EXPECT_THAT(sentences_of("猫が寝る。犬が走る。"), ElementsAre("猫が寝る。", "犬が走る。"));
  EXPECT_THAT(sentences_of("고양이가 잔다. 개가 뛴다."), ElementsAre("고양이가 잔다. ", "개가 뛴다."));
}

TEST(Sentences, MayEndOrBeginWithANumber) {
  EXPECT_THAT(sentences_of("See No. 3 of boat 12. So said I. It sank. 3 men swam."),
              ElementsAre("See No. 3 of boat 12. ", "So said I. ", "It sank. ", "3 men swam."));
}

TEST(Sentences, GoOnThroughAQuotationOrABracketWithinThem) {
  for (const char* whole : {"「行きません。」と彼は言った。", "彼は「本当？嘘？」と聞いた。",
                            "京都（きょうと。古くは平安京）は都市である。", "그는 \"내일 갈까?\"라고 물었다.",
                            "\"Why?\" she asked."}) {
    EXPECT_THAT(sentences_of(whole), ElementsAre(whole));
  }
  EXPECT_THAT(sentences_of("「行く。帰る。」彼は黙った。"),
              ElementsAre("「行く。", "帰る。」", "彼は黙った。"));
}

TEST(Sentences, EndInLowerCasedAndTokenisedTextToo) {
  EXPECT_THAT(sentences_of("a dog runs. a cat sits."), ElementsAre("a dog runs. ", "a cat sits."));
  EXPECT_THAT(sentences_of("Tom runs . a cat sits ."), ElementsAre("Tom runs . ", "a cat sits ."));
  EXPECT_THAT(sentences_of("Tom has approx. ten."), ElementsAre("Tom has approx. ten."));
}

TEST(Sentences, AreJoinedWithASpaceWhereTheirScriptHasOne) {
  const auto joined = [](std::string first) { return append_sentence(first, "x"), first; };
  for (const std::string spaced : {"It runs.", "개가 뛴다.", "犬 が 走る 。", "แมวนอน"})
    EXPECT_EQ(joined(spaced), spaced + " x");
  for (const std::string close : {"", "犬が走る。", "他说：“好！”", "「はい」"})
    EXPECT_EQ(joined(close), close + "x");
}

}  // namespace
}  // namespace heddle
