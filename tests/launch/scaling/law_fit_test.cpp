#include "launch/scaling/law_fit.hpp"

#include <gmock/gmock.h>

#include <random>

namespace heddle {
namespace {

using testing::HasSubstr;

constexpr ScalingLaw truth{1.8, 400, 0.34, 1500, 0.37};

/// Sizes and budgets that each grow fourfold.
std::vector<Observation> grid(
    int sizes, int budgets, const std::function<double()>& noise = [] { return 0; }) {
  std::vector<Observation> points;
  for (int i = 0; i < sizes * budgets; ++i) {
    const RunSize run{1e6 * (1 << 2 * (i / budgets)), 1e7 * (1 << 2 * (i % budgets))};
    points.push_back({run, 6 * run.parameters * run.tokens, truth.loss(run) * std::exp(noise())});
  }
  return points;
}

TEST(LawFit, RecoversALawDespiteARunThatWentWrong) {
  std::vector<Observation> points = grid(5, 5);
  points[7].loss *= 1.5;
  const auto fit = std::get<LawFit>(fit_law(points, 10));
  EXPECT_NEAR(fit.law.e, truth.e, 0.01);
  EXPECT_NEAR(fit.law.alpha, truth.alpha, 0.002);
  EXPECT_NEAR(fit.law.beta, truth.beta, 0.002);
  EXPECT_LT(fit.check.value().worst_error, 0.002);
}

TEST(LawFit, TheOptimumBeatsItsNeighboursWithTheSameFlops) {
  const auto fit = std::get<LawFit>(fit_law(grid(4, 4), 10));
  const RunSize best = fit.optimal(1e20);
  EXPECT_NEAR(6 * best.parameters * best.tokens, 1e20, 1e8);
  for (const double factor : {0.97, 1.03})
    EXPECT_LT(truth.loss(best), truth.loss({best.parameters * factor, best.tokens / factor}));
}

TEST(LawFit, IsOfSizeAloneForOneBudget) {
  const auto fit = std::get<LawFit>(fit_law(grid(5, 1), 10));
  EXPECT_FALSE(fit.law.has_tokens());
  EXPECT_NEAR(fit.law.alpha, truth.alpha, 1e-4);
  EXPECT_NEAR(fit.check.value().forecast, fit.points.back().loss, 1e-4);
}

TEST(LawFit, IntervalsHoldTheTruthAboutNineteenTimesInTwenty) {
  constexpr int trials = 150;
  constexpr RunSize larger{1e9, 1e10};
  std::mt19937 generator(1);
  const auto noise = [&] { return std::normal_distribution(0.0, 0.005)(generator); };
  std::map<std::string, int> held;
  for (int trial = 0; trial < trials; ++trial) {
    const auto fit = std::get<LawFit>(fit_law(grid(5, 5, noise), 200));
    const auto count = [&](const char* name, Interval interval, double value) {
      held[name] += interval.low <= value && value <= interval.high ? 1 : 0;
    };
    count("E", fit.interval_of(&ScalingLaw::e), truth.e);
    count("alpha", fit.interval_of(&ScalingLaw::alpha), truth.alpha);
    count("beta", fit.interval_of(&ScalingLaw::beta), truth.beta);
    count("a new run", fit.forecast(larger), truth.loss(larger) * std::exp(noise()));
  }
  for (const auto& [name, times] : held) {
    RecordProperty(name, times);
    EXPECT_THAT(times, testing::AllOf(testing::Ge(0.89 * trials), testing::Lt(trials))) << name;
  }
}

TEST(LawFit, SaysWhyPointsCarryNone) {
  const auto why = [](const std::vector<Observation>& points) {
    return std::get<std::string>(fit_law(points, 10));
  };
  EXPECT_THAT(why({}), HasSubstr("there are 0"));
  EXPECT_THAT(why(grid(3, 1)), HasSubstr("4 sizes or more, and there are 3"));
  EXPECT_THAT(why(grid(5, 2)), HasSubstr("3 budgets or more, and there are 2"));
  std::vector<Observation> points = grid(4, 4);
  for (Observation& point : points) point.loss = 3 + std::log(point.parameters) / 100;
  EXPECT_THAT(why(points), HasSubstr("does not fall"));
}

}  // namespace
}  // namespace heddle
