/// The pairs that `heddle prepare` keeps out of training: held out, excluded, empty, too long or cleaned
/// away.
#include "tests/support/prepare_fixture.hpp"
#include "tests/support/saved_text.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

TEST_F(PrepareCommand, HoldsOutEvenlySpacedPairsThatTrainingNeverSees) {
  std::string numbers;
  for (int i = 1; i <= 30; ++i) numbers += std::to_string(i) + '\n';
  for (const auto& [wanted, held] : {std::pair("2", "15\n30\n"), {"200", "10\n20\n30\n"}}) {
    ASSERT_THAT(prepare(numbers, numbers, learn + Words{"--hold-out", wanted, "--force"}), Exits(0));
    EXPECT_EQ(output_of({"inspect", out_, "--validation", "target"}), held);
    Words seen = lines_of(held);
    for (const TextPair& pair : decoded_training()) seen.push_back(pair.source);
    EXPECT_THAT(seen, testing::UnorderedElementsAreArray(lines_of(numbers)));
  }
  EXPECT_THAT(prepare("a\n", "b\n", learn + Words{"--hold-out", "1"}),
              Exits(2, "no sentence pair for validation"));
}

TEST_F(PrepareCommand, DropsTheRepeatsOfAHeldOutSource) {
  ASSERT_THAT(
      prepare("same \none\ntwo\nsame\n", "gleich\neins\nzwei\ndasselbe\n", learn + Words{"--hold-out", "1"}),
      Exits(0, "1 whose source is in a validation set"));
  EXPECT_THAT(decoded_training(), ElementsAre(TextPair{"one", "eins"}, TextPair{"two", "zwei"}));
}

TEST_F(PrepareCommand, CleansOnlyWhenAskedAndListsEachDropWithItsLineAndCause) {
  const std::string sources =
      "good\n good\ngood\nParis\nb\xE4"
      "d\nhi\nvalid\ntest\n=1+1\nlast\n";
  const std::string targets =
      "gut\ngut\nfein\nPARIS\nschlecht\n1 2 3 4 5 6 7 8 9 0 1 2 3 4 5\nx\ny\n\nletzte\n";
  const Words others = {"--valid-src", scratch_.write("val.en", "valid\n"), "--valid-tgt",
                        scratch_.write("val.de", "z\n"), "--force"};
  const Words cleaning = {"--clean", "--exclude", scratch_.write("test.csv", "en,de\ntest,Test\n")};
  for (const Words& vocabulary : {known_vocabulary(), learn}) {
    ASSERT_THAT(prepare(sources, targets, vocabulary + others + cleaning),
                Exits(0, "1 repeated", "dropped.csv"));
    EXPECT_THAT(decoded_training(),
                ElementsAre(TextPair{"good", "gut"}, TextPair{"good", "fein"}, TextPair{"last", "letzte"}));
    const auto lists = [&](const std::string& row) {
      return testing::StartsWith((scratch_ / "train.en").string() + ',' + row);
    };
    EXPECT_THAT(
        lines_of(contents(out_ / "dropped.csv")),
        ElementsAre("\uFEFF"
                    "file,line,cause,detail,source,target",
                    lists("2,duplicate,, good,gut"), lists("4,copy"), lists("5,invalid"), lists("6,ratio"),
                    lists("7,in validation"), lists("8,excluded"), lists("9,empty,,'=1+1,")));
  }
  EXPECT_THAT(prepare(sources, targets, learn + others + Words{"--drop", "duplicates"}),
              Exits(2, "train.en:5:"));
  ASSERT_THAT(prepare(sources, targets, learn + others + Words{"--drop", "invalid"}),
              Exits(0, "8 training pairs"));
  ASSERT_THAT(prepare(english, german, learn + others), Exits(0));
  EXPECT_FALSE(fs::exists(out_ / "dropped.csv"));
}

TEST_F(PrepareCommand, ExcludesALineOrACellWhateverItsSpacing) {
  for (const auto& [name, text] : {std::pair("test.txt", "the  girls run\u00A0\n"),
                                   {"test.txt", "the girls run\tx\n"},
                                   {"test.csv", "\"the girls run\"\n"},
                                   {"test.jsonl", R"({"en": "the girls run", "de": "x"})"}}) {
    EXPECT_THAT(prepare(english, german, learn + Words{"--exclude", scratch_.write(name, text)}),
                Exits(0, "1 whose source is excluded"))
        << text;
  }
}

TEST_F(PrepareCommand, TellsAnExcludedFileAndAValidationTableByTheirContents) {
  const std::string row = R"({"id": "7", "en": "the girls run", "de": "x"})";
  const std::string tmx =
      R"(<tmx><body><tu><tuv lang="en"><seg>the girls run</seg></tuv><tuv lang="de"><seg>x</seg></tuv></tu></body></tmx>)";
  for (const std::string& text : {row, gzip(tmx)}) {
    const std::string file = scratch_.write("test", text);
    EXPECT_THAT(run(command(english, german) + learn + Words{"--exclude", "-", "--force"}, text),
                Exits(0, "1 whose source is excluded"));
    ASSERT_THAT(prepare(english, german,
                        learn + Words{"--hold-out", "1", "--valid-set", "more", file, file, "--src-column",
                                      "en", "--tgt-column", "de", "--force"}),
                Exits(0));
    EXPECT_THAT(Dataset(out_).validation_text("more"), ElementsAre(TextPair{"the girls run", "x"}));
  }
}

