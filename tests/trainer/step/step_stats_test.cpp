#include "trainer/step/step_stats.hpp"

#include <gmock/gmock.h>

namespace heddle {
namespace {

/// Compute, tensor, pipeline, data and input, for a step in which those four waits took 1, 2, 4 and 1
/// seconds.
std::array<double, 5> shares_of_a_step(double seconds) {
  Timeline::Waits waits{};
  waits[static_cast<int>(Activity::tensor)] = 1;
  waits[static_cast<int>(Activity::pipeline)] = 2;
  waits[static_cast<int>(Activity::data)] = 4;
  waits[static_cast<int>(Activity::input)] = 1;
  const TimeSpent spent = time_spent(waits, seconds);
  return {spent.compute, spent.tensor_wait, spent.pipeline_wait, spent.data_wait, spent.input_wait};
}

TEST(TimeSpent, ComputeIsWhatTheWaitsLeave) {
  EXPECT_THAT(shares_of_a_step(11), testing::ElementsAre(3, 1, 2, 4, 1));
}

TEST(TimeSpent, WaitsThatOutlastTheStepAreScaledToFitIt) {
  EXPECT_THAT(shares_of_a_step(4), testing::ElementsAre(0, 0.5, 1, 2, 0.5));
}

}  // namespace
}  // namespace heddle
