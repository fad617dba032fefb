#include "launch/reports/size_study.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace heddle {
namespace {

using testing::SizeIs;
using enum Status::State;

using testing::ElementsAre;
using testing::HasSubstr;

constexpr ScalingLaw law{2, 30, 0.25, 20, 0.2};

/// Its loss lies so far above the law.
RunSummary summary_of(int64_t layers, double tokens = 1e6, double excess = 0, Status::State state = done) {
  RunSummary run{fmt::format("{} layers", layers), RunFolder(""), Status{state}};
  const auto size = static_cast<double>(
      run.parameters
          .emplace(ModelConfig{.vocabulary = 100, .encoder_layers = layers, .decoder_layers = layers})
          .with_output());
  run.history.total = {.tokens = tokens, .flops = 7 * size * tokens};
  run.history.epochs = tokens / 1e8;
  run.history.validations = {{{"", law.loss({size, tokens}) + excess}}};
  run.budget = fmt::to_string(tokens);
  run.recipe = fmt::format("{} {} {}", layers, excess, tokens);
  return run;
}

Experiment sizes_by_budgets() {
  Experiment experiment{.varied = {"train.learning-rate"}};
  for (const int layers : {1, 2, 4, 8}) {
    for (const double tokens : {1e6, 4e6, 16e6}) experiment.runs.push_back(summary_of(layers, tokens));
  }
  return experiment;
}

TEST(SizeStudy, FitsTheBestFinishedRunsOfEachSizeAndBudget) {
  Experiment experiment = sizes_by_budgets();
  experiment.runs.insert(experiment.runs.end(), {summary_of(2, 4.1e6, 0.3), summary_of(8, 1e6, -1, diverged),
                                                 summary_of(32, 1e6, -1, running)});
  const SizeStudy study = size_studies(experiment).at(0);
  EXPECT_THAT(study.fitted, SizeIs(12));
  EXPECT_THAT(study.beaten, ElementsAre(&experiment.runs[12]));
  EXPECT_THAT(study.cautions, SizeIs(0));
  const auto& fit = std::get<LawFit>(study.fit);
  EXPECT_NEAR(fit.law.alpha, law.alpha, 1e-4);
  EXPECT_NEAR(fit.law.beta, law.beta, 1e-4);
  EXPECT_DOUBLE_EQ(fit.flops_factor, 7);
}

TEST(SizeStudy, CountsNearlyEqualSizesAsOne) {
  const Experiment experiment{.runs = {summary_of(20), summary_of(21), summary_of(40), summary_of(41),
                                       summary_of(80), summary_of(81)}};
  EXPECT_THAT(std::get<std::string>(size_studies(experiment).at(0).fit), HasSubstr("there are 3"));
  EXPECT_THAT(size_studies({.runs = {summary_of(1), summary_of(1, 2e6)}}), SizeIs(0));
}

TEST(SizeStudy, FlagsABestSettingAtTheEdgeOfItsGridUnlessTheNextHasDiverged) {
  Experiment experiment = sizes_by_budgets();
  const auto add = [&](const char* rate, Status::State state) {
    experiment.runs.emplace_back(summary_of(1, 1e6, 0.1, state)).settings["train.learning-rate"] = rate;
    return size_studies(experiment).at(0).cautions;
  };
  experiment.runs[0].settings["train.learning-rate"] = "0.01";
  EXPECT_THAT(add("0.005", done),
              ElementsAre(HasSubstr("train.learning-rate lies at the edge of its grid at 1 of 12")));
  EXPECT_THAT(add("0.02", diverged), SizeIs(0));
}

TEST(SizeStudy, FlagsRepeatedDataAndAForecastFarBeyondTheRuns) {
  Experiment experiment = sizes_by_budgets();
  const SizeStudy study = size_studies(experiment).at(0);
  const Observation largest = point_of(*study.largest());
  EXPECT_THAT(study.cautions_on({3 * largest.parameters, 3 * largest.tokens}), SizeIs(0));
  EXPECT_THAT(study.cautions_on({5 * largest.parameters, 2e8}),
              ElementsAre(HasSubstr("62.5 times the most FLOPs"), HasSubstr("for 2 epochs")));
  experiment.runs.push_back(summary_of(1, 3e8));
  EXPECT_THAT(size_studies(experiment).at(0).cautions,
              ElementsAre(HasSubstr("1 of the 13 runs repeat their data")));
}

TEST(SizeStudy, FitsEachObjectiveApart) {
  Experiment experiment{.runs = {summary_of(1), summary_of(2), summary_of(4), summary_of(8)}};
  std::vector<RunSummary>& runs = experiment.runs;
  runs[0].kind = runs[1].kind = ModelKind::decoder;
  runs[2].kind = runs[3].kind = ModelKind::encoder;
  const std::vector<SizeStudy> studies = size_studies(experiment);
  ASSERT_THAT(studies, SizeIs(2));
  EXPECT_EQ(studies[1].subject, "next token");
  EXPECT_THAT(studies[1].fitted, ElementsAre(runs.data(), &runs[1]));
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
