/// What sizes a run for a comparison: budgets, a fraction of the data, and weights that suit the depth.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using namespace testing;

double tokens_in(const nlohmann::json& step) { return step["tgt_tokens"]; }

double flops_in(const nlohmann::json& step) {
  return step["model_flops_per_second"].get<double>() * step["seconds"].get<double>();
}

double sum_over(const Metrics& steps, double (*cost)(const nlohmann::json&)) {
  return std::transform_reduce(steps.begin(), steps.end(), 0.0, std::plus(), cost);
}

TEST(Budget, IsMetToWithinAStepAndEndsTheSchedule) {
  const SmallRun small;
  const Metrics by_tokens = small.train("tokens", {"--train.tokens", "5e3", "--train.schedule", "linear"});
  EXPECT_NEAR(sum_over(by_tokens, tokens_in), 5000, 200);
  EXPECT_DOUBLE_EQ(by_tokens.back()["lr"], 0.001 * 0.5 / static_cast<double>(by_tokens.size() - 10));
  for (const std::string width : {"10", "200"}) {
    const Metrics by_flops = small.train(width, {"--train.flops", "1.5e9", "--model.d-ff", width});
    EXPECT_NEAR(sum_over(by_flops, flops_in), 1.5e9, 0.6 * flops_in(by_flops.front()));
  }
  EXPECT_GT(small.steps_logged("10"), small.steps_logged("200"));
}

TEST(Budget, OfAnyKindReplacesTheOneBefore) {
  const SmallRun small;
  EXPECT_THAT(small.train("run", {"--train.tokens", "900"}), SizeIs(3));
  const Words resume{"train", "--data", small.path("data"), "--out", small.path("run")};
  EXPECT_THAT(run(program() + resume), Exits(0, "nothing left to do"));
  EXPECT_EQ(small.facts("run")["steps"], 3);
  output_of(resume + until_step(5));
  EXPECT_EQ(small.steps_logged("run"), 5);
  EXPECT_THAT(run(program() + resume + until_step(9) + Words{"--train.flops", "1e9"}),
              Exits(2, "train.steps and train.flops"));
  EXPECT_THAT(run(program() + resume + Words{"--train.tokens", "1e20"}), Exits(2, "train.tokens would take"));
}

TEST(Fraction, MakesEpochsShorterAndResumesToTheSameBits) {
  const SmallRun small;
  const Words quarter{"--data.fraction", "0.25"};
  const Metrics steps = small.train("whole", quarter);
  const double epoch = sum_over(steps, tokens_in) / steps.back()["passes"].get<double>();
  EXPECT_NEAR(epoch / small.facts("data")["tgt_tokens"].get<double>(), 0.25, 0.05);
  small.train("parts", quarter + until_step(3));
  EXPECT_TRUE(same_curve(small.train("parts"), steps, 0, 0));
  EXPECT_THAT(small.attempt("parts", {"--data.fraction", "0.5"}), Exits(2, "data.fraction was 0.25"));
}

TEST(Initialization, ByDepthScalesTheLastWeightsOfEachSublayerAlone) {
  const SmallRun small;
  const Words untrained{"--train.steps", "1", "--train.learning-rate", "0"};
  small.train("plain", untrained);
  small.train("scaled", untrained + Words{"--model.init", "depth-scaled"});
  Tensors expected = tensors_of(small.path("plain/model.h5"));
  for (auto& [name, values] : expected) {
    if (!name.ends_with("/output/weight") && !name.ends_with("/down/weight")) continue;
    for (float& value : values) value /= name.starts_with("encoder") ? 2 : 3;  // of 4 and 9 sub-layers
  }
  EXPECT_TRUE(same_tensors(tensors_of(small.path("scaled/model.h5")), expected, 1e-6, 0));
}

}  // namespace
}  // namespace heddle
