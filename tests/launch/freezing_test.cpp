/// train.freeze: what stays, what it saves, and that any layout gives the same run.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using namespace testing;

/// The whole first stage of a pipeline, a part of a fused projection, and some vectors.
const Words partly_frozen{"--train.freeze", "embedding,encoder,decoder/0/*/key/weight,decoder/?/*/norm/bias"};
const Words with_a_frozen_stage{"--parallel.pipeline", "2", "--parallel.cuts", "decoder/0"};

bool is_partly_frozen(const std::string& name) {
  return name == "embedding" || name.starts_with("encoder/") || name.ends_with("/norm/bias") ||
         (name.starts_with("decoder/0/") && name.ends_with("/key/weight"));
}

TEST(Freezing, LeavesItsTensorsBitForBitAndTrainsTheOthersAndResumesExactly) {
  const SmallRun small;
  small.train("parent", until_step(2));
  const Words recipe = partly_frozen + Words{"--init",
                                             small.path("parent"),
                                             "--train.precision",
                                             "bf16",
                                             "--train.weight-decay",
                                             "0.1",
                                             "--train.moving-average",
                                             "0.5",
                                             "--parallel.gradients",
                                             "bf16",
                                             "--checkpoint.every",
                                             "1",
                                             "--checkpoint.average",
                                             "3"};
  small.train("whole", recipe + until_step(4), 2);
  const Tensors before = tensors_of(small.path("parent/model.h5"));
  for (const auto& [name, values] : tensors_of(small.path("whole/model.h5")))
    EXPECT_EQ(values == before.at(name), is_partly_frozen(name)) << name;

  small.train("parts", recipe + until_step(2), 2);
  small.train("parts", recipe + until_step(4), 2);
  EXPECT_TRUE(small.same_model("parts", "whole"));
  EXPECT_THAT(small.attempt("parts", until_step(5) + Words{"--train.freeze", "embedding", "--allow-changes"}),
              Exits(2, "train.freeze cannot change", "--init"));
}

TEST(Freezing, LeavesTheOtherGradientsAsTheyAre) {
  const SmallRun small;
  small.train("plain", until_step(1));
  double squares = 0;
  for (const auto& [name, gradient] : small.first_gradients("plain")) {
    for (const double value : gradient) squares += is_partly_frozen(name) ? 0 : value * value;
  }
  EXPECT_NEAR(small.train("frozen", partly_frozen + until_step(1)).back()["grad_norm"], std::sqrt(squares),
              1e-4);
  Tensors expected = tensors_of(small.path("plain/model.h5"));
  Tensors found = tensors_of(small.path("frozen/model.h5"));
  // The gradient of a key's bias is 0 but for rounding, which Adam magnifies.
  for (Tensors* tensors : {&expected, &found}) {
    std::erase_if(*tensors, [](const auto& one) {
      return is_partly_frozen(one.first) || one.first.ends_with("key/bias");
    });
  }
  EXPECT_TRUE(same_tensors(found, expected, 0, 1e-5));
}

TEST(Freezing, GivesTheSameRunOnAnyLayout) {
  const SmallRun small;
  const Words recipe = partly_frozen + until_step(4) + Words{"--model.positions", "relative"};
  const Metrics alone = small.train("alone", recipe);
  EXPECT_TRUE(same_curve(small.train("data", recipe + with_a_frozen_stage, 4), alone));
  EXPECT_TRUE(same_curve(
      small.train("tensor", recipe + with_a_frozen_stage + Words{"--parallel.tensor", "2"}, 4), alone));
}

TEST(Freezing, SavesTheMemoryOfGradientsAndMomentsAsForecast) {
  const SmallRun small;
  const Words large{"--model.d-ff", "20000", "--train.steps", "1", "--train.batch-tokens", "30"};
  const Words frozen{"--train.freeze", "*/feed_forward/*/weight"};
  const double weights = 5 * 2 * 20000 * 30;
  const auto plan = [&](const Words& more) {
    return nlohmann::json::parse(
        output_of(Words{"plan", "--config", small.path("small.ini"), "--data", small.path("data"), "--gpu",
                        "h100", "--device", "cuda", "--ranks", "1", "--json"} +
                  large + more));
  };
  const auto forecast = [&](const Words& more) -> double {
    return plan(more)["layouts"][0]["bytes_per_rank"];
  };
  EXPECT_NEAR(forecast({}) - forecast(frozen), 12 * weights, 0.01 * 12 * weights);

  const nlohmann::json all = small.train("all", large).back();
  const nlohmann::json some = small.train("some", large + frozen).back();
  EXPECT_NEAR(all["peak_memory_bytes"].get<double>() - some["peak_memory_bytes"].get<double>(), 12 * weights,
              0.2 * 12 * weights);
  const auto saved = [&](const std::string& name) {
    return static_cast<double>(std::filesystem::file_size(small.checkpoint(name, 1) + "/rank-00000.h5"));
  };
  EXPECT_NEAR(saved("all") - saved("some"), 8 * weights, 0.01 * 8 * weights);

  const auto flops = [](const nlohmann::json& step) {
    return step["model_flops_per_second"].get<double>() * step["seconds"].get<double>();
  };
  const double layers_passed = 2 * all["src_tokens"].get<double>() + 3 * all["tgt_tokens"].get<double>();
  EXPECT_NEAR(flops(all) - flops(some), 2 * weights / 5 * layers_passed, 1e-6 * flops(all));
}

TEST(Freezing, RefusesAPatternThatMatchesNothingOrEverything) {
  const SmallRun small;
  const auto freezing = [&](const std::string& patterns) {
    return small.attempt("run", {"--train.freeze", patterns});
  };
  EXPECT_THAT(freezing("embedding,encodr/*"),
              Exits(2, "'encodr/*' matches no tensor", "the nearest is encoder"));
  EXPECT_THAT(freezing("bert.pooler"), Exits(2, "begin with decoder, embedding, encoder"));
  EXPECT_THAT(freezing("encoder/[0,1]"), Exits(2, "a comma ends a pattern"));
  EXPECT_THAT(freezing("embedding,??coder"), Exits(2, "nothing is left to train"));
  EXPECT_FALSE(std::filesystem::exists(small.path("run")));
}

}  // namespace
}  // namespace heddle
