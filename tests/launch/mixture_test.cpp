/// Training on several datasets, and with several validation sets.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

class TrainOnMixture : public testing::Test {
 protected:
  /// Prepares a dataset of one pair, over and over. The vocabulary has no digits, so a side of n digits
  /// takes n + 2 tokens.
  std::string repeated(const std::string& name, const std::string& source, const Words& more = {}) const {
    std::string sources;
    std::string targets;
    for (int i = 0; i < 50; ++i) {
      sources += source + '\n';
      targets += "1\n";
    }
    output_of(Words{"prepare", "--train-src", small_.folder().write(name + ".src", sources), "--train-tgt",
                    small_.folder().write(name + ".tgt", targets), "--vocab", small_.path("data"), "--out",
                    small_.path(name)} +
              more);
    return small_.path(name);
  }

  Words training(const std::string& name, const Words& more) const {
    return Words{"train", "--config", small_.path("small.ini"), "--out", small_.path(name)} + more;
  }

  SmallRun small_;
};

TEST_F(TrainOnMixture, DrawsPairsByWeight) {
  output_of(training("run", {"--data", repeated("short", "1"), "--data", repeated("long", "12345678901"),
                             "--data.weights", "3,1"}));
  const Metrics steps = small_.metrics("run");
  ASSERT_EQ(steps.size(), 10);
  for (const nlohmann::json& step : steps) {
    EXPECT_EQ(step["tgt_tokens"], 100 * 3);
    EXPECT_NEAR(step["src_tokens"], 75 * 3 + 25 * 13, 2 * (13 - 3));
  }
}

TEST_F(TrainOnMixture, ResumesOnOtherRanksAndKeepsItsWeightsAndDatasets) {
  const Words second{"--data", small_.prepare("second", 37, {"--vocab", small_.path("data")})};
  const Words weighted = second + Words{"--data.weights", "1,2"};
  const Metrics unbroken = small_.train("unbroken", weighted);
  small_.train("run", weighted + Words{"--train.steps", "4"});

  const Words again = program() + small_.training("run");
  EXPECT_THAT(run(again), Exits(2, "another dataset"));
  EXPECT_THAT(run(again + second + Words{"--data.weights", "2,1"}),
              Exits(2, "data.weights was 1,2 and is now 2,1"));
  EXPECT_TRUE(same_curve(small_.train("run", second + Words{"--train.steps", "10"}, 2), unbroken));
}

TEST_F(TrainOnMixture, ScoresEachValidationSetAsItWouldTheFirst) {
  const Words usual{small_.path("valid.src"), small_.path("valid.tgt")};
  const Words other{small_.folder().write("other.src", std::string(200, '7')),
                    small_.folder().write("other.tgt", "BA")};
  const auto last_step = [&](const std::string& name, const Words& first, const Words& further) {
    const std::string data = repeated(
        name, "1", Words{"--valid-src", first[0], "--valid-tgt", first[1], "--valid-set", "more"} + further);
    output_of(training(name + "-run", {"--data", data, "--data", small_.path("data")}));
    return small_.metrics(name + "-run").back();
  };
  const nlohmann::json one_way = last_step("a", usual, other);
  const nlohmann::json swapped = last_step("b", other, usual);
  EXPECT_EQ(one_way.at("valid_nll/more"), swapped.at("valid_nll"));
  EXPECT_EQ(swapped.at("valid_nll/more"), one_way.at("valid_nll"));
  EXPECT_EQ(one_way.at("valid_nll/data2.valid"), one_way.at("valid_nll"));
  EXPECT_NE(one_way.at("valid_nll/more"), one_way.at("valid_nll"));
}

TEST_F(TrainOnMixture, RefusesAnotherVocabularyWrongWeightsAndADamagedShard) {
  const Words first = program() + small_.training("run");
  EXPECT_THAT(run(first + Words{"--data", small_.prepare("other", 50, {"--vocab-size", "300"})}),
              Exits(2, "other has another vocabulary"));
  const Words both = first + Words{"--data", repeated("second", "1")};
  EXPECT_THAT(run(both + Words{"--data.weights", "1"}), Exits(2, "one weight for each"));
  EXPECT_THAT(run(both + Words{"--data.weights", "1,0"}), Exits(2, "data.weights", "'0'"));
  flip_bit(small_.path("second/train-00000.h5"), 3000);
  EXPECT_THAT(run(both), Exits(2, "second/train-00000.h5 is corrupt"));
}

}  // namespace
}  // namespace heddle
