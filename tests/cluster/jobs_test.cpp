/// Jobs on a real Slurm finish by themselves, and end when they should.
#include <fmt/format.h>

#include "tests/cluster/cluster.hpp"

namespace heddle {
namespace {

using namespace testing;
using Slurm = WithCluster;

class SlurmAtLength : public WithCluster {
 protected:
  /// The node dies, and the attempt that follows is the last.
  void lose_node_and_finish(int index) const {
    slurm({"scontrol", "update", "partition=main", "state=down"});
    kill_node(index);
    wait_until("the end of the attempt", [&] {
      return slurm({"squeue", "--noheader", "--states=RUNNING,COMPLETING"}).empty();
    });
    EXPECT_THAT(on_head(program() + Words{"inspect", in_run("")}).out, ContainsRegex("state +queued"));
    const int64_t last = set_last_step();
    slurm({"scontrol", "update", "partition=main", "state=up"});
    expect_the_bits_of_an_unbroken_run(last);
  }

  void pre_empt() const {
    slurm({"sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=true"});
  }
};

TEST_F(Slurm, AJobOnTwoNodesTrainsIntoAFolderWithAnOddName) {
  start(2);
  out = "a b'c\"$HOME %j\\#";
  submit({"--time", "10", "--cpus-per-rank", "2", "--setup", "echo \"set up on $(hostname)\""});
  expect_the_bits_of_an_unbroken_run(10);
  EXPECT_THAT(log(),
              AllOf(HasSubstr("set up on node1"), HasSubstr("ranks: data 2"), HasSubstr("training is done")));
}

TEST_F(Slurm, AJobUnderMpirunThatIsSubmittedFromWithinAStepSavesWhenItIsCancelled) {
  start(3);
  const char* other = std::getenv("HEDDLE_MPIRUN");
  const Words launcher{"--launcher", "mpirun", "--setup",
                       fmt::format("unset HYDRA_LAUNCHER HYDRA_LAUNCHER_EXEC; launcher[0]={}",
                                   other != nullptr ? other : "mpirun")};
  const std::string id = slurm(Words{"srun", "--ntasks=2"} + program() + Words{"submit", "--nodes", "2"} +
                               launcher + Words{"--"} + small.training(out) + until_step(1000000));
  wait_until("some steps", [&] { return small.steps_logged(out) > 5; });
  slurm({"scancel", id});
  wait_for_empty_queue();
  EXPECT_THAT(log(), AllOf(HasSubstr("ranks: data 2"), HasSubstr("cancelled at step")));
  // Slurm's SIGTERM ends the daemons of Open MPI 5 at once, and the ranks with them.
  const bool has_time_to_save = run_heddle({"--version"}).out.find("Open MPI v5") == std::string::npos;
  EXPECT_TRUE(!has_time_to_save || log().find("stopped and saved") != std::string::npos) << log();
}

TEST_F(Slurm, DoctorSeesBothHostsAndTheLinkBetweenThem) {
  start(2);
  const Outcome outcome =
      on_head(Words{"srun", "--mpi=" + usual_pmi(), "--nodes=2", "--ntasks-per-node=2"} + program() +
              Words{"doctor", "--out", in_run(""), "--data", small.path("data")});
  EXPECT_THAT(outcome, Exits(0));
  EXPECT_THAT(outcome.out, ContainsRegex("\n1 +node1 [^\n]* MPI, TCP on "));
  // Debian's MPICH 4 shares memory only through UCX, which the test cluster keeps to TCP.
  const bool has_only_tcp = outcome.out.find("built for MPICH 4") != std::string::npos;
  EXPECT_THAT(outcome.out, ContainsRegex(has_only_tcp ? "reaches a rank of its own host by TCP"
                                                      : "\n2 +node2 [^\n]* MPI, shared memory"));
}

TEST_F(Slurm, AJobArrayGivesTheScoresOfALocalSweep) {
  start(2);
  const Words grid{"--vary", "model.d-ff=20,53", "--vary", "train.seed=1,2"};
  slurm(program() + Words{"submit", "--"} + small.sweeping("array") + grid);
  wait_for_empty_queue();
  output_of(small.sweeping("local") + grid);
  EXPECT_EQ(small.results("array"), small.results("local"));
}

TEST_F(SlurmAtLength, TasksOfAnArrayGoOnAloneByRequeueingAndBySuccessors) {
  start(4);
  const Words grid{"--vary", "model.d-ff=20,53", "--train.steps", "3"};
  ASSERT_THAT(run(program(2) + small.sweeping("local") + grid), Exits(0));
  for (const std::string way : {"requeue", "no-requeue"}) {
    // Each attempt takes one step.
    slurm(program() + Words{"submit", "--nodes", "2", "--sbatch", way, "--"} + small.sweeping(way) + grid +
          Words{"--train.time-budget", "0.001s"});
    wait_for_empty_queue();
    EXPECT_EQ(small.results(way), small.results("local"));
    for (const char* variant : {"/d-ff=20", "/d-ff=53"}) {
      out = way + variant;
      EXPECT_THAT(log(), AllOf(HasSubstr("attempt 3, from step 2"), Not(HasSubstr("attempt 4"))));
    }
  }
}

TEST_F(SlurmAtLength, ATimeLimitAndALostBatchHostChangeNoBit) {
  start(3);
  const std::string id = submit_endless({"--time", "1"});
  wait_for_progress_in_attempt(2);
  EXPECT_THAT(log(), AllOf(HasSubstr("(time)"), HasSubstr("exited with 75; job " + id + " goes on")));
  lose_node_and_finish(0);
  EXPECT_THAT(log(), HasSubstr("job " + id + ": attempt 3"));
}

TEST_F(SlurmAtLength, PreEmptionAndAShortenedLimitChangeNoBit) {
  start(2);
  const std::string id = submit_endless({"--time", "60"});
  wait_for_progress_in_attempt(1);
  pre_empt();
  wait_for_progress_in_attempt(2);
  EXPECT_THAT(log(), AllOf(HasSubstr("DUE TO PREEMPTION"), HasSubstr("(signal)")));
  slurm({"scontrol", "update", "partition=main", "state=down"});
  slurm({"scontrol", "update", "job=" + id, "EndTime=now+2"});
  wait_until("a requeue", [&] { return slurm({"squeue", "--noheader", "--format=%T"}) == "PENDING"; });
  EXPECT_THAT(log(), HasSubstr("DUE TO TIME LIMIT"));
  const int64_t last = set_last_step();
  slurm({"scontrol", "update", "job=" + id, "TimeLimit=60"});
  slurm({"scontrol", "update", "partition=main", "state=up"});
  expect_the_bits_of_an_unbroken_run(last);
}

TEST_F(SlurmAtLength, SrunOutlivesItsSecondNode) {
  start(3);
  out = "50%j\nof it";
  submit_endless({});
  wait_for_progress_in_attempt(1);
  lose_node_and_finish(1);
}

TEST_F(SlurmAtLength, MpirunOutlivesASignalAndEitherNode) {
  start(4);
  const std::string id = submit_endless({"--launcher", "mpirun"});
  wait_for_progress_in_attempt(1);
  slurm({"scancel", "--batch", "--signal=USR1", id});
  wait_for_progress_in_attempt(2);
  EXPECT_THAT(log(), HasSubstr("(signal)"));
  kill_node(1);
  wait_for_progress_in_attempt(3);
  lose_node_and_finish(0);
}

TEST_F(SlurmAtLength, SuccessorsStandInWhereRequeueingIsForbidden) {
  start(3);
  const std::string first = submit_endless({"--sbatch", "no-requeue"});
  wait_for_progress_in_attempt(1);
  slurm({"scancel", "--signal=USR1", first});
  wait_for_progress_in_attempt(2);
  EXPECT_NE(status()["job"], first);
  pre_empt();
  wait_for_progress_in_attempt(3);
  lose_node_and_finish(0);
}

TEST_F(SlurmAtLength, ScancelAndTheStopFileEndAJobForGood) {
  start(2);
  const std::vector<Words> ways{{}, {"--launcher", "mpirun"}, {"--sbatch", "no-requeue"}};
  for (size_t i = 0; i < 2 * ways.size(); ++i) {
    out = "run" + std::to_string(i);
    const bool cancels = i < ways.size();
    const std::string id = submit_endless(ways[i % ways.size()]);
    wait_for_progress_in_attempt(1);
    EXPECT_THAT(on_head(program() + Words{"submit", "--"} + small.training(out) + until_step(1000000)),
                Exits(2, "scancel " + id));
    slurm(cancels ? Words{"scancel", id} : Words{"touch", in_run("STOP")});
    wait_for_empty_queue();
    EXPECT_EQ(status()["state"], "stopped") << log();
    EXPECT_EQ(status()["cause"], cancels ? "signal" : "stop file") << log();
    EXPECT_EQ(small.metrics(out).back()["step"], newest_step()) << log();
    EXPECT_THAT(log(), Not(HasSubstr("attempt 2")));
  }
}

TEST_F(SlurmAtLength, BadInputAndSrunWithoutPmixAreNotRetried) {
  start(2);
  const std::string data = small.path("data");
  const std::vector<std::pair<Words, std::string>> faults{
      {{"--setup", "launcher+=(--mpi=none)"}, "use srun --mpi=pmix"},
      {{"--setup", "mv " + data + " " + data + ".moved"}, data},
      {{"--setup", "mv " + data + " " + data + ".moved", "--launcher", "mpirun", "--sbatch", "no-requeue"},
       data}};
  for (const auto& [options, cause] : faults) {
    out += "+";
    submit(options);
    wait_for_empty_queue();
    EXPECT_THAT(log(),
                AllOf(HasSubstr(cause), HasSubstr("cannot mend bad input"), Not(HasSubstr("attempt 2"))));
    EXPECT_EQ(status()["state"], "failed");
    if (!std::filesystem::exists(data)) std::filesystem::rename(data + ".moved", data);
  }
}

TEST_F(SlurmAtLength, AJobTranslatesAsOneProcessDoes) {
  start(2);
  small.train("run");
  const Words translate{"translate", small.path("run"), "--input", small.path("valid.src")};
  slurm(program() + Words{"submit", "--nodes", "2", "--"} + translate + Words{"--output", small.path("out")});
  wait_for_empty_queue();
  EXPECT_EQ(contents(small.path("out")), output_of(translate));
}

}  // namespace
}  // namespace heddle
