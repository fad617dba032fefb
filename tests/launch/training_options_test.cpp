/// What a recipe may add to the paper's: a moving average, weight decay, a rate that falls to 0, and split
/// pieces.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

class Recipe : public testing::Test {
 protected:
  Tensors saved(const std::string& name, int step, const std::string& prefix = "") const {
    return tensors_of(small.checkpoint(name, step), prefix);
  }

  /// The mean of a run's weights at these steps, in which each counts twice as much as the one before.
  Tensors doubling_mean(const std::string& name, const std::vector<int>& steps) const {
    Tensors mean;
    float share = 1 / (std::exp2(static_cast<float>(steps.size())) - 1);
    for (const int step : steps) {
      for (const auto& [tensor, values] : saved(name, step)) {
        mean[tensor].resize(values.size());
        for (size_t i = 0; i < values.size(); ++i) mean[tensor][i] += share * values[i];
      }
      share *= 2;
    }
    return mean;
  }

  SmallRun small;
  const Words every_step = {"--checkpoint.every", "1", "--checkpoint.keep", "9", "--valid.every", "1"};
  const Words quickly = {"--train.warmup", "2", "--train.learning-rate", "0.01"};
  const Words averaging = {"--train.moving-average", "0.5"};
  const Words everything =
      quickly + averaging + Words{"--train.weight-decay", "1", "--train.schedule",    "cosine",
                                  "--train.decay-steps",  "8", "--data.split-pieces", "0.3",
                                  "--valid.every",        "2"};
};

TEST_F(Recipe, TheMovingAverageIsTheModelThatIsValidatedAndChangesNoBitOfTraining) {
  const Words short_run = quickly + every_step + until_step(3);
  const Metrics plain = small.train("plain", short_run);
  const Metrics averaged = small.train("averaged", short_run + averaging);
  EXPECT_TRUE(saved("averaged", 3, "adam/weights/") == saved("plain", 3));
  EXPECT_TRUE(same_tensors(tensors_of(small.path("averaged/model.h5")), doubling_mean("plain", {1, 2, 3}),
                           1e-6, 1e-8));

  const Words standing_still = {"--init", small.checkpoint("averaged", 3), "--train.learning-rate", "0"};
  EXPECT_EQ(averaged.back()["valid_nll"],
            small.train("judge", standing_still + until_step(1)).back()["valid_nll"]);
  EXPECT_NE(averaged.back()["valid_nll"], plain.back()["valid_nll"]);
}

TEST_F(Recipe, TheMovingAverageBeginsWhenTurnedOnAndIsDroppedWhenTurnedOff) {
  small.train("plain", quickly + every_step + until_step(4));
  small.train("on", Words{"--from", small.checkpoint("plain", 1)} + quickly + averaging + until_step(3));
  EXPECT_TRUE(same_tensors(saved("on", 3), doubling_mean("plain", {2, 3}), 1e-6, 1e-8));

  // A branch's first checkpoint is resumed from here.
  const Words off = quickly + Words{"--train.moving-average", "0"};
  small.train("off", Words{"--from", small.path("on")} + off + until_step(3));
  small.train("off", off + until_step(4));
  EXPECT_TRUE(saved("off", 4) == saved("plain", 4));
  EXPECT_THAT(small.attempt("on", off), Exits(2, "train.moving-average was 0.5", "--allow-changes"));
}

TEST_F(Recipe, WeightDecayShrinksMatricesByTheRateAndLeavesVectorsAlone) {
  small.train("initial", until_step(1) + Words{"--train.learning-rate", "0"});
  small.train("plain", until_step(1) + quickly);
  small.train("decayed", until_step(1) + quickly + Words{"--train.weight-decay", "4"});
  Tensors expected = saved("plain", 1);
  for (const auto& [name, initial] : saved("initial", 1)) {
    if (name.ends_with("/bias") || name.ends_with("/norm/weight")) continue;
    for (size_t i = 0; i < initial.size(); ++i) expected[name][i] -= 0.005F * 4 * initial[i];
  }
  EXPECT_TRUE(same_tensors(saved("decayed", 1), expected, 1e-6, 1e-8));
}

TEST_F(Recipe, ABudgetPastTheEndOfTheScheduleIsRefusedWithTheFlagsThatWork) {
  const Words linear = quickly + Words{"--train.schedule", "linear"};
  small.train("run", linear + until_step(4));
  EXPECT_THAT(small.attempt("run", linear + until_step(6)),
              Exits(2, "train.decay-steps was 4 and is now 6", "--allow-changes"));
  EXPECT_THAT(small.attempt("run", linear + Words{"--train.tokens", "9000"}),
              Exits(2, "train.decay-steps was 4"));
  small.train("run", linear + until_step(6) + Words{"--allow-changes"});
  const Words fixed{"--train.decay-steps", "10", "--allow-changes"};
  small.train("run", linear + until_step(7) + fixed);
  EXPECT_THAT(small.attempt("run", linear + until_step(12)),
              Exits(2, "--train.decay-steps 12 --allow-changes"));
  std::vector<double> rates;
  for (const auto& step : small.metrics("run")) rates.push_back(step["lr"]);
  EXPECT_THAT(
      rates, testing::Pointwise(testing::DoubleEq(), {0.005, 0.01, 0.005, 0.0025, 0.0025, 0.00125, 0.00375}));
}

TEST_F(Recipe, ASweepsBudgetPastTheEndOfItsScheduleIsRefusedToo) {
  const Words sweep =
      program() + small.sweeping("sweep") + quickly + Words{"--vary", "train.schedule=cosine"};
  ASSERT_THAT(run(sweep), Exits(0));
  EXPECT_THAT(run(sweep + until_step(8)), Exits(2, "train.decay-steps was 4", "--allow-changes"));
  ASSERT_THAT(run(sweep + until_step(8) + Words{"--allow-changes"}), Exits(0));
  EXPECT_GT(small.metrics("sweep/" + small.results("sweep").front().at("name")).at(6)["lr"], 0);
}

