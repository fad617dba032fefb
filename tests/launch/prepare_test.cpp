#include <nlohmann/json.hpp>

#include "io/data/dataset.hpp"
#include "io/models/model_writer.hpp"
#include "io/text/piece_file.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/folder_listing.hpp"
#include "tests/support/full_disk.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sample_checkpoint.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

const std::string english = "a small dog\nthe cafe is open\nthe girls run\n";
const std::string german = "ein kleiner Hund\ndas Café ist geöffnet\ndie Mädchen laufen\n";
const Words learn = {"--vocab-size", "300"};

class PrepareCommand : public testing::Test {
 protected:
  Words command(const std::string& sources, const std::string& targets) const {
    return program() + Words{"prepare",
                             "--train-src",
                             scratch_.write("train.en", sources),
                             "--train-tgt",
                             scratch_.write("train.de", targets),
                             "--out",
                             out_};
  }

  Outcome prepare(const std::string& sources, const std::string& targets,
                  const Words& options = learn) const {
    return run(command(sources, targets) + options);
  }

  /// Every file of a new dataset with these targets.
  auto files_from(const std::string& targets, const Words& options = learn) const {
    fs::remove_all(out_);
    EXPECT_THAT(prepare(english, targets, options), Exits(0));
    return listing(out_);
  }

  std::vector<TextPair> decoded_training() const {
    const Dataset dataset(out_);
    const Corpus corpus = training_pairs(dataset);
    const auto decode = [&](auto ids) { return dataset.vocabulary().decode(ids.first(ids.size() - 1)); };
    std::vector<TextPair> pairs;
    for (int64_t i = 0; i < corpus.size(); ++i) {
      pairs.push_back({decode(corpus[i].source), decode(corpus[i].target)});
    }
    return pairs;
  }

  /// Takes the vocabulary of the clean text.
  Words known_vocabulary() const {
    const std::string bytes = files_from(german).at("vocabulary.model");
    fs::remove_all(out_);
    return {"--vocab", scratch_.write("known.model", bytes)};
  }

  static std::string gzip(const std::string& text) { return run({"gzip"}, text).out; }

  static std::string encoded(const std::string& text, const std::string& encoding) {
    return run({"iconv", "-f", "utf-8", "-t", encoding}, text).out;
  }

  Scratch scratch_;
  fs::path out_ = scratch_ / "data";
};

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

