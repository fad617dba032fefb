/// Stopping a run, in any way, loses nothing.
#include <sys/resource.h>

#include <csignal>

#include "io/models/checkpoint_writer.hpp"
#include "io/models/stored_model.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Resume : public testing::Test {
 protected:
  Outcome attempt(const Words& more, int ranks = 1) const { return small.attempt("run", more, ranks); }

  void expect_same_bits(const Words& settings, int ranks = 1) const {
    const Metrics unbroken = small.train("unbroken", settings, ranks);
    EXPECT_TRUE(same_curve(small.metrics("run"), unbroken, 0, 0));
    EXPECT_TRUE(small.same_model("run", "unbroken"));
  }

  SmallRun small;
};

TEST_F(Resume, EndsWithTheSameBitsAcrossPassesAndAveraging) {
  const Words settings = {"--checkpoint.every", "3", "--checkpoint.average", "3", "--checkpoint.keep", "1"};
  for (const int last : {1, 7, 11}) small.train("run", settings + until_step(last));
  expect_same_bits(settings + until_step(11));
}

TEST_F(Resume, EndsWithTheSameBitsOnAllThreeAxesInBf16) {
  const Words settings = {"--parallel.tensor", "2", "--parallel.pipeline", "2", "--train.precision", "bf16"};
  small.train("run", settings + until_step(4), 8);
  small.train("run", settings, 8);
  expect_same_bits(settings, 8);
}

TEST_F(Resume, FollowsTheSameCurveOnOtherLayouts) {
  small.train("run", until_step(3) + Words{"--parallel.tensor", "2", "--parallel.pipeline", "2"}, 8);
  small.train("run", until_step(5) + Words{"--parallel.tensor", "3", "--train.micro-batch-tokens", "33"}, 3);
  small.train("run", until_step(8) + Words{"--parallel.pipeline", "3"}, 3);
  EXPECT_TRUE(same_curve(small.train("run"), small.train("unbroken")));
}

TEST_F(Resume, TakesTheSettingsThatAreLeftOutFromTheRun) {
  small.train("run", until_step(4));
  output_of(Words{"train", "--data", small.path("data"), "--out", small.path("run")} + until_step(10));
  expect_same_bits({});
}

TEST_F(Resume, AfterASignalGoesOnFromTheStepThatItStoppedAt) {
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) {
    fs::remove_all(small.path("run"));
    Process training(program() + small.training("run") + until_step(1000000));
    small.wait_for_steps("run");
    training.signal(signal);
    ASSERT_THAT(training.wait(), Exits(75, "stopped and saved"));
    EXPECT_TRUE(fs::exists(small.checkpoint("run", small.steps_logged("run"))));
    EXPECT_FALSE(fs::exists(small.path("run/model.h5")));
  }
  const Words settings = until_step(small.steps_logged("run") + 3);
  small.train("run", settings);
  expect_same_bits(settings);
}

/// Runs heddle under mpirun, and leaves each rank's process id in a file.
Words with_process_ids(const SmallRun& small, int ranks) {
  return launcher(ranks) +
         Words{"sh", "-c", "echo $$ > \"$0\"." + rank_variable + R"(; exec "$@")", small.path("id")} +
         program();
}

TEST_F(Resume, ASignalToOneRankStopsAndSavesThemAll) {
  Process training(with_process_ids(small, 3) + small.training("run") + until_step(1000000) +
                   Words{"--parallel.pipeline", "3"});
  small.wait_for_steps("run");
  kill(std::stoi(contents(small.path("id.1"))), SIGUSR1);
  ASSERT_THAT(training.wait(), Exits(75, "stopped and saved"));
  EXPECT_TRUE(fs::exists(small.checkpoint("run", small.steps_logged("run"))));
}

