/// What a release has stored opens, scores and trains on as it did then. tests/fixtures/write made the files.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

class ReleasedFiles : public testing::Test {
 protected:
  ReleasedFiles() {
    using enum std::filesystem::copy_options;
    std::filesystem::copy(in_source("tests/fixtures/format-1"), folder.path(), recursive | copy_symlinks);
  }

  std::string heddle(const Words& arguments, int ranks = 1) const {
    const Outcome outcome = run(Words{"env", "-C", folder.path()} + program(ranks) + arguments);
    EXPECT_THAT(outcome, Exits(0));
    return outcome.out;
  }

  std::string expected(const std::string& name) const { return contents(folder / "expected" / name); }

  void expect_numbers(const Words& arguments, const std::string& name) const {
    const std::vector<double> numbers = numbers_in(expected(name));
    ASSERT_FALSE(numbers.empty());
    EXPECT_THAT(numbers_in(heddle(arguments)), testing::Pointwise(testing::DoubleNear(1e-3), numbers))
        << name;
  }

  Metrics steps_in(const std::string& log) const {
    Metrics steps;
    for (const std::string& line : lines_of(contents(folder / log)))
      steps.push_back(nlohmann::json::parse(line));
    return steps;
  }

  Scratch folder;
};

TEST_F(ReleasedFiles, PassTheirChecksums) {
  for (const char* name : {"pairs", "text", "run", "translator.h5", "spans.h5", "decoder.h5", "encoder.h5"})
    EXPECT_EQ(nlohmann::json::parse(heddle({"inspect", name, "--verify", "--json"}))["vocabulary_size"], 420);
  EXPECT_EQ(heddle({"inspect", "pairs", "--validation", "target"}), contents(folder / "valid.de"));
  EXPECT_EQ(heddle({"inspect", "text", "--validation", "target"}), contents(folder / "valid.en"));
}

TEST_F(ReleasedFiles, GiveTheSameScores) {
  expect_numbers({"score", "run", "--src", "valid.en", "--tgt", "valid.de"}, "run-score.txt");
  expect_numbers(
      {"score", "translator.h5", "--src", "valid.en", "--tgt", "valid.de", "--prefix", "to German:"},
      "translator-score.txt");
  expect_numbers({"score", "spans.h5", "--src", "valid.en", "--tgt", "prompts.en"}, "spans-score.txt");
  expect_numbers({"score", "decoder.h5", "--tgt", "valid.en"}, "decoder-score.txt");
  expect_numbers({"embed", "encoder.h5", "--input", "valid.en"}, "encoder-embed.txt");
  std::vector<double> probabilities;
  for (const std::string& line :
       lines_of(heddle({"fill", "encoder.h5", "--input", "masked.en", "--top-k", "1"})))
    probabilities.push_back(numbers_in(line).at(2));
  EXPECT_THAT(probabilities,
              testing::Pointwise(testing::DoubleNear(1e-4), numbers_in(expected("encoder-fill.txt"))));
}

TEST_F(ReleasedFiles, GiveTheSameText) {
  EXPECT_EQ(heddle({"translate", "translator.h5", "--input", "valid.en", "--prefix", "to German:"}),
            expected("translator-translate.txt"));
  EXPECT_EQ(heddle({"generate", "decoder.h5", "--input", "prompts.en", "--max-new-tokens", "8"}),
            expected("decoder-generate.txt"));
}

TEST_F(ReleasedFiles, ARunOfFourRanksResumesOnTwo) {
  heddle({"train", "--data", "pairs", "--out", "run", "--train.steps", "8", "--threads", "1"}, 2);
  EXPECT_TRUE(same_curve(steps_in("run/metrics.jsonl"), steps_in("expected/run-resumed.jsonl")));
}

TEST_F(ReleasedFiles, ARunResumesAsItWasUnderAShippedConfigThatHasChanged) {
  heddle({"train", "--config", "t5-small", "--data", "pairs", "--out", "run", "--train.steps", "8",
          "--threads", "1"});
  EXPECT_TRUE(same_curve(steps_in("run/metrics.jsonl"), steps_in("expected/run-resumed.jsonl")));
}

TEST_F(ReleasedFiles, EachKindOfModelIsFineTuned) {
  const Words recipe{"--threads=1",
                     "--device=cpu",
                     "--train.precision=fp32",
                     "--train.warmup=10",
                     "--train.steps=3",
                     "--train.batch-tokens=200",
                     "--train.learning-rate=0.001"};
  for (const std::string model : {"translator", "spans", "decoder", "encoder"}) {
    const std::string data = model == "translator" ? "pairs" : "text";
    heddle(Words{"train", "--init", model + ".h5", "--data", data, "--out", model} + recipe);
    Metrics steps = steps_in(model + "/metrics.jsonl");
    ASSERT_EQ(steps.at(0)["step"], 0);
    steps.erase(steps.begin());
    EXPECT_TRUE(same_curve(steps, steps_in("expected/" + model + "-tuned.jsonl"))) << model;
  }
}

}  // namespace
}  // namespace heddle
