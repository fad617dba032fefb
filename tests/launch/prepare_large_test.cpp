/// What `prepare` offers for a large corpus: a sample, threads, many files and further validation sets.
#include <regex>

#include "io/data/dataset.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/folder_listing.hpp"
#include "tests/support/saved_text.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

std::string character(int i) { return utf8(std::u32string(1, U'一' + i)); }

class PrepareLarge : public testing::Test {
 protected:
  Outcome prepare(const std::string& out, const Words& options) const {
    return run(program() + Words{"prepare", "--vocab-size", "331", "--out", scratch_ / out} + options);
  }

  auto files_from(const Words& options) const {
    fs::remove_all(scratch_ / "data");
    EXPECT_THAT(prepare("data", options), Exits(0));
    auto files = listing(scratch_ / "data");
    // That list names the files that the pairs came from, and their lines there.
    if (files.contains("dropped.csv")) {
      files["dropped.csv"] = std::regex_replace(files["dropped.csv"], std::regex("\n[^,]*,[0-9]+,"), "\n");
    }
    return files;
  }

  /// The two files.
  Words write(const std::string& name, const std::pair<std::string, std::string>& text) const {
    return {scratch_.write(name + ".src", text.first), scratch_.write(name + ".tgt", text.second)};
  }

  static Words training(const Words& files) { return {"--train-src", files[0], "--train-tgt", files[1]}; }

  Scratch scratch_;
  Words small_ = write("small", mirrored_text(50, 1));
};