TEST_F(Resume, AfterARankIsKilledGoesOnFromTheLastCheckpoint) {
  const Words settings = {"--checkpoint.every", "2"};
  Process training(with_process_ids(small, 2) + small.training("run") + settings + until_step(1000000));
  small.wait_for_steps("run");
  kill(std::stoi(contents(small.path("id.1"))), SIGKILL);
  EXPECT_THAT(training.wait(), LosesRank(1, SIGKILL));
  const Words to_the_end = settings + until_step(small.steps_logged("run") + 3);
  EXPECT_THAT(attempt(to_the_end, 2), Exits(0, "resuming from"));
  expect_same_bits(to_the_end, 2);
}

TEST_F(Resume, ARankThatFailsEndsTheJobAndIsNamed) {
  Process training(with_process_ids(small, 2) + small.training("run") + until_step(1000000));
  small.wait_for_steps("run");
  const rlimit no_room{};
  ASSERT_EQ(prlimit(std::stoi(contents(small.path("id.0"))), RLIMIT_FSIZE, &no_room, nullptr), 0);
  EXPECT_THAT(training.wait(), Exits(1, "rank 0: ", "metrics.jsonl"));
}

TEST_F(Resume, ALogThatNobodyReadsAnyLongerDoesNotEndTheRun) {
  run(Words{"sh", "-c", R"("$@" 2>&1 | true)", "sh"} + program() + small.training("run"));
  expect_same_bits({});
}

TEST_F(Resume, TakesEditsToTheRunsConfigAndChecksThemAsFlags) {
  small.train("run", until_step(4));
  const auto edit = [&](const std::string& from, const std::string& to) {
    std::string config = contents(small.path("run/config.ini"));
    small.folder().write("run/config.ini", config.replace(config.find(from), from.size(), to));
    return run_heddle({"train", "--data", small.path("data"), "--out", small.path("run")});
  };
  EXPECT_THAT(edit("steps = 4", "steps = 10"), Exits(0, "resuming"));
  expect_same_bits({});
  EXPECT_THAT(edit("warmup = 10", "warmup = 20"), Exits(2, "train.warmup was 10 and is now 20"));
}

TEST_F(Resume, ASecondJobIsRefusedWhileTheFirstRuns) {
  const Process first(program() + small.training("run") + until_step(1000000));
  small.wait_for_steps("run");
  EXPECT_THAT(attempt({}), Exits(2, small.path("run")));
}

TEST_F(Resume, FallsBackPastDamagedCheckpointsAndNamesThem) {
  const Words settings = {"--checkpoint.every", "2", "--checkpoint.keep", "4"};
  small.train("run", settings + until_step(8), 2);
  const auto shard = [&](int step) { return small.checkpoint("run", step) + "/rank-00001.h5"; };
  flip_bit(shard(8), fs::file_size(shard(8)) / 2);
  fs::resize_file(small.checkpoint("run", 6) + "/index.h5", 1000);
  fs::remove(shard(4));
  EXPECT_THAT(attempt(settings, 2),
              Exits(0, shard(8), "step-6/index.h5", shard(4), "resuming from " + small.checkpoint("run", 2)));
  expect_same_bits(settings, 2);
}

TEST_F(Resume, IsRefusedFromACheckpointOfANewerFormatWhichStays) {
  small.train("run", until_step(4) + Words{"--checkpoint.every", "2"});
  const std::string index = small.checkpoint("run", 4) + "/index.h5";
  Format newer = checkpoint_index_format;
  ++newer.version;
  Hdf5Writer(index, newer).close();
  EXPECT_THAT(attempt({}), Exits(2, index, "version"));
  EXPECT_THAT(small.saved_steps("run"), testing::ElementsAre(2, 4));
}

TEST_F(Resume, NeedsNoStatusFile) {
  small.train("run", until_step(4));
  fs::remove(small.path("run/status.json"));
  small.train("run");
  expect_same_bits({});
}

TEST_F(Resume, NeverStartsAfreshOverARunWithNoWholeCheckpoint) {
  small.train("run", until_step(2));
  const std::string log = contents(small.path("run/metrics.jsonl"));
  flip_bit(small.checkpoint("run", 2) + "/index.h5", 2000);
  for (int tries = 0; tries < 2; ++tries) EXPECT_THAT(attempt({}), Exits(2, "no checkpoint", "is whole"));
  fs::remove_all(small.checkpoint("run", 2));
  EXPECT_THAT(attempt({}), Exits(2, "has a model.h5 but no checkpoint"));
  EXPECT_EQ(contents(small.path("run/metrics.jsonl")), log);
}

