/// When checkpoints are written, in what manner, and which of them stay.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

class Saving : public testing::Test {
 protected:
  SmallRun small;
};

TEST_F(Saving, InTheBackgroundHoldsTheStateOfItsOwnStep) {
  const Words each_step = {"--checkpoint.every",  "1", "--checkpoint.keep", "10",
                           "--parallel.pipeline", "2", "--train.precision", "bf16"};
  small.train("behind", each_step + until_step(5), 4);
  small.train("blocking", each_step + until_step(5) + Words{"--checkpoint.background", "false"}, 4);
  EXPECT_THAT(small.saved_steps("behind"), ElementsAre(1, 2, 3, 4, 5));
  for (int step = 1; step <= 5; ++step) {
    for (const char* prefix : {"", "adam/first/", "adam/second/"}) {
      EXPECT_TRUE(tensors_of(small.checkpoint("behind", step), prefix) ==
                  tensors_of(small.checkpoint("blocking", step), prefix));
    }
  }
}

TEST_F(Saving, BlocksWhereTheCopyThatPlanCountsDoesNotFit) {
  const Words wide = {"--config", small.path("small.ini"), "--data", small.path("data"),   "--model.d-ff",
                      "2000",     "--train.steps",         "2",      "--checkpoint.every", "1"};
  const auto plan = [&](const Words& more) {
    return nlohmann::json::parse(output_of(Words{"plan", "--json"} + wide + more));
  };
  const auto with = plan({});
  const auto without = plan({"--checkpoint.background", "false"})["layouts"][0];
  const int64_t copy = with["layouts"][0]["checkpoint_copy_bytes"];
  EXPECT_EQ(copy, 12 * with["parameters"].get<int64_t>());
  EXPECT_EQ(with["layouts"][0]["bytes_per_rank"], without["bytes_per_rank"].get<int64_t>() + copy);

  const Words tight = {"--machine.memory",
                       std::to_string(1e-9 * (without["bytes_per_rank"].get<double>() + 0.9 * copy))};
  EXPECT_THAT(run(program() + Words{"train", "--out", small.path("run")} + wide + tight),
              Exits(0, "will wait for each save"));
  EXPECT_THAT(small.saved_steps("run"), ElementsAre(1, 2));
}

TEST_F(Saving, ByTheClockNeverCountsForTheMean) {
  const Words averaged = {"--checkpoint.every", "4", "--checkpoint.average", "2"};
  small.train("clock", averaged + Words{"--checkpoint.minutes", "1e-9", "--checkpoint.keep", "10"}, 2);
  small.train("steps", averaged + Words{"--checkpoint.minutes", "1000", "--checkpoint.keep", "10"}, 2);
  EXPECT_EQ(small.saved_steps("clock").size(), 10U);
  EXPECT_THAT(small.saved_steps("steps"), ElementsAre(4, 8, 10));
  EXPECT_TRUE(small.same_model("clock", "steps"));
}

TEST_F(Saving, KeepsMilestonesEvenOnceTheSettingHasChanged) {
  small.train("run",
              {"--checkpoint.every", "2", "--checkpoint.keep", "1", "--checkpoint.milestone-every", "3"});
  EXPECT_THAT(small.saved_steps("run"), ElementsAre(3, 6, 9, 10));
  small.train("run", Words{"--checkpoint.milestone-every", "0"} + until_step(20));
  EXPECT_THAT(small.saved_steps("run"), ElementsAre(3, 6, 9, 20));
}

TEST_F(Saving, ThatIsUnderWayOutlivesADivergence) {
  small.train("run", until_step(2));
  const Words too_fast = {"--allow-changes", "--train.learning-rate", "1e30", "--checkpoint.every", "3"};
  EXPECT_THAT(run(program() + small.training("run") + too_fast), Exits(1, "diverged", "--from"));
  EXPECT_THAT(small.saved_steps("run"), ElementsAre(2, 3));
  EXPECT_EQ(small.facts("run")["state"], "failed");
  EXPECT_THAT(small.facts("run")["cause"].get<std::string>(), testing::HasSubstr("diverged"));
}

}  // namespace
}  // namespace heddle