TEST_F(Recipe, ARunThatEndedWithinItsWarmUpGoesOnAsIfItHadNot) {
  const Words linear = quickly + Words{"--train.schedule", "linear"};
  EXPECT_THAT(small.attempt("trial", linear + until_step(2)), Exits(0, "never falls"));
  small.train("trial", linear + until_step(5));
  small.train("unbroken", linear + until_step(5));
  EXPECT_TRUE(saved("trial", 5) == saved("unbroken", 5));
}

TEST_F(Recipe, BeforeItsCoolDownARunTakesAnyBudgetAsIfItHadBegunWithIt) {
  const Words wsd = quickly + Words{"--train.schedule", "wsd", "--train.cooldown", "0.4"};
  small.train("trunk", wsd + until_step(10) + Words{"--checkpoint.every", "4", "--checkpoint.keep", "4"});
  const Words branching{"--from", small.checkpoint("trunk", 4)};
  for (const int steps : {7, 12}) {
    const std::string branch = "branch-" + std::to_string(steps), unbroken = "whole-" + std::to_string(steps);
    const Outcome outcome = small.attempt(branch, wsd + branching + until_step(steps));
    ASSERT_THAT(outcome, Exits(0));
    EXPECT_THAT(outcome.err, testing::Not(testing::HasSubstr("train.decay-steps")));
    small.train(unbroken, wsd + until_step(steps));
    EXPECT_TRUE(saved(branch, steps) == saved(unbroken, steps)) << steps;
  }
  EXPECT_THAT(small.attempt("late", wsd + branching + until_step(5)),
              Exits(0, "train.decay-steps was 10 and is now 5"));
}

TEST_F(Recipe, ADeepDecoderWithoutPositionEmbeddingsStartsFromEosAndHasAModestGradient) {
  const Words deep{"--model.decoder-layers", "16",     "--model.norm", "pre",
                   "--model.positions",      "rotary", "--model.d-k",  "6"};
  EXPECT_LT(small.train("deep", deep + until_step(1)).front()["grad_norm"], 100);
  EXPECT_THAT(contents(small.path("deep/config.ini")), testing::ContainsRegex("start-token = [0-9]"));
}

TEST_F(Recipe, WarnsOfSettingsThatItsScheduleAndOptimizerIgnore) {
  EXPECT_THAT(
      small.attempt("run", until_step(1) + Words{"--train.cooldown", "0.5", "--train.muon-scale", "1"}),
      Exits(0, "only with train.schedule wsd", "only with train.optimizer muon"));
}

TEST_F(Recipe, TheConfigOfAResumedRunRepeatsItsSchedule) {
  const Words linear = quickly + Words{"--train.schedule", "linear"};
  EXPECT_THAT(small.attempt("run", linear + until_step(9) + Words{"--train.time-budget", "0.001s"}),
              Exits(75));
  small.train("run", linear + until_step(6) + Words{"--train.time-budget", "0"});
  EXPECT_DOUBLE_EQ(small.metrics("run").back()["lr"], 0.01 * 3 / 7);
  output_of({"train", "--config", small.path("run/config.ini"), "--data", small.path("data"), "--out",
             small.path("again")});
  EXPECT_TRUE(saved("again", 6) == saved("run", 6));
}

TEST_F(Recipe, SplittingLengthensTrainingPairsAndNoValidationPair) {
  const Words one_pass = until_step(1) + Words{"--train.learning-rate", "0", "--train.batch-tokens", "9000"};
  const nlohmann::json whole = small.train("whole", one_pass).back();
  const nlohmann::json split = small.train("split", one_pass + Words{"--data.split-pieces", "0.3"}).back();
  for (const char* side : {"src_tokens", "tgt_tokens"})
    EXPECT_GT(split[side], 1.1 * whole[side].get<double>());
  EXPECT_NEAR(split["valid_nll"], whole["valid_nll"], 1e-5);
}

TEST_F(Recipe, WithEverythingOnAnotherLayoutAgrees) {
  const Words four_steps = everything + until_step(4);
  const Metrics alone = small.train("alone", four_steps);
  small.train("spread", everything + until_step(2) + two_by_two, 4);
  EXPECT_TRUE(same_curve(small.train("spread", four_steps, 3), alone));
}

TEST_F(Recipe, WithEverythingOnResumingInBf16GivesTheSameBits) {
  const Words narrow = everything + Words{"--train.precision", "bf16"};
  for (const int replicas : {1, 2}) {
    const std::string broken = "broken-" + std::to_string(replicas), unbroken = "un" + broken;
    small.train(unbroken, narrow + until_step(4) + Words{"--valid.every", "0"}, replicas);
    small.train(broken, narrow + until_step(3), replicas);
    small.train(broken, narrow + until_step(4), replicas);
    for (const char* prefix : {"", "adam/weights/"})
      EXPECT_TRUE(saved(broken, 4, prefix) == saved(unbroken, 4, prefix)) << replicas;
  }
}

TEST_F(Recipe, RefusesValuesThatMeanNothing) {
  for (const std::string flag :
       {"train.moving-average=1", "train.weight-decay=-1", "train.schedule=step", "data.split-pieces=1.5"}) {
    EXPECT_THAT(small.attempt("run", {"--" + flag}), Exits(2, flag.substr(0, flag.find('='))));
  }
  EXPECT_THAT(small.attempt("run", {"--train.schedule", "cosine", "--train.decay-steps", "10"}),
              Exits(2, "train.decay-steps is 10", "train.warmup, 10"));
}

}  // namespace
}  // namespace heddle
