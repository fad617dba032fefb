/// The program on three test hosts of two ranks each, one of which is lost.
#include <unistd.h>

#include "tests/parallel/fault/job.hpp"

namespace heddle {
namespace {

class LostHost : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "test hosts need root";
    if (run({"sh", "-c", "command -v slurmctld && unshare --net true"}).status != 0) {
      GTEST_SKIP() << "test hosts need network namespaces, and launch/setup --cluster";
    }
    // The cluster's sockets need a short path, which TMPDIR may not be.
    std::string folder = "/tmp/heddle-hosts-XXXXXX";
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    folder_ = folder;
    ASSERT_THAT(run({HEDDLE_TEST_CLUSTER, "up", folder_, "3"}), Exits(0));
  }

  void TearDown() override {
    job_.reset();
    if (folder_.empty()) return;
    EXPECT_THAT(run({HEDDLE_TEST_CLUSTER, "down", folder_}), Exits(0));
    std::filesystem::remove_all(folder_);
  }

  Words on_head() const { return {HEDDLE_TEST_CLUSTER, "run", folder_}; }

  Words mpirun() const { return on_head() + Words{"mpirun", "--host", "node1:2,node2:2,node3:2"}; }

  /// As in a batch script, where mpirun shares the first host with ranks.
  Words mpirun_on_node1() const {
    // The agent joins its words into a line for a shell, and passes on no environment.
    const std::string line = R"sh(exec "$0/rsh" node1 exec "$(printf '%q ' "$@")")sh";
    const char* other = std::getenv("HEDDLE_MPIRUN");
    return on_head() +
           Words{"bash",  "-c",  line,
                 folder_, "env", std::string("HEDDLE_MPIRUN=") + (other != nullptr ? other : "")} +
           launcher(6) + Words{"--host", "node1:2,node2:2,node3:2"};
  }

  Words srun(int ranks_per_host = 2) const {
    return on_head() + Words{"srun", "--mpi=" + usual_pmi(), "--nodes=3",
                             "--ntasks-per-node=" + std::to_string(ranks_per_host)};
  }

  Job& start(const Words& launcher, const std::string& timeout = "3", int ranks = 6, const Words& more = {}) {
    job_.emplace(launcher, ranks,
                 program() + small_.training("run") + until_step(1000000) +
                     Words{"--parallel.timeout", timeout} + more);
    EXPECT_TRUE(eventually([&] { return small_.steps_logged("run") >= 3; }));
    return *job_;
  }

  void cut(const std::string& host) const {
    ASSERT_THAT(run(on_head() + Words{"ip", "link", "set", host, "down"}), Exits(0));
  }

 private:
  std::string folder_;
  SmallRun small_;
  std::optional<Job> job_;
};

TEST_F(LostHost, HugeJobNamesTheRanksBehindACutLinkAndEndsOnBothSides) {
  Job& job = start(mpirun_on_node1());
  cut("node3");
  EXPECT_THAT(job.wait(), FailsWithOnly("^heddle: rank 4 on node3, rank 5 on node3: no answer.*cut off"));
}

TEST_F(LostHost, HugeJobUnderZero3NamesTheRanksBehindACutLink) {
  Job& job = start(mpirun_on_node1(), "3", 6, {"--parallel.zero", "3"});
  cut("node3");
  EXPECT_THAT(job.wait(), FailsWithOnly("^heddle: rank 4 on node3, rank 5 on node3: no answer.*cut off"));
}

TEST_F(LostHost, HugeJobWhoseLeaderIsCutOffBlamesNoOtherHost) {
  Job& job = start(mpirun_on_node1());
  cut("node1");
  EXPECT_THAT(job.wait(), FailsWithOnly("^heddle: rank 0 on node1, rank 1 on node1: cut off"));
}

TEST_F(LostHost, HugeJobWhoseMpirunHasNoRankBesideItEndsByKeepalives) {
  Job& job = start(mpirun() + Words{"--mca", "oob_tcp_keepalive_time", "2", "--mca",
                                    "oob_tcp_keepalive_intvl", "1", "--mca", "oob_tcp_keepalive_probes", "2"},
                   "60");
  cut("node3");
  EXPECT_NE(job.wait().status, 0);
}

TEST_F(LostHost, HugeSlurmJobNamesAFrozenRank) {
  Job& job = start(srun());
  kill(job.rank(3), SIGSTOP);
  EXPECT_THAT(job.wait(), FailsWithOnly("^heddle: rank 3 on node2: no answer"));
}

// Slurm's PMIx plug-in may end the step itself, but has been seen not to where a rank is alone on its host.
TEST_F(LostHost, HugeSlurmJobEndsAfterARankIsKilledWithNoTimeOut) {
  Job& job = start(srun(1), "0", 3);
  kill(job.rank(1), SIGKILL);
  const Outcome outcome = job.wait();
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, testing::HasSubstr("node2: task 1: Killed"));
  EXPECT_THAT(messages_of(outcome), testing::Each(testing::StartsWith("heddle: rank 1 on node2")));
}

TEST_F(LostHost, HugeSlurmJobNeedsNoTimeOutIfSrunKillsOnABadExit) {
  Job& job = start(srun(1) + Words{"--kill-on-bad-exit"}, "0", 3);
  kill(job.rank(1), SIGKILL);
  const Outcome outcome = job.wait();
  EXPECT_THAT(outcome, FailsWithOnly("^heddle: rank 1 on node2: its process was killed"));
  EXPECT_THAT(outcome.err, testing::HasSubstr("node2: task 1: Killed"));
}

TEST_F(LostHost, HugeSlurmJobNamesTheRanksBehindACutLink) {
  Job& job = start(srun());
  cut("node3");
  EXPECT_THAT(job.wait(), FailsWithOnly("^heddle: rank 4 on node3, rank 5 on node3: no answer"));
}

}  // namespace
}  // namespace heddle
