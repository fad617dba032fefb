#include "trainer/run/walltime_guard.hpp"

#include <gtest/gtest.h>

#include <random>

namespace heddle {
namespace {

TEST(WalltimeGuard, LeavesTimeToValidateAndSaveAndWastesLittle) {
  const RunSettings settings{.valid_every = 50};
  std::mt19937 random(1);
  std::uniform_real_distribution<double> noise(0.9, 1.1);
  for (int deadline = 100; deadline < 2000; deadline += 7) {
    WalltimeGuard walltime(deadline, settings, 30);
    double now = 0;
    const auto spend = [&](double seconds) { return now += seconds, seconds; };
    bool stops = false;
    for (int64_t step = 1; !stops; ++step) {
      walltime.time_step(spend(noise(random)));
      stops = walltime.must_stop(now, step);
      if (step % 50 == 0) walltime.time_validation(spend(40 * noise(random)));
      if (step % 70 == 0 || stops) walltime.time_save(spend(5 * noise(random)));
    }
    EXPECT_LT(now, deadline);
    EXPECT_GT(now, deadline - 2 * (1 + 40 + 5));
  }
}

TEST(WalltimeGuard, GuessesASaveFromTheShareOfOneRank) {
  const ModelConfig xxl{
      .encoder_layers = 24, .decoder_layers = 24, .d_model = 2048, .heads = 32, .d_ff = 8192};
  const RunSettings settings{.model = xxl, .layout = {4, 2, 4}};
  WalltimeGuard walltime(15 * 60, settings, 1);
  walltime.time_step(5);
  EXPECT_FALSE(walltime.must_stop(13 * 60, 1));
  EXPECT_TRUE(walltime.must_stop(14.5 * 60, 1));
}

TEST(WalltimeGuard, NeverStopsWithoutADeadline) {
  const RunSettings settings;
  WalltimeGuard walltime(WalltimeGuard::no_deadline, settings, 1);
  walltime.time_step(1e6);
  EXPECT_FALSE(walltime.must_stop(1e12, 1000));
}

}  // namespace
}  // namespace heddle
