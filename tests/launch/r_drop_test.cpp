/// train.r-drop through the program. AnyConfig checks it on all axes, and the gradient test its backward.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

const Words r_drop{"--train.r-drop", "4"};

TEST(RDrop, WithEqualMasksIsThePlainRunAtTwiceTheFlops) {
  const SmallRun small;
  const Words nothing_dropped = until_step(4) + Words{"--model.dropout=1e-9", "--model.attention-dropout=0"};
  const Metrics plain = small.train("plain", nothing_dropped);
  const Metrics twice = small.train("twice", nothing_dropped + r_drop);
  EXPECT_TRUE(same_curve(twice, plain));
  const auto flops_of = [](const nlohmann::json& step) {
    return step.at("model_flops_per_second").get<double>() * step.at("seconds").get<double>();
  };
  EXPECT_NEAR(flops_of(twice.back()) / flops_of(plain.back()), 2, 1e-3);
}

TEST(RDrop, AddsADivergenceThatGrowsWithAlpha) {
  const SmallRun small;
  const auto divergence_with = [&](const std::string& alpha) {
    const Words more{"--train.r-drop", alpha, "--train.label-smoothing=0"};
    const nlohmann::json step = small.train(alpha, until_step(1) + more).front();
    return step.at("loss").get<double>() - step.at("nll").get<double>();
  };
  const double once = divergence_with("1");
  EXPECT_GT(once, 1e-3);
  EXPECT_NEAR(divergence_with("4"), 4 * once, 1e-4);
}

TEST(RDrop, GivesAMaskedModelAndAClassifierTheRunOfOneProcess) {
  for (const auto data : {SmallRun::Data::text, SmallRun::Data::labels}) {
    const SmallRun small(data);
    const Words recipe = r_drop + until_step(3) + Words{"--model.kind=encoder"};
    const Words split{"--parallel.tensor=2", "--train.micro-batch-tokens=1"};
    EXPECT_TRUE(same_curve(small.train("split", recipe + split, 4), small.train("alone", recipe)));
  }
}

TEST(RDrop, IsRefusedWithoutDropout) {
  const SmallRun small;
  EXPECT_THAT(small.attempt("run", r_drop + Words{"--model.dropout=0", "--model.attention-dropout=0"}),
              Exits(2, "train.r-drop", "no dropout"));
}

}  // namespace
}  // namespace heddle
