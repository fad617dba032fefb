#include "trainer/scoring/tokenizer.hpp"

#include "io/text/unicode.hpp"
#include "tests/support/property.hpp"
#include "tests/support/tokenizer_laws.hpp"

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

RC_GTEST_PROP(Tokenizer, CutsAnyTextAsRegularExpressionsDo, ()) {
  check_tokenizers(
      any_text_of({"a",     "ä",    "😀",         "0", "9",      "٣",    ".",     ",",    "-",
                   "'",     "(",    "\\",        "&", ";",      "amp;", "lt;",   "&gt;", "&quot;",
                   "<skip", "ped>", "<skipped>", " ", "\u00A0", "\x1C", "\u200B"}));
}

RC_GTEST_PROP(Tokenizer, CutsAnyBytesAsRegularExpressionsDo, (const std::string& bytes)) {
  check_tokenizers(bytes);
}

}  // namespace
}  // namespace heddle