TEST_F(PrepareCommand, MakesTheSameDatasetOfATableFromAFileOrAPipe) {
  const Words validation = {"--valid-src", scratch_.write("val.en", "a cat\n"), "--valid-tgt",
                            scratch_.write("val.de", "Katze\n")};
  const auto clean = files_from(german, learn + validation);
  const std::string table =
      "de;en\r\nein kleiner Hund;a small dog\r\ndas Café ist geöffnet;the cafe is open\r\ndie Mädchen "
      "laufen;the girls run\r\n";
  output_of(Words{"prepare", "--train-pairs", "-", "--valid-pairs",
                  scratch_.write("val.jsonl", R"({"en":"a cat","de":"Katze"})"), "--src-column", "en",
                  "--tgt-column", "de", "--encoding", "cp1252", "--out", scratch_ / "table"} +
                learn,
            gzip(encoded(table, "cp1252")));
  EXPECT_TRUE(listing(scratch_ / "table") == clean);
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

TEST_F(PrepareCommand, GivesEachSidesShareOfUnknownTokensAndRefusesALargeOne) {
  const std::string known = known_vocabulary()[1];
  const std::string bytes = contents(known);
  PieceFile file(bytes);
  std::erase_if(file.pieces,
                [](const PieceFile::Piece& piece) { return piece.kind == PieceFile::Kind::byte; });
  const Words vocabulary = {"--vocab", scratch_.write("no-bytes.model", file.bytes("</s>"))};
  // A space, and one unknown token for the rest.
  EXPECT_THAT(prepare("a\n", "小狗\n", vocabulary),
              Exits(2, "0% of the source tokens and 50% of the target tokens", "--max-unknown"));
  EXPECT_FALSE(fs::exists(out_));
  EXPECT_THAT(prepare("a\n", "小狗\n", vocabulary + Words{"--max-unknown", "60"}),
              Exits(0, "50% of the target"));
  std::string words;
  for (int i = 0; i < 48; ++i) words += "e\n";
  EXPECT_THAT(prepare(words + "e小\n", words + "e\n", vocabulary + Words{"--force"}),
              Exits(0, "% of the source tokens and 0% of the target tokens"));
  EXPECT_THAT(run(program() + Words{"prepare", "--train-text", "-", "--out", out_} + vocabulary,
                  "{\"text\": \"a\\nb\"}"),
              Exits(2, "lacks byte pieces", "--layout false"));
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

TEST_F(PrepareCommand, RecordsThePrefixEvenOverTheSameDatasetWithoutIt) {
  const Words options = learn + Words{"--prefix", "to German:"};
  const auto files = files_from(german, options);
  EXPECT_EQ(Dataset(out_).prefix(), "to German:");
  DatasetIndex index = DatasetIndex::read(out_);
  index.prefix.clear();
  index.write(out_);
  EXPECT_EQ(Dataset(out_).prefix(), "");
  EXPECT_THAT(prepare(english, german, options), Exits(0, "same dataset"));
  EXPECT_TRUE(listing(out_) == files);
}

TEST_F(PrepareCommand, WillNotCleanAwayATextInAnotherEncoding) {
  std::string sources;
  std::string targets;
  for (int i = 0; i < 5; ++i) {
    sources += english;
    targets += encoded(german, "cp1252");
  }
  EXPECT_THAT(prepare(sources, targets, learn + Words{"--clean"}),
              Exits(2, "10 invalid pairs", "windows-1252"));
  EXPECT_FALSE(fs::exists(out_));
}

TEST_F(PrepareCommand, GivesTheSameDatasetHoweverTheTextWasSaved) {
  const auto clean = files_from(german);
  const std::map<std::string, std::string> variants = {
      {"byte-order mark", "\uFEFF" + german},
      {"CRLF", "ein kleiner Hund\r\ndas Café ist geöffnet\r\ndie Mädchen laufen\r\n"},
      {"no final newline", german.substr(0, german.size() - 1)},
      {"blank lines at the end", german + "\n \n\r\n"},
      {"UTF-16LE", encoded("\uFEFF" + german, "utf-16le")},
      {"UTF-16BE", encoded("\uFEFF" + german, "utf-16be")},
      {"NFD", "ein kleiner Hund\ndas Cafe\u0301 ist geo\u0308ffnet\ndie Ma\u0308dchen laufen\n"},
      {"gzip", gzip(german)},
      {"gzip of two members", gzip(german.substr(0, 25)) + gzip(german.substr(25))}};
  for (const auto& [name, text] : variants) EXPECT_TRUE(files_from(text) == clean) << name;
}

TEST_F(PrepareCommand, LearnsAndEncodesFromPipes) {
  const auto clean = files_from(german);
  const std::string script =
      R"("$0" prepare --train-src - --train-tgt <(gzip <"$1") --vocab-size 300 --out "$2")";
  ASSERT_THAT(run(Words{"bash", "-c", script} + program() + Words{scratch_ / "train.de", scratch_ / "piped"},
                  english),
              Exits(0));
  EXPECT_TRUE(listing(scratch_ / "piped") == clean);
}

TEST_F(PrepareCommand, EndsALineAtLfAlone) {
  ASSERT_THAT(prepare("a\rb\nc\u2028d\ne\xC2\x85z\ng\fh\ni\tj\nlast\n", "1\n2\n3\n4\n5\n6\n"), Exits(0));
  const std::vector<TextPair> pairs = decoded_training();
  ASSERT_EQ(pairs.size(), 6);
  EXPECT_EQ(pairs[4], (TextPair{"i j", "5"}));
  EXPECT_EQ(pairs[5], (TextPair{"last", "6"}));
}

TEST_F(PrepareCommand, RefusesBadBytesAndCutGzipWithFileAndLine) {
  EXPECT_THAT(prepare(english, encoded(german, "latin1")), Exits(2, "train.de:2:", "0xE9", "--encoding"));
  EXPECT_FALSE(fs::exists(out_));
  const std::string packed = gzip(german);
  EXPECT_THAT(prepare(english, packed.substr(0, packed.size() - 4)), Exits(2, "train.de:4:", "gzip"));
  EXPECT_FALSE(fs::exists(out_));
}

TEST_F(PrepareCommand, ReadsOtherEncodingsOnBothSidesOrOne) {
  const auto clean = files_from(german);
  EXPECT_TRUE(files_from(encoded(german, "latin1"), learn + Words{"--encoding", "latin1"}) == clean);

  const TextPair pair{"“5 €”", "똠방각하 안녕"};
  const std::string korean = encoded(pair.target, "cp949");
  const Words again = learn + Words{"--force"};
  ASSERT_THAT(prepare(pair.source, korean, again + Words{"--tgt-encoding", "cp949"}), Exits(0));
  EXPECT_THAT(decoded_training(), ElementsAre(pair));
  ASSERT_THAT(prepare(encoded(pair.source, "cp1252"), korean,
                      again + Words{"--encoding", "cp949", "--src-encoding", "windows-1252"}),
              Exits(0));
  EXPECT_THAT(decoded_training(), ElementsAre(pair));
}

TEST_F(PrepareCommand, RefusesSidesOfDifferentLengthsLeavingNothing) {
  const Words streaming = known_vocabulary() + Words{"--shard-pairs", "1"};
  for (const Words& options : {learn, streaming}) {
    EXPECT_THAT(prepare(english, german + "noch\nmehr\n", options),
                Exits(2, "train.en has 3 lines", "train.de has 5"));
    EXPECT_FALSE(fs::exists(out_));
  }
}

TEST_F(PrepareCommand, DropsEmptyAndOverlongTrainingPairsAndCountsThem) {
  // The vocabulary has no digits, so these take a piece for the word's start and one for each digit.
  const Words options = known_vocabulary() + Words{"--max-length", "4"};
  EXPECT_THAT(prepare("123\n\n1\n1234\n \n1\n2\n", "1\n1\n\t\n1\n\n1234\n321\n", options),
              Exits(0, "3 with an empty side", "2 with a side of more than 4 tokens"));
  EXPECT_THAT(decoded_training(), ElementsAre(TextPair{"123", "1"}, TextPair{"2", "321"}));
}

TEST_F(PrepareCommand, KeepsEveryValidationPairAsTyped) {
  const std::vector<TextPair> typed{{"", "Cafe\u0301\t x "}, {" ", ""}, {std::string(500, '7'), "lang"}};
  const Words validation = {"--valid-src", scratch_.write("val.en", "\n \n" + typed[2].source + "\n\n"),
                            "--valid-tgt", scratch_.write("val.de", typed[0].target + "\r\n\r\nlang")};
  ASSERT_THAT(prepare(english, german, learn + validation), Exits(0, "3 validation pairs"));
  const Dataset dataset(out_);
  EXPECT_EQ(dataset.validation_text(), typed);
  const Corpus corpus = dataset.validation();
  ASSERT_EQ(corpus.size(), 3);
  EXPECT_THAT(std::vector(corpus[0].source.begin(), corpus[0].source.end()),
              ElementsAre(dataset.vocabulary().eos()));
  EXPECT_GT(corpus[2].source.size(), 500);
}

TEST_F(PrepareCommand, RefusesTextWithNoUsablePair) {
  EXPECT_THAT(prepare("", ""), Exits(2, "train.en", "no usable pair"));
  EXPECT_THAT(prepare("a\n\nb\n", "\nx\n\n"), Exits(2, "no usable pair"));
  EXPECT_THAT(prepare(english, german, learn + Words{"--max-length", "1"}),
              Exits(2, "no usable pair", "--max-length"));
  EXPECT_FALSE(fs::exists(out_));
}

TEST_F(PrepareCommand, KeepsSpecialNamesAndUnseenCharactersAsText) {
  const TextPair pair{"<unk> a <s> b </s>", "m² 🙂 한국어"};
  ASSERT_THAT(prepare(pair.source, pair.target, known_vocabulary()), Exits(0));
  EXPECT_THAT(decoded_training(), ElementsAre(pair));
}

TEST_F(PrepareCommand, LearnsTheLargestVocabularyThatTheTextFills) {
  const Outcome outcome = prepare(english, german, {"--vocab-size", "32000"});
  const int size = Dataset(out_).vocabulary().size();
  EXPECT_THAT(outcome, Exits(0, "32000", std::to_string(size)));
  EXPECT_GT(size, 300);
  EXPECT_LT(size, 1000);
}

TEST_F(PrepareCommand, MakesEachReservedTagOnePiece) {
  ASSERT_THAT(prepare(english, german, learn + Words{"--reserve", "<2ko>", "--reserve", "<2de>"}), Exits(0));
  const Vocabulary vocabulary = Dataset(out_).vocabulary();
  for (const char* tag : {"<2ko>", "<2de>"}) {
    EXPECT_EQ(vocabulary.decode(std::vector{vocabulary.encode(tag).back()}), tag);
  }
}

TEST_F(PrepareCommand, TakesTheVocabularyOfAFileADatasetOrAnyModel) {
  const auto clean = files_from(german);
  fs::rename(out_, scratch_ / "first");
  const std::string settings =
      StoredModel(in_source("tests/fixtures/format-1/translator.h5")).header().settings;
  const fs::path checkpoint = SampleCheckpoint{.header = {settings, clean.at("vocabulary.model")}}.write(
      scratch_ / "run/checkpoints/step-10");
  write_average(std::vector{StoredModel(checkpoint)}, scratch_ / "mean.h5");
  for (const char* path : {"first/vocabulary.model", "first", "run/checkpoints/step-10", "run", "mean.h5"}) {
    EXPECT_TRUE(files_from(german, {"--vocab", scratch_ / path}) == clean) << path;
  }
  EXPECT_THAT(prepare(english, german, {"--vocab", scratch_ / "train.en"}),
              Exits(2, "train.en is not a SentencePiece"));
  EXPECT_THAT(prepare(english, german, {"--vocab", scratch_ / "absent"}), Exits(2, "absent", "No such file"));
}

TEST_F(PrepareCommand, SucceedsAgainAndMendsTheSameDataset) {
  const auto clean = files_from(german);
  EXPECT_THAT(prepare(english, german), Exits(0, "same dataset"));
  // As a kill leaves it, midway through moving the files into place.
  fs::create_directory(out_ / ".unfinished");
  fs::rename(out_ / "train-00000.h5", out_ / ".unfinished/train-00000.h5");
  EXPECT_THAT(prepare(english, german), Exits(0));
  EXPECT_TRUE(listing(out_) == clean);
}

TEST_F(PrepareCommand, ReplacesADifferentDatasetOnlyByForceAndKeepsOtherFiles) {
  files_from(german, learn + Words{"--shard-pairs", "1"});
  scratch_.write("data/notes.txt", "mine");
  const auto before = listing(out_);
  EXPECT_THAT(prepare("one", "eins"), Exits(2, "different dataset", "--force"));
  EXPECT_TRUE(listing(out_) == before);
  EXPECT_THAT(prepare("one", "eins", learn + Words{"--force"}), Exits(0));
  EXPECT_THAT(decoded_training(), ElementsAre(TextPair{"one", "eins"}));
  EXPECT_THAT(names_in(out_), ElementsAre("dataset.h5", "notes.txt", "train-00000.h5", "vocabulary.model"));
}

TEST_F(PrepareCommand, TakesAnEmptyFolderButNeverAnyoneElsesFiles) {
  fs::create_directory(out_);
  scratch_.write("data/dataset.h5", "mine");
  EXPECT_THAT(prepare(english, german, learn + Words{"--force"}), Exits(2, "not a heddle dataset"));
  EXPECT_THAT(listing(out_), ElementsAre(testing::Pair("dataset.h5", "mine")));
  fs::remove(out_ / "dataset.h5");
  EXPECT_THAT(prepare("", ""), Exits(2));
  EXPECT_TRUE(fs::is_empty(out_));
  EXPECT_THAT(prepare(english, german), Exits(0));
  out_ = scratch_.write("file", "mine");
  EXPECT_THAT(prepare(english, german, learn + Words{"--force"}), Exits(2, out_));
  EXPECT_EQ(contents(out_), "mine");
}

TEST_F(PrepareCommand, FailsCleanlyOnAFullDisk) {
  std::string many;
  for (int i = 0; i < 100; ++i) many += "0123456789 0123456789 0123456789\n";
  const Words vocabulary = known_vocabulary();
  const Words words = command(many, many) + vocabulary;
  const Outcome outcome = [&] {
    const FullDisk full(20'000);
    return run(words);
  }();
  EXPECT_THAT(outcome, Exits(1, "train-00000.h5", FullDisk::cause));
  EXPECT_FALSE(fs::exists(out_));
}

TEST_F(PrepareCommand, RefusesFlagsThatDoNotGoTogether) {
  EXPECT_THAT(prepare(english, german, {}), Exits(2, "either --vocab-size"));
  EXPECT_THAT(prepare(english, german, learn + Words{"--vocab", "v"}), Exits(2, "either --vocab-size"));
  EXPECT_THAT(prepare(english, german, {"--vocab", "v", "--reserve", "<2ko>"}), Exits(2, "--reserve needs"));
  EXPECT_THAT(prepare(english, german, {"--vocab", "v", "--vocab-sample", "9"}),
              Exits(2, "--vocab-sample needs"));
  EXPECT_THAT(prepare(english, german, learn + Words{"--valid-src", "v"}), Exits(2, "--valid-tgt"));
  EXPECT_THAT(prepare(english, german, learn + Words{"--train-pairs", "t"}), Exits(2, "either --train-src"));
  EXPECT_THAT(prepare(english, german, learn + Words{"--header"}), Exits(2, "need --train-pairs"));
  EXPECT_THAT(prepare(english, german, learn + Words{"--drop", "twins"}), Exits(2, "duplicates|copies"));
}

TEST_F(PrepareCommand, ReadsAPublicCorpusWithItsFlaws) {
  if (!fs::exists(corpus("toy-ende"))) GTEST_SKIP() << corpus("toy-ende") << " is absent";
  EXPECT_THAT(run_heddle({"prepare", "--train-src", corpus("toy-ende/train.en.gz"), "--train-tgt",
                          corpus("toy-ende/train.de.gz"), "--vocab-size", "2000", "--max-length", "5000",
                          "--out", out_}),
              Exits(0, "1 with an empty side"));
  const auto facts = nlohmann::json::parse(output_of({"inspect", out_, "--json"}));
  EXPECT_EQ(facts["pairs"], 9999);
  EXPECT_EQ(facts["vocabulary_size"], 2000);
}

}  // namespace
}  // namespace heddle
