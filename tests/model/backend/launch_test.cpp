#include "model/backend/device_choice.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The built program, with whatever GPUs this host has hidden from it.
class WithoutGpus : public testing::Test {
 protected:
  Outcome train(const std::string& device, int ranks, const Words& environment = {}) const {
    return run(Words{"env", "SLURM_STEP_GPUS=", "SLURM_JOB_GPUS=", "CUDA_VISIBLE_DEVICES=-1"} + environment +
               program(ranks) + small_.training("run") + Words{"--train.steps", "1", "--device", device});
  }

 private:
  SmallRun small_;
};

TEST_F(WithoutGpus, AutoSaysWhyItChoseTheCpuOnlyIfTheHostHasAGpu) {
  const Outcome outcome = train("auto", 2);
  EXPECT_THAT(outcome, Exits(0, "on the CPU"));
  EXPECT_THAT(lines_of(outcome.err),
              testing::Contains(testing::ContainsRegex("NVIDIA|CUDA")).Times(has_nvidia_gpu() ? 1 : 0));
}

TEST_F(WithoutGpus, CudaIsRefusedOnce) {
  const Outcome outcome = train("cuda", 2);
  EXPECT_THAT(outcome, Exits(2, "heddle: --device cuda: "));
  EXPECT_EQ(outcome.err.find("heddle:"), outcome.err.rfind("heddle:"));
}

TEST_F(WithoutGpus, AJobThatWasGivenGpusRunsOnCpusOnlyIfItAsksTo) {
  for (const std::string given : {"SLURM_JOB_GPUS=0,1", "SLURM_STEP_GPUS=3", "CUDA_VISIBLE_DEVICES=99"}) {
    EXPECT_THAT(train("auto", 1, {given}), Exits(2, "was given GPUs (" + given + ")", "--device cpu"));
  }
  const Outcome asked = train("cpu", 1, {"SLURM_JOB_GPUS=0,1"});
  EXPECT_THAT(asked, Exits(0));
  EXPECT_THAT(asked.err, Not(HasSubstr("using the CPU")));
}

}  // namespace
}  // namespace heddle
