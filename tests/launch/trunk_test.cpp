/// Under wsd a larger budget takes over a smaller one's steps, and equals the run from scratch.
#include "tests/support/mock_slurm.hpp"

namespace heddle {
namespace {

using namespace testing;

class Trunk : public WithMockSlurm {
 protected:
  const Words wsd{"--train.warmup", "2", "--train.learning-rate", "0.01", "--train.schedule", "wsd"};
  const Words budgets{"--vary", "train.steps=10,20"};
};

TEST_F(Trunk, ARaisedBudgetGoesOnFromBeforeTheCoolDownAndLosesNoCheckpoint) {
  small.train("run", wsd + until_step(10));
  const Tensors cooled = tensors_of(small.checkpoint("run", 10));
  const Metrics raised = small.train("run", wsd + until_step(20));
  EXPECT_TRUE(same_curve(raised, small.train("unbroken", wsd + until_step(20)), 0, 0));
  EXPECT_TRUE(tensors_of(small.path("run/model.h5")) == tensors_of(small.path("unbroken/model.h5")));
  EXPECT_TRUE(tensors_of(small.path("run/checkpoints/cooled-10")) == cooled);
}

TEST_F(Trunk, ARunWithOtherSettingsOrADamagedTrunkTrainsFromScratch) {
  small.train("trunk", wsd + until_step(10));
  const Words branching = wsd + until_step(20) + Words{"--trunk", small.path("trunk")};
  EXPECT_THAT(small.attempt("same", branching), Exits(0, "step-8"));
  EXPECT_THAT(small.attempt("other", branching + Words{"--train.seed", "5"}).err, Not(HasSubstr("step-8")));
  fs::resize_file(*fs::directory_iterator(small.checkpoint("trunk", 8)), 10);
  EXPECT_THAT(small.attempt("damaged", branching), Exits(0, "warning"));
  EXPECT_TRUE(tensors_of(small.path("damaged/model.h5")) == tensors_of(small.path("same/model.h5")));
}

TEST_F(Trunk, ATrunkWhoseSettingsChangedOnTheWayIsNone) {
  small.train("trunk", wsd + until_step(4) + Words{"--train.decay-steps", "10", "--train.weight-decay", "1"});
  small.train("trunk", until_step(10) + Words{"--train.weight-decay", "0", "--allow-changes"} + wsd);
  EXPECT_THAT(small.attempt("run", wsd + until_step(20) + Words{"--trunk", small.path("trunk")}),
              Exits(0, "no trunk has"));
}

TEST_F(Trunk, ABranchAndARaisedRunKeepTheBestCheckpointOfTheSharedSteps) {
  const Words overfitting =
      wsd + Words{"--data.fraction", "0.05", "--valid.every", "5", "--checkpoint.keep", "1"};
  small.train("scratch", overfitting + until_step(100));
  const fs::path best = fs::canonical(small.path("scratch/best")).filename();
  ASSERT_LT(std::stoi(best.string().substr(5)), 64);
  small.train("trunk", overfitting + until_step(80));
  small.train("branch", overfitting + until_step(100) + Words{"--trunk", small.path("trunk")});
  small.train("trunk", overfitting + until_step(100));
  for (const std::string name : {"branch", "trunk"})
    EXPECT_TRUE(tensors_of(small.path(name + "/best")) == tensors_of(small.path("scratch/best"))) << name;
}

TEST_F(Trunk, ASweepsBranchesEqualRunsFromScratchAloneAndUnderMpirun) {
  const Words descending{"--vary", "train.steps=40,20,10"};
  EXPECT_THAT(output_of(small.sweeping("alone") + wsd + descending + Words{"--dry-run"}),
              AllOf(HasSubstr("branches at step 8"), HasSubstr("branches at step 16")));
  ASSERT_THAT(run(program() + small.sweeping("alone") + wsd + descending), Exits(0, "step-16"));
  const Metrics scratch = small.train("scratch", wsd + until_step(40));
  EXPECT_TRUE(tensors_of(small.path("alone/steps=40/model.h5")) ==
              tensors_of(small.path("scratch/model.h5")));
  double tokens = 0;
  for (const nlohmann::json& step : scratch) tokens += step["tgt_tokens"].get<double>();
  EXPECT_EQ(std::stod(small.results("alone").front().at("tokens")), tokens);

  ASSERT_THAT(run(program(2) + small.sweeping("two") + wsd + descending), Exits(0, "step-16"));
  small.train("scratch-two", wsd + until_step(40), 2);
  EXPECT_TRUE(tensors_of(small.path("two/steps=40/model.h5")) ==
              tensors_of(small.path("scratch-two/model.h5")));
}

TEST_F(Trunk, UnderSlurmALargerBudgetWaitsForTheSmallerAndBranchesFromIt) {
  ASSERT_THAT(submit_command(Words{"--"} + small.sweeping("sweep") + wsd + budgets), Exits(0));
  EXPECT_THAT(calls("sbatch"), SizeIs(2));
  EXPECT_THAT(words("sbatch"), Contains(StartsWith("--dependency=afterany:")));
  for (const std::string array : {"1", "2"}) {
    ASSERT_THAT(
        run(in_folder("/") + Words{"SLURM_JOB_ID=101", "SLURM_ARRAY_JOB_ID=101", "SLURM_ARRAY_TASK_ID=0",
                                   "bash", small.path("sweep/slurm/" + array + "/job.sh")}),
        Exits(0));
  }
  EXPECT_THAT(contents(small.path("sweep/steps=20/slurm/log")), HasSubstr("step-8"));
  small.train("scratch", wsd + until_step(20));
  EXPECT_TRUE(tensors_of(small.path("sweep/steps=20/model.h5")) ==
              tensors_of(small.path("scratch/model.h5")));
}

}  // namespace
}  // namespace heddle
