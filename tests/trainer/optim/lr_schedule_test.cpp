#include "trainer/optim/lr_schedule.hpp"

#include <gmock/gmock.h>

namespace heddle {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

TEST(LearningRate, RisesToItsPeakAndThenFallsByItsSchedule) {
  const auto expect = [](LrSchedule schedule, const std::vector<double>& expected) {
    const LrSettings lr{.warmup = 4, .peak = 2, .schedule = schedule, .decay_steps = 16, .cooldown = 0.5};
    std::vector<double> rates;
    for (const int64_t step : {1, 4, 8, 10, 16, 64}) rates.push_back(learning_rate(lr, step));
    EXPECT_THAT(rates, Pointwise(DoubleNear(1e-12), expected));
  };
  expect(LrSchedule::inverse_sqrt, {0.5, 2, std::sqrt(2), std::sqrt(1.6), 1, 0.5});
  expect(LrSchedule::linear, {0.5, 2, 4.0 / 3, 1, 1.0 / 12, 0});
  expect(LrSchedule::cosine, {0.5, 2, 1.5, 1, 1 - std::cos(std::numbers::pi / 24), 0});
  expect(LrSchedule::wsd, {0.5, 2, 2, 1.5, 0.125, 0});
}

TEST(LearningRate, CoolsDownFromItsPeakEvenIfTheWarmUpTakesSomeOfTheCoolDownsSteps) {
  const LrSettings lr{
      .warmup = 12, .peak = 2, .schedule = LrSchedule::wsd, .decay_steps = 16, .cooldown = 0.5};
  EXPECT_DOUBLE_EQ(learning_rate(lr, 12), 2);
  EXPECT_DOUBLE_EQ(learning_rate(lr, 13), 1.5);
}

}  // namespace
}  // namespace heddle