TEST_F(PrepareLarge, WritesTheSameBytesOnAnyNumberOfThreads) {
  const Words text = training(write("blocks", mirrored_text(60'000, 1))) + Words{"--shard-pairs", "25000"};
  const auto alone = files_from(text + Words{"--threads", "1"});
  EXPECT_EQ(Dataset(scratch_ / "data").training_totals().pairs, 60'000);
  EXPECT_TRUE(files_from(text + Words{"--threads", "7"}) == alone);
  EXPECT_TRUE(files_from(training(small_) + Words{"--threads", "64"}) == files_from(training(small_)));
}

TEST_F(PrepareLarge, LearnsFromASampleOfAllTheTextAndEncodesEveryPair) {
  // Two domains take turns, and a third ends the text. Each line also has a character of its own.
  std::string lines;
  for (int i = 0; i < 1000; ++i) {
    lines += fmt::format("{} {}\n", i >= 800 ? "last" : i % 2 == 0 ? "even" : "odd", character(i));
  }
  const Words options = training(write("domains", {lines, lines})) + Words{"--vocab-sample", "20"};
  EXPECT_TRUE(files_from(options) == files_from(options));
  const Dataset dataset(scratch_ / "data");
  EXPECT_EQ(dataset.training_totals().pairs, 1000);
  for (const char* word : {"even", "odd", "last"})
    EXPECT_EQ(dataset.vocabulary().encode(word).size(), 1) << word;
  int learned = 0;
  for (int i = 0; i < 1000; ++i) learned += dataset.vocabulary().encode(character(i)).size() <= 2 ? 1 : 0;
  EXPECT_EQ(learned, 20);
}

TEST_F(PrepareLarge, LearnsFromEveryPairOfATextNoLargerThanTheSample) {
  const Words lines = lines_of(contents(small_[0]) + contents(small_[1]));
  auto line = lines.begin();
  const auto next = [&](std::string& sentence) {
    return line != lines.end() && !(sentence = *line++).empty();
  };
  EXPECT_TRUE(
      Vocabulary(files_from(training(small_) + Words{"--vocab-sample", "50"}).at("vocabulary.model"), "")
          .same_tokens(learn_vocabulary(next, 331, {})));
}

TEST_F(PrepareLarge, ReadsManyFilesAsIfTheyWereJoined) {
  const auto [a, b, c] = std::array{mirrored_text(30, 1), mirrored_text(1, 2), mirrored_text(40, 3)};
  const Words options{"--hold-out", "3", "--vocab-sample", "20"};
  const auto joined = files_from(
      training(write("all", {a.first + b.first + c.first, a.second + b.second + c.second})) + options);

  const Words first = write("a", {a.first + "\n\n", a.second});
  const Words second = write("b", {gzip(b.first), b.second.substr(0, b.second.size() - 1)});
  const Words empty = write("empty", {"", ""});
  const Words third = write("c", c);
  EXPECT_TRUE(files_from(training(first) + training(second) + training(empty) + training(third) + options) ==
              joined);
  EXPECT_TRUE(files_from(Words{"--train-src", first[0], second[0], third[0], "--train-tgt", first[1],
                               second[1], third[1]} +
                         options) == joined);
}

TEST_F(PrepareLarge, ListsADropUnderItsOwnFileAndLine) {
  const Words second = write("second", {"a\nb\nc\n", "A\n\nC\n"});
  ASSERT_THAT(prepare("data", training(small_) + training(second)), Exits(0));
  EXPECT_EQ(lines_of(contents(scratch_ / "data/dropped.csv")).back(), second[0] + ",2,empty,,b,");
}

TEST_F(PrepareLarge, NamesTheFilesThatDoNotMatchEvenIfTheTotalsDo) {
  EXPECT_THAT(prepare("data", training(small_) + training(write("a", {"1\n2\n", "1\n"})) +
                                  training(write("b", {"3\n", "2\n3\n"}))),
              Exits(2, "a.src has 2 lines", "a.tgt has 1"));
  EXPECT_THAT(prepare("data", training(small_) + Words{"--train-src", small_[0]}),
              Exits(2, "--train-src names 2 files and --train-tgt 1"));
  EXPECT_THAT(prepare("data", training(write("bad", {"\xFF", "x"})) + training({small_[0], "absent"})),
              Exits(2, "absent", "No such file"));
  EXPECT_THAT(prepare("data", training({"-", small_[1]}) + training({"-", small_[1]})),
              Exits(2, "standard input"));
  EXPECT_FALSE(fs::exists(scratch_ / "data"));
}

TEST_F(PrepareLarge, StoresExtraValidationSetsThatInspectShows) {
  const std::string data = scratch_ / "data";
  ASSERT_THAT(prepare("data", training(small_) + Words{"--hold-out", "4", "--valid-set", "news-2014"} +
                                  write("news", {"a\n\nc\n", "A\tA\nB\nC\n"}) + Words{"--valid-set", "law"} +
                                  write("law", {"d\n", "D\n"})),
              Exits(0, "4 validation pairs", "news-2014: 3 pairs"));
  const auto facts = nlohmann::json::parse(output_of({"inspect", data, "--json", "--verify"}));
  EXPECT_EQ(facts["validation"]["pairs"], 4);
  EXPECT_EQ(facts["further_validation"]["news-2014"]["pairs"], 3);
  EXPECT_EQ(facts["further_validation"]["law"]["pairs"], 1);

  const Words printing{"inspect", data, "--validation", "target", "--valid-set"};
  EXPECT_EQ(output_of(printing + Words{"news-2014"}), "A\tA\nB\nC\n");
  EXPECT_THAT(run(program() + printing + Words{"news"}), Exits(2, "valid, law, news-2014"));
  flip_bit(scratch_ / "data/valid-law-00000.h5", 100);
  EXPECT_THAT(run_heddle({"inspect", data, "--verify"}), Exits(2, "valid-law-00000.h5"));
}

TEST_F(PrepareLarge, RefusesValidationSetsThatAreMisnamedOrIncomplete) {
  const auto set = [&](const std::string& name) { return Words{"--valid-set", name} + small_; };
  const Words first = training(small_) + Words{"--hold-out", "1"};
  EXPECT_THAT(prepare("data", first + set("../up")), Exits(2, "'../up' is no name"));
  EXPECT_THAT(prepare("data", first + set("valid")), Exits(2, "the first validation set"));
  EXPECT_THAT(prepare("data", first + set("a") + set("a")), Exits(2, "given twice"));
  EXPECT_THAT(prepare("data", first + Words{"--valid-set"} + small_), Exits(2, "NAME SRC TGT"));
  EXPECT_THAT(prepare("data", training(small_) + set("a")), Exits(2, "--valid-src"));
}

}  // namespace
}  // namespace heddle
