#include "launch/reports/size_study.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace heddle {
namespace {

using testing::SizeIs;
using enum Status::State;

/// Its loss lies so far above 2 + 30 / N^0.25.
RunSummary summary_of(int64_t layers, double excess = 0, Status::State state = done,
                      const std::string& budget = "") {
  RunSummary run{"", RunFolder(""), Status{state}};
  const auto size = static_cast<double>(
      run.parameters.emplace(ModelConfig{.encoder_layers = layers, .decoder_layers = layers}).in_layers());
  run.history.validations = {{{"", PowerLaw{2, 30, 0.25}.at(size) + excess}}};
  run.budget = budget;
  run.recipe = fmt::format("{} {} {}", layers, excess, budget);
  return run;
}

TEST(SizeStudy, FitsTheBestFinishedRunsOfEachSizeAndTriesTheSmallerOnTheLargest) {
  const std::vector<RunSummary> runs{
      summary_of(1), summary_of(2),  summary_of(2, 0.3),          summary_of(4),
      summary_of(8), summary_of(16), summary_of(8, -1, diverged), summary_of(32, -1, running)};
  const std::vector<SizeStudy> studies = size_studies(runs);
  ASSERT_THAT(studies, SizeIs(1));
  EXPECT_THAT(studies[0].fitted, SizeIs(5));
  EXPECT_THAT(studies[0].beaten, testing::ElementsAre(&runs[2]));
  EXPECT_NEAR(std::get<ScalingFit>(studies[0].fit).law.alpha, 0.25, 1e-4);
  EXPECT_NEAR(studies[0].check.value().forecast, *runs[5].best_nll(), 1e-5);
}

TEST(SizeStudy, CountsNearlyEqualSizesAsOne) {
  const std::vector<RunSummary> runs{summary_of(20), summary_of(21), summary_of(40),
                                     summary_of(41), summary_of(80), summary_of(81)};
  EXPECT_THAT(std::get<std::string>(size_studies(runs).at(0).fit), testing::HasSubstr("there are 3"));
}

TEST(SizeStudy, KeepsBudgetsApartOnlyIfASizeHasHadSeveral) {
  std::vector<RunSummary> runs{summary_of(1, 0, done, "short"), summary_of(2, 0, done, "long")};
  ASSERT_THAT(size_studies(runs), SizeIs(1));
  EXPECT_TRUE(size_studies(runs)[0].budgets_differ);
  runs.push_back(summary_of(1, 0, done, "long"));
  EXPECT_THAT(size_studies(runs), SizeIs(2));
  EXPECT_THAT(size_studies(std::vector{summary_of(1), summary_of(1, 0.1)}), SizeIs(0));
}

TEST(SizeStudy, FitsEachObjectiveApart) {
  std::vector<RunSummary> runs{summary_of(1), summary_of(2), summary_of(4), summary_of(8)};
  runs[0].kind = runs[1].kind = ModelKind::decoder;
  runs[2].kind = runs[3].kind = ModelKind::encoder;
  const std::vector<SizeStudy> studies = size_studies(runs);
  ASSERT_THAT(studies, SizeIs(2));
  EXPECT_EQ(studies[1].subject, "next token");
  EXPECT_THAT(studies[1].fitted, testing::ElementsAre(runs.data(), &runs[1]));
}

TEST(History, ThinsALongLogAndSeesALossThatHasBlownUp) {
  std::vector<StepMetrics> steps;
  for (int step = 1; step <= 50'000; ++step) {
    steps.push_back({.step = step, .nll = 3 + 6 / std::sqrt(step), .tgt_tokens = 10, .seconds = 0.5});
  }
  steps[40'000].nll = 50;
  const History sound(steps);
  EXPECT_THAT(sound.training, SizeIs(testing::Lt(400)));
  EXPECT_EQ(sound.total.tokens, 500'000);
  EXPECT_EQ(sound.training.back().by.seconds, 25'000);
  EXPECT_FALSE(sound.has_blown_up);
  for (StepMetrics& step : std::span(steps).last(8000)) step.nll = 6;
  EXPECT_TRUE(History(steps).has_blown_up);
}

}  // namespace
}  // namespace heddle
