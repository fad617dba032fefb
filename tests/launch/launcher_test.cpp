/// Launchers that do not belong to this build's MPI, and shells that have a launcher's variables.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

TEST(Launcher, OfAnotherMpiIsRefusedOnceBeforeAnythingIsWritten) {
  const SmallRun small;
  const char* other = std::getenv("HEDDLE_OTHER_MPIRUN");
  // Without a real one, these are the variables that Hydra gives the first of two ranks.
  const Words words = other != nullptr ? Words{"env", std::string("HEDDLE_MPIRUN=") + other} + launcher(2)
                                       : Words{"env", "PMI_RANK=0", "PMI_SIZE=2", "MPI_LOCALNRANKS=2"};
  const Outcome outcome = run(words + program() + small.training("run"));
  EXPECT_THAT(outcome, Exits(2, "belongs to another MPI", "its 2 ranks", "srun --mpi="));
  EXPECT_EQ(outcome.err.find("heddle:"), outcome.err.rfind("heddle:"));
  EXPECT_FALSE(fs::exists(small.path("run")));
}

TEST(Launcher, WhoseVariablesAShellHasInheritedKeepsNoneFromHelpOrInspect) {
  const SmallRun small;
  const Words in_a_step = Words{"env", "SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=0"} + program();
  for (const Words& words : {Words{"--help"}, Words{"train", "--help"}, Words{"inspect", small.path("data")}})
    EXPECT_THAT(run(in_a_step + words), Exits(0));
  EXPECT_THAT(run(in_a_step + small.training("run")), Exits(2, "4 tasks", "srun --mpi="));
}

TEST(Launcher, PassesSigusr1OnToTheRanksWhichSave) {
  const SmallRun small;
  Process training(program(2) + small.training("run") + until_step(1000000));
  small.wait_for_steps("run");
  training.signal(SIGUSR1);
  EXPECT_THAT(training.wait(), Exits(75, "stopped and saved"));
}

}  // namespace
}  // namespace heddle