TEST_F(Resume, AFullDiskLeavesTheEarlierCheckpointWhole) {
  small.train("run", until_step(4));
  const Words limited = {"sh", "-c", R"(ulimit -f 200; exec "$@")", "sh"};
  EXPECT_THAT(run(limited + program() + small.training("run")),
              Exits(1, "step 10 was not saved", "File too large"));
  small.train("run");
  expect_same_bits({});
}

TEST_F(Resume, ASaveThatFailsInTheBackgroundEndsTheRunAndLosesNothing) {
  small.train("run", until_step(4));
  const Words limited = {"sh", "-c", R"(ulimit -f 200; exec "$@")", "sh"};
  EXPECT_THAT(run(limited + program() + small.training("run") + Words{"--checkpoint.every", "3"}),
              Exits(1, "step 6 was not saved", "File too large"));
  EXPECT_THAT(small.saved_steps("run"), testing::ElementsAre(4));
  EXPECT_EQ(small.facts("run")["state"], "failed");
  EXPECT_THAT(small.facts("run")["cause"].get<std::string>(), HasSubstr("File too large"));
  small.train("run");
  expect_same_bits({});
}

TEST_F(Resume, AReadOnlyRunIsFoundBeforeTheFirstStep) {
  small.train("run", until_step(4));
  const Words read_only = {"unshare",
                           "--map-root-user",
                           "--mount",
                           "sh",
                           "-c",
                           R"(mount --bind -o ro "$0" "$0" && exec "$@")",
                           small.path("run")};
  if (run(read_only + Words{"true"}).status != 0) GTEST_SKIP() << "this user cannot make a mount namespace";
  EXPECT_THAT(run(read_only + program() + small.training("run")), Exits(2, small.path("run"), "Read-only"));
}

TEST_F(Resume, IsRefusedWithAnotherShapeVocabularyOrDataset) {
  small.train("run", until_step(2));
  const std::string config = contents(small.path("run/config.ini"));
  EXPECT_THAT(attempt({"--model.d-ff", "54", "--allow-changes"}),
              Exits(2, "model.d-ff was 53 and is now 54"));
  EXPECT_THAT(attempt(until_step(1)), Exits(2, "already at step 2"));
  const auto on = [&](const std::string& data) {
    return run_heddle({"train", "--data", data, "--out", small.path("run")});
  };
  EXPECT_THAT(on(small.prepare("fewer", 150, {"--vocab", small.path("data")})), Exits(2, "another dataset"));
  EXPECT_THAT(on(small.prepare("pieces", 200, {"--vocab-size", "331", "--reserve", "<2ko>"})),
              Exits(2, "another vocabulary"));
  EXPECT_EQ(contents(small.path("run/config.ini")), config);
}

TEST_F(Resume, ChangesTheResultOnlyWhenAllowedAndThenSaysSo) {
  small.train("run", until_step(2));
  const Words changes = {"--train.learning-rate", "0.002", "--train.seed", "5"};
  EXPECT_THAT(attempt(changes),
              Exits(2, "train.learning-rate was 0.001 and is now 0.002", "--allow-changes"));
  EXPECT_THAT(attempt(changes + Words{"--allow-changes"}),
              Exits(0, "changed after step 2: train.seed was 1 and is now 5"));
  EXPECT_DOUBLE_EQ(small.metrics("run").back()["lr"], 0.002);
  EXPECT_THAT(contents(small.path("run/config.ini")), HasSubstr("learning-rate = 0.002\n"));
}

TEST_F(Resume, AFinishedRunSaysSoAndWritesAMissingModel) {
  small.train("run");
  fs::remove(small.path("run/model.h5"));
  EXPECT_THAT(attempt({}), Exits(0, "nothing left to do"));
  expect_same_bits({});
}

}  // namespace
}  // namespace heddle
