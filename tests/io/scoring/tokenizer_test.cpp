#include "io/scoring/tokenizer.hpp"

#include "io/text/unicode.hpp"
#include "tests/support/property.hpp"
#include "tests/support/tokenizer_laws.hpp"

namespace heddle {
namespace {

std::string cut(const std::string& line, Tokenizer tokenizer = Tokenizer::v13a) {
  std::string tokens;
  for (const std::u32string& token : LineTokenizer(tokenizer).tokenize(line)) {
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

TEST(Tokenizer, ZhCutsBetweenChineseCharactersAndKeepsOtherWordsWhole) {
  EXPECT_EQ(cut("他用GPU算了3.5天，“很快”。", Tokenizer::zh), "他 用 GPU 算 了 3.5 天 ， “ 很 快 ” 。");
}

TEST(Tokenizer, IntlSetsUnicodesPunctuationAndSymbolsApartButNotWithinNumbers) {
  EXPECT_EQ(cut("„Ja“, 1,5€ in 2020.", Tokenizer::intl), "„ Ja “ , 1,5 € in 2020.");
}

std::string default_for(const std::vector<std::string>& references) {
  return name_of(tokenizer_for(std::nullopt, references));
}

TEST(TokenizerChoice, ChineseGetsZhEvenWithLatinTermsOrAFewKana) {
  EXPECT_EQ(default_for({"小猫看见了红色的船。"}), "zh");
  EXPECT_EQ(default_for({"請用 Python 和 PyTorch 訓練這個模型"}), "zh");
  EXPECT_EQ(default_for({"日语里的“の”相当于汉语的“的”，用得非常多，几乎每句话里都有。"}), "zh");
}

TEST(TokenizerChoice, OtherScriptsWithoutSpacesAndKoreanGetChar) {
  for (const char* line : {"猫が赤い船を見た。", "京都市北区の臨済宗寺院である", "コーヒー",
                           "고양이가 빨간 배를 보았다.", "\u1100\u1169\u110B\u1163\u11BC", "แมวเห็นเรือสีแดง",
                           "ແມວເຫັນເຮືອ", "ឆ្មាឃើញទូក", "ကြောင်ကလှေကိုမြင်သည်", "ཞི་མིས་གྲུ་མཐོང་།"}) {
    EXPECT_EQ(default_for({line}), "char") << line;
  }
}

TEST(TokenizerChoice, TextWithSpacesKeeps13aEvenIfItQuotesNames) {
  for (const char* line : {"He visited Kinkaku-ji (金閣寺) in Kyoto (京都).", "Кошка видит лодку.",
                           "बिल्ली नाव देखती है।", "القطة ترى القارب", "Con mèo thấy thuyền", "12 + 3", ""}) {
    EXPECT_EQ(default_for({line}), "13a") << line;
  }
  EXPECT_EQ(default_for({"金閣寺", "It is a temple in the north of Kyoto."}), "13a");
}

TEST(TokenizerChoice, AChoiceWinsOverTheScript) {
  EXPECT_EQ(tokenizer_for(Tokenizer::none, std::vector<std::string>{"小猫"}), Tokenizer::none);
}

RC_GTEST_PROP(Tokenizer, CutsAnyTextAsRegularExpressionsDo, ()) {
  check_tokenizers(
      any_text_of({"a",         "ä",  "😀",      "0",    "9",      "٣",   ".",    ",",      "-",     "'",
                   "(",         "\\", "&",      ";",    "amp;",   "lt;", "&gt;", "&quot;", "<skip", "ped>",
                   "<skipped>", " ",  "\u00A0", "\x1C", "\u200B", "中",  "。",   "…",      "€"}));
}

RC_GTEST_PROP(Tokenizer, CutsAnyBytesAsRegularExpressionsDo, (const std::string& bytes)) {
  check_tokenizers(bytes);
}

}  // namespace
}  // namespace heddle
