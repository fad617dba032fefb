/// With the default settings, no signal, second job or failing disk costs a run its training.
#include <csignal>
#include <thread>

#include "tests/support/folder_listing.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

class LostWork : public testing::Test {
 protected:
  Outcome attempt(const Words& more = {}, const Words& before = {}) const {
    return run(before + program() + small.training("run") + more);
  }
  Words endless() const { return program() + small.training("run") + until_step(1000000); }

  SmallRun small;
};

TEST_F(LostWork, TheClockSavesByDefaultAndTheLogCountsEpochsAndNotSaves) {
  const Outcome outcome = attempt({"--checkpoint.every", "2"});
  EXPECT_THAT(contents(small.path("run/config.ini")), testing::HasSubstr("\nminutes = 10\n"));
  EXPECT_THAT(outcome.err, testing::Not(testing::HasSubstr("saved step")));
  const std::string words = "come to about ";
  ASSERT_THAT(outcome, Exits(0, words));
  const double epochs = small.metrics("run").back()["passes"];
  EXPECT_NEAR(std::stod(outcome.err.substr(outcome.err.find(words) + words.size())), epochs, 0.1 * epochs);
}

TEST_F(LostWork, ARunThatHasNoCheckpointSaysThatItBeginsAgainAndKeepsItsSettings) {
  Process training(endless() + Words{"--checkpoint.every", "0", "--valid.every", "0"});
  small.wait_for_steps("run");
  training.signal(SIGKILL);
  training.wait();
  EXPECT_THAT(run(program() + Words{"train", "--out", small.path("run")} + until_step(3)),
              Exits(0, "begins again at step 1"));
  EXPECT_TRUE(same_curve(small.metrics("run"), small.train("unbroken", until_step(3)), 0, 0));
}

TEST_F(LostWork, ARunResumesWithoutItsDataBeingNamedEvenAfterBothHaveMoved) {
  small.train("run", until_step(4));
  fs::create_directory(small.path("moved"));
  fs::rename(small.path("run"), small.path("moved/run"));
  const Words resume = program() + Words{"train", "--out", small.path("moved/run")};
  EXPECT_THAT(run(resume + until_step(6)), Exits(0, "resuming"));
  fs::rename(small.path("data"), small.path("away"));
  EXPECT_THAT(run(resume), Exits(2, "no longer at " + small.path("data"), "--data"));
  fs::rename(small.path("away"), small.path("moved/data"));
  EXPECT_THAT(run(resume + Words{"--data", small.path("moved/data")} + until_step(8)), Exits(0));
  fs::rename(small.path("moved"), small.path("again"));
  output_of(Words{"train", "--out", small.path("again/run")} + until_step(10));
  EXPECT_EQ(small.steps_logged("again/run"), 10);
  EXPECT_THAT(run_heddle({"train", "--out", small.path("new")}), Exits(2, "--data is required"));
}

TEST_F(LostWork, AClosedTerminalSavesUnlessTheRunIsUnderNohup) {
  Process hung_up(endless());
  small.wait_for_steps("run");
  hung_up.signal(SIGHUP);
  EXPECT_THAT(hung_up.wait(), Exits(75, "stopped and saved"));

  const int64_t saved = small.steps_logged("run");
  Process detached(Words{"nohup"} + endless());
  small.wait_for_steps("run", saved + 1);
  detached.signal(SIGHUP);
  small.wait_for_steps("run", small.steps_logged("run") + 5);
  detached.signal(SIGKILL);
  EXPECT_EQ(detached.wait().status, 128 + SIGKILL);
}

TEST_F(LostWork, CtrlCIsAnsweredWithinAStepAndASecondOneQuits) {
  const Words logged{"sh", "-c", R"(exec "$@" 2>"$0")", small.folder().write("log", "")};
  const auto await = [&](const char* words) {
    while (contents(small.path("log")).find(words) == std::string::npos)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
  };
  Process training(logged + endless() +
                   Words{"--model.encoder-layers", "40", "--model.d-ff", "8000", "--train.micro-batch-tokens",
                         "20", "--train.batch-tokens", "9000"});
  await("ranks: ");
  training.signal(SIGINT);
  await("Ctrl-C again quits");
  training.signal(SIGINT);
  EXPECT_EQ(training.wait().status, 128 + SIGINT);
  EXPECT_EQ(small.steps_logged("run"), 0);
}

TEST_F(LostWork, ASecondJobIsRefusedEvenWhereItSeesNoLock) {
  {
    const Process first(endless());
    small.wait_for_steps("run");
    fs::remove(small.path("run/.lock"));
    EXPECT_THAT(attempt(), Exits(2, "in use by another job"));
  }
  small.train("run");
  fs::create_directory(small.path("run/checkpoints/unfinished-11"));
  small.folder().write("run/checkpoints/unfinished-11/rank-00000.h5", "being written");
  const fs::path status = small.folder().write(
      "run/status.json", R"({"state": "running", "host": "elsewhere", "job": "7", "process": 1})");
  const auto before = listing(small.path("run"));
  EXPECT_THAT(attempt(until_step(11)), Exits(2, "in use by another job", "elsewhere"));
  EXPECT_TRUE(listing(small.path("run")) == before);

  fs::copy(status, small.path("status"));
  EXPECT_THAT(attempt(until_step(11), {"env", "SLURM_JOB_ID=7", "SLURM_RESTART_COUNT=1"}), Exits(0))
      << "requeued";
  fs::rename(small.path("status"), status);
  fs::last_write_time(status, fs::file_time_type::clock::now() - std::chrono::minutes(2));
  EXPECT_THAT(attempt(until_step(12)), Exits(0)) << "its node has died";
}

TEST_F(LostWork, AReadThatFailsMarksNoCheckpointAsDamaged) {
  small.train("run", until_step(4) + Words{"--checkpoint.every", "2"});
  for (const auto& [call, error, file] : {std::tuple("read", EIO, "step-4/rank-"),
                                          {"read", ESTALE, "step-4/index"},
                                          {"pread", EIO, "step-4/index"},
                                          {"pread", ESTALE, "step-4/rank-"}}) {
    EXPECT_THAT(attempt({}, with_failing(call, error, file)), Exits(1, "cannot read", file));
    EXPECT_THAT(small.saved_steps("run"), testing::ElementsAre(2, 4));
  }
  EXPECT_THAT(run(with_failing("pread", EIO, "model.h5") + program() + Words{"translate", small.path("run")}),
              Exits(1, "cannot read"));
  EXPECT_THAT(attempt(), Exits(0, "resuming from " + small.checkpoint("run", 4)));
}

TEST_F(LostWork, TextsLongerThanTheLearnedPositionsAreRefusedBeforeAnyStep) {
  const int64_t longest = small.facts("data")["longest_tgt"];
  const Words learned{"--model.positions", "learned", "--model.max-positions"};
  EXPECT_THAT(attempt(learned + Words{std::to_string(longest - 1)}), Exits(2, "positions", "--max-length"));
  EXPECT_FALSE(fs::exists(small.path("run")));
}

}  // namespace
}  // namespace heddle
