#include "launch/reports/size_study.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace heddle {
namespace {

using testing::SizeIs;
using enum Status::State;

/// Its loss lies so far above 2 + 30 / N^0.25.
Trial trial_of(int64_t layers, double excess = 0, Status::State state = done,
               const std::string& budget = "") {
  Trial trial{"", RunFolder(""), Status{state}};
  const auto size = static_cast<double>(
      trial.parameters.emplace(ModelConfig{.encoder_layers = layers, .decoder_layers = layers}).in_layers());
  trial.history.validations = {{{"", PowerLaw{2, 30, 0.25}.at(size) + excess}}};
  trial.budget = budget;
  trial.recipe = fmt::format("{} {} {}", layers, excess, budget);
  return trial;
}

TEST(SizeStudy, FitsTheBestFinishedRunsOfEachSizeAndTriesTheSmallerOnTheLargest) {
  const std::vector<Trial> trials{
      trial_of(1), trial_of(2),  trial_of(2, 0.3),          trial_of(4),
      trial_of(8), trial_of(16), trial_of(8, -1, diverged), trial_of(32, -1, running)};
  const std::vector<SizeStudy> studies = size_studies(trials);
  ASSERT_THAT(studies, SizeIs(1));
  EXPECT_THAT(studies[0].fitted, SizeIs(5));
  EXPECT_THAT(studies[0].beaten, testing::ElementsAre(&trials[2]));
  EXPECT_NEAR(std::get<ScalingFit>(studies[0].fit).law.alpha, 0.25, 1e-4);
  EXPECT_NEAR(studies[0].check.value().forecast, *trials[5].best_nll(), 1e-5);
}

TEST(SizeStudy, CountsNearlyEqualSizesAsOne) {
  const std::vector<Trial> trials{trial_of(20), trial_of(21), trial_of(40),
                                  trial_of(41), trial_of(80), trial_of(81)};
  EXPECT_THAT(std::get<std::string>(size_studies(trials).at(0).fit), testing::HasSubstr("there are 3"));
}

TEST(SizeStudy, KeepsBudgetsApartOnlyIfASizeHasHadSeveral) {
  std::vector<Trial> trials{trial_of(1, 0, done, "short"), trial_of(2, 0, done, "long")};
  ASSERT_THAT(size_studies(trials), SizeIs(1));
  EXPECT_TRUE(size_studies(trials)[0].budgets_differ);
  trials.push_back(trial_of(1, 0, done, "long"));
  EXPECT_THAT(size_studies(trials), SizeIs(2));
  EXPECT_THAT(size_studies(std::vector{trial_of(1), trial_of(1, 0.1)}), SizeIs(0));
}

TEST(SizeStudy, FitsEachObjectiveApart) {
  std::vector<Trial> trials{trial_of(1), trial_of(2), trial_of(4), trial_of(8)};
  trials[0].kind = trials[1].kind = ModelKind::decoder;
  trials[2].kind = trials[3].kind = ModelKind::encoder;
  const std::vector<SizeStudy> studies = size_studies(trials);
  ASSERT_THAT(studies, SizeIs(2));
  EXPECT_EQ(studies[1].subject, "next token");
  EXPECT_THAT(studies[1].fitted, testing::ElementsAre(trials.data(), &trials[1]));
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
