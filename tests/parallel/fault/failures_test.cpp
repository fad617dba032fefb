/// The program on one host, with a rank that is frozen, killed or starved.
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/parallel/fault/job.hpp"

namespace heddle {
namespace {

using namespace std::chrono_literals;

const Words impatient = {"--parallel.timeout", "2"};

class Failure : public testing::Test {
 protected:
  /// Three stages, so that an innocent rank waits for another that waits.
  Job& start_training(const Words& layout = {"--parallel.pipeline", "3"}) {
    job_.emplace(3, program() + small.training("run") + until_step(1000000) + impatient + layout);
    EXPECT_TRUE(eventually([&] { return small.steps_logged("run") >= 3; }));
    return *job_;
  }

  /// With a leader that waits for its input, which comes through the pipe that is returned.
  std::ofstream start_decoding(const Words& command) {
    small.train("run", until_step(1));
    EXPECT_EQ(mkfifo(small.path("pipe").c_str(), 0600), 0);
    job_.emplace(3, program() + command + Words{small.path("pipe"), small.path("run")} + impatient);
    return std::ofstream(small.path("pipe"));
  }

  Job& job() { return *job_; }

  SmallRun small;

 private:
  std::optional<Job> job_;
};

using SlowFailure = Failure;

TEST(Start, TasksThatMpiMakesWorldsOfOneAreRefused) {
  EXPECT_THAT(run(Words{"env", "PMI_RANK=0", "SLURM_STEP_NUM_TASKS=4"} + program() + Words{"train"}),
              Exits(2, "--mpi=pmix"));
}

TEST_F(Failure, AFrozenRankIsNamedWithWhoWaitsForIt) {
  kill(start_training().rank(2), SIGSTOP);
  EXPECT_THAT(
      job().wait(),
      FailsWithOnly("^heddle: rank 2 on [^,]*: no answer for 2 s.*; rank 0 waits for .* in step [0-9]+$"));
}

TEST_F(SlowFailure, AFrozenRankIsNamedUnderZero3) {
  kill(start_training({"--parallel.zero", "3"}).rank(1), SIGSTOP);
  EXPECT_THAT(job().wait(),
              FailsWithOnly("^heddle: rank 1 on [^,]*: no answer for 2 s.*; rank 0 waits for .* in step"));
}

TEST_F(SlowFailure, AFrozenLeaderIsNamed) {
  kill(start_training().rank(0), SIGSTOP);
  EXPECT_THAT(job().wait(),
              FailsWithOnly("^heddle: rank 0 on [^,]*: no answer.*; rank 1 waits for .* in step"));
}

TEST_F(SlowFailure, AKilledRankIsNamedByTheLauncherAndNoOtherIsBlamed) {
  for (const int signal : {SIGKILL, SIGSEGV}) {
    std::filesystem::remove_all(small.path("run"));
    kill(start_training().rank(1), signal);
    const Outcome outcome = job().wait();
    EXPECT_THAT(outcome, LosesRank(1, signal));
    EXPECT_THAT(messages_of(outcome), testing::Each(testing::StartsWith("heddle: rank 1 on ")));
  }
}

TEST_F(SlowFailure, ARankThatRunsOutOfMemoryIsNamed) {
  std::ofstream input =
      start_decoding({"translate", "--beam", "256", "--output", small.path("out"), "--input"});
  // Once these lines are answered, every rank has its model and waits for more.
  input << std::string(1 << 17, '\n') << std::flush;
  ASSERT_TRUE(eventually([&] {
    std::error_code absent;
    return std::filesystem::file_size(small.path("out"), absent) == 1 << 17;
  }));
  const rlimit little{1 << 20, 1 << 20};
  ASSERT_EQ(prlimit(job().rank(1), RLIMIT_DATA, &little, nullptr), 0);
  input << mirrored_text(1000, 1).first;
  input.close();
  EXPECT_THAT(job().wait(), FailsWithOnly("^heddle: rank 1: out of memory"));
}

TEST_F(SlowFailure, AJobThatIsSuspendedForLongerThanTheTimeOutGoesOn) {
  start_training();
  for (const int rank : {0, 1, 2}) kill(job().rank(rank), SIGSTOP);
  std::this_thread::sleep_for(8s);
  for (const int rank : {0, 1, 2}) kill(job().rank(rank), SIGCONT);
  std::this_thread::sleep_for(3s);
  kill(job().rank(0), SIGUSR1);
  EXPECT_THAT(job().wait(), Exits(75, "stopped and saved"));
}

TEST_F(SlowFailure, TranslateNamesAFrozenRankEvenWhileItWaitsForInput) {
  const std::ofstream input = start_decoding({"translate", "--input"});
  kill(job().rank(1), SIGSTOP);
  EXPECT_THAT(job().wait(), FailsWithOnly("^heddle: rank 1 on [^,]*: no answer for 2 s"));
}

TEST_F(SlowFailure, ScoreNamesAFrozenRank) {
  const std::ofstream input = start_decoding({"score", "--tgt", small.path("valid.tgt"), "--src"});
  kill(job().rank(2), SIGSTOP);
  EXPECT_THAT(job().wait(), FailsWithOnly("^heddle: rank 2 on [^,]*: no answer for 2 s"));
}

TEST_F(Failure, HugePausesInTheInputAreNone) {
  std::ofstream input = start_decoding({"translate", "--input"});
  input << mirrored_text(1, 1).first << std::flush;
  std::this_thread::sleep_for(24s);
  input.close();
  const Outcome outcome = job().wait();
  EXPECT_THAT(outcome, Exits(0));
  EXPECT_EQ(lines_of(outcome.out).size(), 1);
}

}  // namespace
}  // namespace heddle
