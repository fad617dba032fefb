/// The ways to end a job early, and what `heddle inspect` then says of the run.
#include <csignal>
#include <ctime>

#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Stopping : public testing::Test {
 protected:
  Words endless(int ranks = 1) const { return program(ranks) + small.training("run") + until_step(1000000); }

  void expect_stopped_by(const std::string& cause) const {
    const nlohmann::json facts = small.facts("run");
    EXPECT_EQ(facts["state"], "stopped");
    EXPECT_EQ(facts["cause"], cause);
    EXPECT_EQ(facts["step"], small.steps_logged("run"));
    EXPECT_FALSE(fs::exists(small.path("run/model.h5")));
  }

  SmallRun small;
};

TEST_F(Stopping, ATimeBudgetEndsEachJobAndTheRunKeepsItsBits) {
  ASSERT_THAT(run(endless(2) + Words{"--train.time-budget", "1s"}), Exits(75, "stopped and saved", "(time)"));
  expect_stopped_by("time");
  const int64_t first = small.steps_logged("run");
  ASSERT_THAT(run(endless(2) + Words{"--train.time-budget", "0.001s"}), Exits(75));
  EXPECT_EQ(small.steps_logged("run"), first + 1);
  small.train("run", until_step(first + 3) + Words{"--train.time-budget", "2-12"}, 2);
  small.train("unbroken", until_step(first + 3), 2);
  EXPECT_TRUE(small.same_model("run", "unbroken"));
}

TEST_F(Stopping, SlurmsLimitIsABudgetToo) {
  const auto ending_in = [](int seconds) {
    return Words{"env", "SLURM_JOB_END_TIME=" + std::to_string(std::time(nullptr) + seconds)};
  };
  ASSERT_THAT(run(ending_in(5) + endless()), Exits(75));
  expect_stopped_by("time");
  const int64_t last = small.steps_logged("run") + 10;
  EXPECT_THAT(run(ending_in(3600) + endless() + until_step(last)), Exits(0));
  EXPECT_EQ(small.steps_logged("run"), last);
}

TEST_F(Stopping, AStopFileEndsOneJobAndIsGoneAfterwards) {
  Process training(endless(2));
  small.wait_for_steps("run");
  small.folder().write("run/STOP", "");
  ASSERT_THAT(training.wait(), Exits(75, "(stop file)"));
  expect_stopped_by("stop file");
  EXPECT_FALSE(fs::exists(small.path("run/STOP")));
}

TEST_F(Stopping, InspectTellsARunningJobFromAKilledAStoppedAndAFinishedOne) {
  {
    Process training(endless());
    small.wait_for_steps("run");
    const nlohmann::json facts = small.facts("run");
    EXPECT_EQ(facts["state"], "running");
    EXPECT_GE(facts["latest_step"], 5);
    EXPECT_EQ(facts["steps"], 1000000);
    EXPECT_GT(facts["seconds_left"], 0);
    training.signal(SIGKILL);
    training.wait();
  }
  EXPECT_EQ(small.facts("run")["state"], "failed");
  EXPECT_THAT(small.facts("run")["cause"].get<std::string>(), HasSubstr("killed"));

  Process training(endless());
  while (small.facts("run")["state"] != "running") {
  }
  training.signal(SIGTERM);
  ASSERT_THAT(training.wait(), Exits(75));
  expect_stopped_by("signal");

  const Metrics metrics = small.train("run", until_step(small.steps_logged("run") + 1));
  EXPECT_THAT(run(endless() + Words{"--train.seed", "2"}), Exits(2, "train.seed"));
  const nlohmann::json facts = small.facts("run");
  EXPECT_EQ(facts["state"], "done");
  EXPECT_EQ(facts["seconds_left"], 0);
  EXPECT_EQ(facts.at("best").at("score"), metrics.back().at("valid_nll"));
  EXPECT_THAT(output_of({"inspect", small.path("run")}), testing::ContainsRegex("\nstate +done\n"));
}

TEST_F(Stopping, TheCauseOfAFatalEndIsKept) {
  const Words naming_rank_1 = {"sh", "-c", "[ " + rank_variable + R"( = 0 ] || echo $$ > "$0"; exec "$@")",
                               small.path("id")};
  Process training(launcher(2) + naming_rank_1 + endless() + Words{"--parallel.timeout", "1"});
  small.wait_for_steps("run");
  kill(std::stoi(contents(small.path("id"))), SIGSTOP);
  EXPECT_NE(training.wait().status, 0);
  const nlohmann::json facts = small.facts("run");
  EXPECT_EQ(facts["state"], "failed");
  EXPECT_THAT(facts["cause"].get<std::string>(), testing::ContainsRegex("^rank 1 on .*no answer"));
}

TEST_F(Stopping, ARunWithADamagedStatusIsJudgedByItsFiles) {
  small.train("run");
  ASSERT_TRUE(small.facts("run").contains("leader"));
  small.folder().write("run/status.json", R"({"state": "failed", "process": 1)");
  EXPECT_FALSE(small.facts("run").contains("leader"));
  EXPECT_EQ(small.facts("run")["state"], "done");
  fs::remove(small.path("run/model.h5"));
  EXPECT_EQ(small.facts("run")["state"], "stopped");
}

TEST_F(Stopping, AJobOnAnotherHostRunsForAsLongAsItRenewsItsStatus) {
  small.train("run");
  small.folder().write("run/status.json", R"({"state": "running", "host": "elsewhere", "process": 1})");
  const auto an_hour_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  fs::last_write_time(small.path("run/metrics.jsonl"), an_hour_ago);
  EXPECT_EQ(small.facts("run")["state"], "running") << "a step may take any time";
  fs::last_write_time(small.path("run/status.json"), an_hour_ago);
  EXPECT_EQ(small.facts("run")["state"], "failed");
}

}  // namespace
}  // namespace heddle