TEST_F(PrepareCommand, LooksThroughInvisibleMarksButStoresThem) {
  const Words cleaning = {"--clean", "--exclude", scratch_.write("test", "te\u00ADst\n")};
  ASSERT_THAT(prepare("go\u200Bod\ngood\u200F\n\u200B\nParis\u200E\n\u2060test\n",
                      "gut\ngut\nleer\nParis\nx\n\u200B\n", learn + cleaning),
              Exits(0, "1 with an empty side, 1 untranslated, 1 repeated, 1 whose source is excluded"));
  EXPECT_THAT(decoded_training(), ElementsAre(TextPair{"go\u200Bod", "gut"}));
}

TEST_F(PrepareCommand, CountsEveryBlankPairButListsLongRunsAsOne) {
  const std::string blanks(200'000, '\n');
  ASSERT_THAT(prepare("a\n" + blanks + "b\n\nc\n", "A\n" + blanks + "B\n\nC\n"),
              Exits(0, "200001 with an empty side"));
  EXPECT_THAT(decoded_training(), ElementsAre(TextPair{"a", "A"}, TextPair{"b", "B"}, TextPair{"c", "C"}));
  const Words rows = lines_of(contents(out_ / "dropped.csv"));
  ASSERT_EQ(rows.size(), 1 + 1000 + 1);
  EXPECT_THAT(rows[1000], testing::EndsWith(",1001,empty,199001 blank lines,,"));
  EXPECT_THAT(rows[1001], testing::EndsWith(",200003,empty,,,"));
}

TEST_F(PrepareCommand, CountsTheValidationPairsThatTrainingHasToo) {
  const Words validation = {"--valid-src", scratch_.write("val.en", "a  small dog\nthe girls run\na cat\n"),
                            "--valid-tgt", scratch_.write("val.de", "ein kleiner Hund\nanders\nKatze\n"),
                            "--force"};
  EXPECT_THAT(
      prepare(english + english, german + german, learn + validation),
      Exits(0, "1 of the 3 validation pairs are also in the training set, and the sources of 1 more"));
  EXPECT_THAT(prepare(english, german, learn + validation + Words{"--clean"}),
              testing::AllOf(Exits(0), testing::Not(Exits(0, "also in"))));
}

TEST_F(PrepareCommand, TakesACharacterThatIsSpelledInBytesAsOnePieceInARatio) {
  EXPECT_THAT(prepare("the cafe\na\n", "咖啡馆开门了\n一二三四五六七八九十一二\n",
                      known_vocabulary() + Words{"--clean"}),
              Exits(0, "1 with a side over"));
  EXPECT_THAT(decoded_training(), ElementsAre(TextPair{"the cafe", "咖啡馆开门了"}));
}

TEST_F(PrepareCommand, AllowsAnIdeographALongerTranslationThanALetter) {
  // With the space and EOS, 4 pieces beside 15. The vocabulary has no digits.
  EXPECT_THAT(
      prepare("節分\nかな\n", "1234567890123\n1234567890123\n", known_vocabulary() + Words{"--clean"}),
      Exits(0, "1 with a side over"));
  EXPECT_THAT(decoded_training(), ElementsAre(TextPair{"節分", "1234567890123"}));
}

TEST_F(PrepareCommand, WillNotCleanAwayATextInAnotherEncoding) {
  std::string sources;
  std::string targets;
  for (int i = 0; i < 5; ++i) {
    sources += english;
    targets += in_encoding(german, "cp1252");
  }
  EXPECT_THAT(prepare(sources, targets, learn + Words{"--clean"}),
              Exits(2, "10 invalid pairs", "windows-1252"));
  EXPECT_FALSE(fs::exists(out_));
}

TEST_F(PrepareCommand, DropsEmptyAndOverlongTrainingPairsAndCountsThem) {
  // The vocabulary has no digits, so these take a piece for the word's start and one for each digit.
  const Words options = known_vocabulary() + Words{"--max-length", "4"};
  EXPECT_THAT(prepare("123\n\n1\n1234\n \n1\n2\n", "1\n1\n\t\n1\n\n1234\n321\n", options),
              Exits(0, "3 with an empty side", "2 with a side of more than 4 tokens"));
  EXPECT_THAT(decoded_training(), ElementsAre(TextPair{"123", "1"}, TextPair{"2", "321"}));
}

TEST_F(PrepareCommand, RefusesTextWithNoUsablePair) {
  EXPECT_THAT(prepare("", ""), Exits(2, "train.en", "no usable pair"));
  EXPECT_THAT(prepare("a\n\nb\n", "\nx\n\n"), Exits(2, "no usable pair"));
  EXPECT_THAT(prepare(english, german, learn + Words{"--max-length", "1"}),
              Exits(2, "no usable pair", "--max-length"));
  EXPECT_FALSE(fs::exists(out_));
}

}  // namespace
}  // namespace heddle
