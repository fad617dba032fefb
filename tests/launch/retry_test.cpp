/// When a job tries again, and when it does not.
#include "tests/support/mock_slurm.hpp"

namespace heddle {
namespace {

using namespace testing;

class Retry : public WithMockSlurm {
 protected:
  /// An attempt in which this bash stands in for the ranks. $PPID is heddle attempt.
  Outcome attempt_with(const std::string& ranks, const std::string& id = "101",
                       const Words& arguments = {}) const {
    mock.write("ranks", "cd '" + in_run("") + "'\n" + ranks);
    return run(an_attempt(id) + arguments);
  }

  /// Slurm ends the job, and then describes it so. The ranks save once they are told to.
  Outcome ended_as(const std::string& fate, int step) const {
    mock.write("fate", fate);
    return attempt_with("trap 'mkdir -p checkpoints/step-" + std::to_string(step) +
                        "; exit 75' USR1; kill -TERM $PPID; while sleep 0.01; do :; done");
  }
};

TEST_F(Retry, RequeuesAheadOfTheDeadlineUntilTheModelIsThatOfAnUnbrokenRun) {
  const Words steps{"--train.steps", "3"};
  ASSERT_THAT(submit({"--tries", "1"}, steps), Exits(0));
  mock.write("deadline", "1000");
  EXPECT_THAT(run(an_attempt()), Exits(75, "attempt 1, from step 0"));
  EXPECT_THAT(status(), ElementsAre("queued", "", "101"));
  EXPECT_THAT(run(an_attempt()), Exits(75, "attempt 2, from step 1"));
  EXPECT_THAT(run(an_attempt()), Exits(0, "training is done"));
  EXPECT_THAT(calls("scontrol"), AllOf(SizeIs(2), Each("scontrol requeue Incomplete 101")));
  small.train("unbroken", steps);
  EXPECT_TRUE(small.same_model(out, "unbroken"));
}

TEST_F(Retry, GivesUpAfterAttemptsWithoutANewerCheckpoint) {
  ASSERT_THAT(submit({"--tries", "2"}), Exits(0));
  EXPECT_THAT(attempt_with("exit 1"), Exits(1, "goes on"));
  EXPECT_THAT(attempt_with("mkdir checkpoints/step-9; exit 1"), Exits(1, "goes on from step 9"));
  EXPECT_EQ(attempt_with("kill -KILL $PPID").status, 137);
  EXPECT_THAT(attempt_with(R"(echo '{"cause":"no \"room\"","state":"failed"}' >status.json; exit 1)"),
              Exits(1, "giving up"));
  EXPECT_THAT(status(), ElementsAre("failed", "2 attempts in a row saved no checkpoint: no \"room\"", "101"));
  EXPECT_THAT(calls("scontrol"), SizeIs(2));
  EXPECT_THAT(attempt_with("exit 0"), Exits(1, "giving up"));
}

TEST_F(Retry, NeverRetriesBadInputOrDivergence) {
  ASSERT_THAT(submit({}, {"--train.learning-rate", "1e30"}), Exits(0));
  std::filesystem::rename(small.path("data"), small.path("moved"));
  EXPECT_THAT(run(an_attempt()), Exits(2, "giving up"));
  EXPECT_THAT(status(), ElementsAre("failed", HasSubstr("bad input"), "101"));
  std::filesystem::rename(small.path("moved"), small.path("data"));
  EXPECT_THAT(run(an_attempt()), Exits(1, "giving up: training has diverged"));
  EXPECT_EQ(status().front(), "diverged");
  EXPECT_THAT(calls("scontrol"), IsEmpty());
}

TEST_F(Retry, TriesAgainAfterBadInputThatMayBeANodesFaultAndKeepsTheCause) {
  ASSERT_THAT(submit(), Exits(0));
  const auto refusing = [&](const std::string& message) {
    mock.write("message", "heddle: " + message + "\n");
    return attempt_with("cat '" + (mock / "message").string() + "' >>slurm/log; exit 2");
  };
  EXPECT_THAT(refusing("rank 1: no \"a\\b\"\xff"), Exits(2, "goes on"));
  EXPECT_THAT(status(), ElementsAre("queued", "rank 1: no \"a\\b\"", "101"));
  small.folder().write("run/slurm/log", "");
  EXPECT_THAT(refusing("no data"), Exits(2, "giving up"));
  EXPECT_THAT(status(), ElementsAre("failed", "bad input: no data", "101"));
  std::filesystem::create_directory(in_run("checkpoints/step-9"));
  EXPECT_THAT(refusing("no data"), Exits(2, "goes on from step 9"));
}

TEST_F(Retry, WaitsForAControllerThatIsAway) {
  ASSERT_THAT(submit(), Exits(0));
  mock.write("scontrol.refuses_once", "Unable to contact slurm controller (connect failure)");
  EXPECT_THAT(attempt_with("exit 75"), Exits(75, "job 101 goes on"));
  EXPECT_THAT(calls("scontrol"), SizeIs(2));
}

TEST_F(Retry, RequeuesFromANodeThatCannotReadTheRun) {
  ASSERT_THAT(submit(), Exits(0));
  EXPECT_THAT(attempt_with("rm -r status.json checkpoints; ln -s status.json checkpoints .; exit 1"),
              Exits(1, "job 101 goes on"));
  EXPECT_THAT(calls("scontrol"), SizeIs(1));
}

TEST_F(Retry, ASuccessorKeepsTheUsersSettingsForSrun) {
  ASSERT_THAT(submit(), Exits(0));
  mock.write("may_requeue", "0 0");
  mock.write("ranks", "exit 75");
  EXPECT_THAT(run(Words{"env", "SLURM_HINT=nomultithread"} + an_attempt()), Exits(75, "job 102 goes on"));
  EXPECT_THAT(contents(mock / "sbatch.variables"), HasSubstr("SLURM_HINT"));
}

TEST_F(Retry, AUsersDefaultsForSqueueHideNoJob) {
  ASSERT_THAT(submit(), Exits(0));
  const Words defaults{"env", "SQUEUE_PARTITION=other"};
  mock.write("deadline", "1000");
  EXPECT_THAT(run(defaults + an_attempt()), Exits(75, "(time)"));
  mock.write("queued", "101");
  EXPECT_THAT(run(defaults + in_folder("/") + program() + Words{"submit", "--"} + small.training("run")),
              Exits(2, "scancel 101"));
}

TEST_F(Retry, SetUpLinesRunWhereTheJobWasSubmittedAndFinishNoRun) {
  small.folder().write("env.sh", "echo sourced >&2; exit 0");
  ASSERT_THAT(submit({"--setup", "source ./env.sh"}), Exits(0));
  EXPECT_THAT(run(an_attempt()), Exits(0, "sourced", "goes on from step 0"));
}

TEST_F(Retry, AFailedSetUpLineStartsNoRanks) {
  ASSERT_THAT(submit({"--setup", "false", "--setup", "true", "--launcher", "mpirun"}), Exits(0));
  EXPECT_THAT(run(an_attempt()), Exits(1, "set-up line failed: false"));
  EXPECT_THAT(calls("mpirun"), IsEmpty());
}

TEST_F(Retry, AStopFileEndsAJobThatWaitsOrRuns) {
  ASSERT_THAT(submit(), Exits(0));
  small.folder().write("run/STOP", "");
  EXPECT_THAT(attempt_with("exit 1"), Exits(0, "stop file"));
  EXPECT_THAT(status(), ElementsAre("stopped", "stop file", "101"));
  EXPECT_FALSE(std::filesystem::exists(in_run("STOP")));
  EXPECT_THAT(attempt_with("touch STOP; exec \"$@\""),
              Exits(0, "saved at step 1", "stopped by the stop file"));
  EXPECT_THAT(calls("scontrol"), IsEmpty());
}

TEST_F(Retry, TellsScancelFromTheOtherEndsOfAJob) {
  ASSERT_THAT(submit(), Exits(0));
  EXPECT_THAT(ended_as("COMPLETING None 1 N/A", 1), Exits(75, "job 101 goes on from step 1"));
  EXPECT_THAT(calls("scontrol"), IsEmpty());
  EXPECT_THAT(ended_as("COMPLETING TimeLimit 0 N/A", 2), Exits(75, "goes on from step 2"));
  EXPECT_THAT(ended_as("COMPLETING None 0 2030-01-01T00:00:00", 3), Exits(75, "goes on from step 3"));
  EXPECT_THAT(ended_as("COMPLETING None 0 N/A", 4), Exits(0, "cancelled at step 4"));
  EXPECT_THAT(calls("scontrol"), AllOf(SizeIs(2), Each("scontrol requeue 101")));
  EXPECT_THAT(calls("sbatch"), SizeIs(1));
  EXPECT_THAT(status(), ElementsAre("stopped", "signal", "101"));
}

TEST_F(Retry, TheStatusIsTrueEvenIfSlurmKillsTheShellBeforeTheRanksEnd) {
  ASSERT_THAT(submit(), Exits(0));
  const std::string stuck = R"(trap '' USR1; echo '{"state":"running"}' >status.json; kill -TERM $PPID
                               for _ in {1..3000}; do grep -q running status.json && sleep 0.01 || break; done
                               kill -KILL $PPID)";
  mock.write("fate", "COMPLETING NodeDown 1 N/A");
  EXPECT_EQ(attempt_with(stuck).status, 137);
  EXPECT_THAT(status(), ElementsAre("queued", "", "101"));
  mock.write("fate", "COMPLETING None 0 N/A");
  EXPECT_EQ(attempt_with(stuck).status, 137);
  EXPECT_THAT(status(), ElementsAre("stopped", "signal", "101"));
}

TEST_F(Retry, SubmitsASuccessorIfRequeueingFails) {
  ASSERT_THAT(submit({"--account", "a b"}), Exits(0));
  mock.write("scontrol.refuses", "Requested operation is presently disabled");
  EXPECT_THAT(attempt_with("exit 75"), Exits(75, "job 102 goes on"));
  EXPECT_THAT(words("sbatch"),
              IsSupersetOf(Words{"--account=a b", "--dependency=afterany:101", in_run("slurm/1/job.sh")}));
  EXPECT_THAT(status(), ElementsAre("queued", "", "102"));
  mock.write("queued", "102");
  EXPECT_THAT(submit(), Exits(2, "scancel 102"));
  mock.write("sbatch.refuses", "no");
  EXPECT_THAT(attempt_with("exit 75", "102", {"101"}), Exits(1, "neither requeue"));
  EXPECT_EQ(status().front(), "failed");
}

TEST_F(Retry, WhereRequeueingIsForbiddenASuccessorWaitsAndEndsWithTheJob) {
  ASSERT_THAT(submit(), Exits(0));
  mock.write("may_requeue", "0 0");
  EXPECT_THAT(attempt_with("kill -KILL $PPID"), Exits(137, "its successor is job 102"));
  EXPECT_THAT(attempt_with("exit 75", "102", {"101"}), Exits(75, "job 103 goes on"));
  EXPECT_THAT(calls("scancel"), IsEmpty());
  EXPECT_THAT(ended_as("COMPLETING None 0 N/A", 1), Exits(0, "cancelled"));
  EXPECT_THAT(calls("scancel"), ElementsAre("scancel 104"));
  mock.write("other_job", "CANCELLED");
  EXPECT_THAT(attempt_with("exit 1", "104", {"103"}), Exits(0, "job 103 was cancelled"));
  EXPECT_THAT(calls("scontrol"), IsEmpty());
}

}  // namespace
}  // namespace heddle
