#include "launch/reports/scaling_law.hpp"

#include <gmock/gmock.h>

#include <random>

namespace heddle {
namespace {

using testing::HasSubstr;
using testing::VariantWith;

constexpr PowerLaw true_law{1.7, 40, 0.3};

/// Each size is twice the one before.
std::vector<SizeAndLoss> points_with(const std::vector<double>& losses) {
  std::vector<SizeAndLoss> points;
  for (const double loss : losses) points.push_back({std::ldexp(1e4, static_cast<int>(points.size())), loss});
  return points;
}

TEST(ScalingLaw, RecoversALawFromItsOwnPoints) {
  std::vector<SizeAndLoss> points = points_with(std::vector<double>(4));
  for (auto& [size, loss] : points) loss = true_law.at(size);
  const PowerLaw found = std::get<ScalingFit>(fit_scaling_law(points)).law;
  EXPECT_NEAR(found.alpha, true_law.alpha, 1e-5);
  EXPECT_NEAR(found.floor, true_law.floor, 1e-4);
  EXPECT_NEAR(found.scale, true_law.scale, 1e-2);
}

TEST(ScalingLaw, IntervalsHoldTheTruthNineteenTimesInTwenty) {
  constexpr int tries = 400;
  std::mt19937 random(1);
  std::normal_distribution noise(0.0, 0.02);
  const auto holds = [](Interval interval, double value) {
    return interval.low <= value && value <= interval.high;
  };
  int exponents = 0;
  int forecasts = 0;
  for (int i = 0; i < tries; ++i) {
    std::vector<SizeAndLoss> points = points_with(std::vector<double>(8));
    for (auto& [size, loss] : points) loss = true_law.at(size) + noise(random);
    const auto fit = std::get<ScalingFit>(fit_scaling_law(std::span(points).first(7)));
    exponents += holds(fit.interval_of(&PowerLaw::alpha), true_law.alpha) ? 1 : 0;
    forecasts += holds(fit.forecast(points.back().size), points.back().loss) ? 1 : 0;
  }
  // Three standard deviations of such a count.
  EXPECT_NEAR(exponents, 0.95 * tries, 13);
  EXPECT_NEAR(forecasts, 0.95 * tries, 13);
}

TEST(ScalingLaw, NeverHasANegativeFloor) {
  const auto fit = std::get<ScalingFit>(fit_scaling_law(points_with({5, 4.5, 4, 3.5, 3, 2.5})));
  EXPECT_EQ(fit.law.floor, 0);
  EXPECT_EQ(fit.interval_of(&PowerLaw::floor).low, 0);
}

TEST(ScalingLaw, SaysWhyPointsCarryNone) {
  const auto refused = [](const char* cause) { return VariantWith<std::string>(HasSubstr(cause)); };
  EXPECT_THAT(fit_scaling_law({}), refused("4 sizes or more"));
  EXPECT_THAT(fit_scaling_law(points_with({5, 4, 3.5})), refused("there are 3"));
  EXPECT_THAT(fit_scaling_law(std::vector<SizeAndLoss>{{10, 5}, {12, 4}, {14, 3.5}, {16, 3.3}}),
              refused("1.6 times"));
  EXPECT_THAT(fit_scaling_law(points_with({3, 3.1, 3.2, 3.3})), refused("does not fall"));
  EXPECT_THAT(fit_scaling_law(points_with({5, 4, 3.5, 3.4, 3.9})), refused("rises again"));
  EXPECT_THAT(fit_scaling_law(points_with({3.01, 3.2, 2.95, 3.1, 2.94})), refused("scatter"));
  EXPECT_THAT(fit_scaling_law(points_with({5, 3, 3.01, 2.99, 3})), refused("leave α open"));
}

}  // namespace
}  // namespace heddle
