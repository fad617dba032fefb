/// parallel.zero 3, beyond the layouts that layouts_test.cpp compares with one process.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

const Words sharded{"--parallel.zero", "3"};

TEST(Zero3, GivesTheBitsOfZero1InOneMicroBatchWithOrWithoutOverlap) {
  const SmallRun small;
  const Words both{"--train.micro-batch-tokens", "1000", "--train.precision", "bf16",
                   "--train.moving-average",     "0.9"};
  small.train("whole", both, 3);
  EXPECT_THAT(small.attempt("sharded", both + sharded, 3), Exits(0, "data 3 (ZeRO-3)"));
  EXPECT_TRUE(small.same_model("sharded", "whole"));
  small.train("blocking", both + sharded + Words{"--parallel.overlap", "false"}, 3);
  EXPECT_TRUE(small.same_model("blocking", "whole"));
}

TEST(Zero3, ResumesToTheSameBitsAndTradesCheckpointsWithZero1) {
  const SmallRun small;
  const Words frozen{"--train.freeze", "encoder/0,embedding"};
  small.train("unbroken", frozen + sharded + until_step(4), 2);
  for (const int last : {2, 4}) small.train("run", frozen + sharded + until_step(last), 2);
  EXPECT_TRUE(small.same_model("run", "unbroken"));
  small.train("run", Words{"--parallel.zero", "1"} + until_step(7), 3);
  EXPECT_TRUE(same_curve(small.train("run", sharded + until_step(10), 4), small.train("alone", frozen)));
}

TEST(Zero3, IsTakenOnlyWhenZero1DoesNotFit) {
  const SmallRun small;
  const Words deep{"--model.encoder-layers", "30", "--model.d-ff",         "10000",
                   "--train.steps",          "1",  "--train.batch-tokens", "16"};
  const auto planned = [&](const Words& more) {
    const Words training = small.training("run") + deep + more;
    return nlohmann::json::parse(
        output_of(Words{"plan", "--json", "--ranks", "4", "--gpu", "h100", "--parallel.data", "4"} +
                  Words(training.begin() + 1, training.end()) + Words{"--device", "cuda"}))["layouts"][0];
  };
  const nlohmann::json whole = planned({});
  EXPECT_EQ(whole["zero"], 1);
  EXPECT_LT(planned(sharded)["bytes_per_rank"], whole["bytes_per_rank"]);

  const auto peak_in = [&](const std::string& name, const Words& more) {
    return small.train(name, deep + more, 4).back().at("peak_memory_bytes").get<double>();
  };
  const double peak = peak_in("whole", {});
  const Words short_of_it{"--machine.memory", std::to_string(0.9e-9 * peak)};
  EXPECT_THAT(small.attempt("refused", deep + short_of_it + Words{"--parallel.zero", "1"}, 4),
              Exits(2, "does not fit"));
  EXPECT_LT(peak_in("fitted", short_of_it), 0.8 * peak);
  EXPECT_THAT(contents(small.path("fitted/config.ini")), testing::HasSubstr("\nzero = 3"));
}

TEST(Zero3, ValidatesAClassifierAsOneProcessDoes) {
  const SmallRun small(SmallRun::Data::labels);
  const Words classifier = small.like(in_source("tests/configs/classifier.ini"));
  const Metrics split = small.train("split", classifier + sharded, 3);
  const Metrics alone = small.train("alone", classifier);
  EXPECT_TRUE(same_curve(split, alone));
  EXPECT_EQ(split.back().at("valid_accuracy"), alone.back().at("valid_accuracy"));
}

}  // namespace
}  // namespace heddle
