#include "parallel/core/host.hpp"
#include "tests/support/program.hpp"

namespace heddle {
namespace {

class Doctor : public testing::Test {
 protected:
  Words doctor() const { return program() + Words{"doctor", "--device", "cpu", "--out", folder / "run"}; }

  template <class... Patterns>
  static auto Prints(int status, const Patterns&... patterns) {
    return testing::AllOf(Exits(status), testing::Field(&Outcome::out, testing::ContainsRegex(patterns))...);
  }

  Scratch folder;
};

TEST_F(Doctor, ListsEachRankTimesTheCollectivesAndLeavesNothing) {
  EXPECT_THAT(run(launcher(2) + doctor()),
              Prints(0, "\n1 +" + host_name() + " +[0-9,-]+ +[0-9]+ +CPU +[0-9]+  MPI, shared memory\n",
                     "\nall-reduce +[0-9.]+ ms +[0-9.]+ ms +[0-9.]+\n", "all ranks can write there",
                     "srun --mpi=" + usual_pmi(), "is wrong"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Doctor, SeesRanksThatShareACoreAndTalkByTcp) {
  const Words tcp = {"--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"};
  EXPECT_THAT(run(Words{"taskset", "-c", std::to_string(sched_getcpu())} + launcher(2) + tcp + doctor()),
              Prints(0, "MPI, TCP on lo", "warning: rank 0 .* and 1 more: it has less than a core",
                     "own host by TCP"));
}

TEST_F(Doctor, CountsHyperthreadsOnceAndSeesNumaNodes) {
  const Words two_cpus{"taskset", "-c", "0,1", "env", "-u", "OMP_NUM_THREADS", "HWLOC_THISSYSTEM=1"};
  if (run(two_cpus + Words{"nproc"}).out != "2\n") GTEST_SKIP() << "it needs CPUs 0 and 1";
  const auto on = [&](const std::string& host) {
    return run(two_cpus + Words{"HWLOC_SYNTHETIC=" + host} + doctor());
  };
  EXPECT_THAT(on("core:4 pu:2"), Prints(0, " 0-1 +1 +CPU"));
  EXPECT_THAT(on("numa:4 core:1 pu:1"), Prints(0, " 0-1 +2 +CPU", "several NUMA nodes"));
}

TEST_F(Doctor, NamesAFolderOrADatasetThatARunCouldNotUse) {
  EXPECT_THAT(run(doctor() + Words{"--data", folder / "absent"}),
              Prints(1, "problem: --data: .*absent does not exist"));
  folder.write("run", "a file");
  EXPECT_THAT(run(doctor()), Prints(1, "problem: --out .*run: cannot write to"));
}

TEST_F(Doctor, NamesARankThatHasAnotherFolderAtThatPath) {
  const Scratch other;
  const Words in_own_folder = {
      "sh", "-c", R"(if [ "$OMPI_COMM_WORLD_RANK" = 0 ]; then cd "$0"; else cd "$1"; fi; shift; exec "$@")",
      folder.path(), other.path()};
  EXPECT_THAT(run(launcher(2) + in_own_folder + program() + Words{"doctor", "--device", "cpu"}),
              Prints(1, "problem: .*rank 1 on .* does not see what rank 0 writes"));
}

}  // namespace
}  // namespace heddle
