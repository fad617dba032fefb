/// Sentence pairs through `heddle prepare`, from the files as they were saved to the dataset in its folder.
#include <nlohmann/json.hpp>

#include "io/models/model_writer.hpp"
#include "io/text/piece_file.hpp"
#include "tests/support/full_disk.hpp"
#include "tests/support/prepare_fixture.hpp"
#include "tests/support/sample_checkpoint.hpp"
#include "tests/support/saved_text.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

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
            gzip(in_encoding(table, "cp1252")));
  EXPECT_TRUE(listing(scratch_ / "table") == clean);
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

TEST_F(PrepareCommand, GivesTheSameDatasetHoweverTheTextWasSaved) {
  const auto clean = files_from(german);
  const std::map<std::string, std::string> variants = {
      {"byte-order mark", "\uFEFF" + german},
      {"CRLF", "ein kleiner Hund\r\ndas Café ist geöffnet\r\ndie Mädchen laufen\r\n"},
      {"no final newline", german.substr(0, german.size() - 1)},
      {"blank lines at the end", german + "\n \n\r\n"},
      {"UTF-16LE", in_encoding("\uFEFF" + german, "utf-16le")},
      {"UTF-16BE", in_encoding("\uFEFF" + german, "utf-16be")},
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
  EXPECT_THAT(prepare(english, in_encoding(german, "latin1")), Exits(2, "train.de:2:", "0xE9", "--encoding"));
  EXPECT_FALSE(fs::exists(out_));
  const std::string packed = gzip(german);
  EXPECT_THAT(prepare(english, packed.substr(0, packed.size() - 4)), Exits(2, "train.de:4:", "gzip"));
  EXPECT_FALSE(fs::exists(out_));
}

TEST_F(PrepareCommand, ReadsOtherEncodingsOnBothSidesOrOne) {
  const auto clean = files_from(german);
  EXPECT_TRUE(files_from(in_encoding(german, "latin1"), learn + Words{"--encoding", "latin1"}) == clean);

  const TextPair pair{"“5 €”", "똠방각하 안녕"};
  const std::string korean = in_encoding(pair.target, "cp949");
  const Words again = learn + Words{"--force"};
  ASSERT_THAT(prepare(pair.source, korean, again + Words{"--tgt-encoding", "cp949"}), Exits(0));
  EXPECT_THAT(decoded_training(), ElementsAre(pair));
  ASSERT_THAT(prepare(in_encoding(pair.source, "cp1252"), korean,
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
