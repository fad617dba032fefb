#include "trainer/scoring/tokenizer.hpp"

#include <gtest/gtest.h>

#include "io/text/unicode.hpp"

namespace heddle {
namespace {

std::string cut(const std::string& line, Tokenizer tokenizer = Tokenizer::v13a) {
  std::string tokens;
  for (const std::u32string& token : tokenize(line, tokenizer)) {
    tokens += (tokens.empty() ? "" : " ") + utf8(token);
  }
  return tokens;
}

TEST(Tokenizer13a, SetsAsciiPunctuationApartButForApostrophesAndHyphens) {
  EXPECT_EQ(cut("It's well-known (really), „ja“!"), "It's well-known ( really ) , „ja“ !");
}

TEST(Tokenizer13a, KeepsNumbersWholeAndCutsRanges) {
  EXPECT_EQ(cut("$1,000.50 in 1990-95."), "$ 1,000.50 in 1990 - 95 .");
}

TEST(Tokenizer13a, LooksAtEachPairOfLettersOnce) { EXPECT_EQ(cut("a..5 a...5"), "a . .5 a . . . 5"); }

TEST(Tokenizer13a, UndoesFourEntitiesInOrder) {
  EXPECT_EQ(cut("&quot;a<skipped>b&gt; &amp;lt; &amp;quot;"), "\" ab > < & quot ;");
}

TEST(Tokenizer, NoneCutsAtPythonsWhiteSpaceAlone) {
  EXPECT_EQ(cut(" a,\u00A0b\x1F"
                "c\u0085d\u3000e\u200Bf\t",
                Tokenizer::none),
            "a, b c d e\u200Bf");
}

TEST(Tokenizer, CharCutsBetweenCodePoints) { EXPECT_EQ(cut("한국 a😀", Tokenizer::characters), "한 국 a 😀"); }

}  // namespace
}  // namespace heddle
