/// A sweep as a job array, in which each task is a training job like any other.
#include "tests/support/mock_slurm.hpp"

namespace heddle {
namespace {

using namespace testing;

class SubmitSweep : public WithMockSlurm {
 protected:
  Outcome submit_sweep(const Words& options, const std::string& values) const {
    return submit_command(options + Words{"--"} + small.sweeping("sweep") +
                          Words{"--vary", "model.d-ff=" + values});
  }

  /// As Slurm has it, the last task's id is the array's.
  Outcome task(int index) const {
    return run(in_folder("/") + Words{"SLURM_JOB_ID=101", "SLURM_ARRAY_JOB_ID=101",
                                      "SLURM_ARRAY_TASK_ID=" + std::to_string(index), "bash",
                                      small.path("sweep/slurm/1/job.sh")});
  }
};

TEST_F(SubmitSweep, TasksRequeueThemselvesAloneAndEndWithTheResultsOfALocalSweep) {
  EXPECT_THAT(submit_sweep({"--dry-run"}, "20,53").out, HasSubstr("#SBATCH --array=0-1\n"));
  EXPECT_FALSE(fs::exists(small.path("sweep")));
  ASSERT_THAT(submit_sweep({"--at-once", "1"}, "20,53"), Exits(0, "an array of 2"));
  EXPECT_THAT(words("sbatch"), Contains("--array=0-1%1"));
  EXPECT_THAT(small.results("sweep"), Each(Contains(testing::Pair("status", "queued"))));

  mock.write("deadline", "1000");
  EXPECT_THAT(task(1), Exits(75));
  EXPECT_THAT(calls("scontrol"), ElementsAre("scontrol requeue Incomplete 101_1"));
  fs::remove(mock / "deadline");
  EXPECT_THAT(task(1), Exits(0));
  EXPECT_THAT(contents(small.path("sweep/d-ff=53/slurm/log")), HasSubstr("attempt 2, from step 1"));
  mock.write("queued", "101_0 PENDING " + small.path("sweep/slurm/1"));
  EXPECT_THAT(submit_sweep({}, "20,53"), Exits(2, "scancel 101_0"));
  fs::remove(mock / "queued");
  EXPECT_THAT(task(0), Exits(0));

  output_of(small.sweeping("local") + Words{"--vary", "model.d-ff=20,53"});
  EXPECT_EQ(small.results("sweep"), small.results("local"));
  EXPECT_THAT(submit_sweep({}, "20,53"), Exits(0, "nothing left to do"));
  EXPECT_THAT(submit_sweep({}, "20,30,53"), Exits(0, "an array of 1"));
}

TEST_F(SubmitSweep, QueuesNothingIfAVariantIsBadOrSbatchRefuses) {
  EXPECT_THAT(submit_sweep({}, "20,0"), Exits(2, "model.d-ff"));
  EXPECT_THAT(calls("sbatch"), IsEmpty());
  mock.write("sbatch.refuses", "Invalid job array specification");
  EXPECT_THAT(submit_sweep({}, "20,53"), Exits(2, "Invalid job array"));
  EXPECT_FALSE(fs::exists(small.path("sweep/d-ff=20")));
  EXPECT_THAT(small.results("sweep"), Each(Contains(testing::Pair("status", "pending"))));
}

}  // namespace
}  // namespace heddle
