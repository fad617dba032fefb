/// `heddle plan`, and what training does with a plan.
#include <set>

#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using nlohmann::json;
using testing::HasSubstr;

json plan(const Words& arguments, int ranks = 1) {
  return json::parse(output_of(Words{"plan", "--json"} + arguments, "", ranks));
}

/// Ten million weights, in micro-batches whose activations take more memory than they do.
const Words large = {"--model.d-ff",
                     "30000",
                     "--train.steps",
                     "1",
                     "--train.batch-tokens",
                     "1000",
                     "--train.micro-batch-tokens",
                     "auto"};

TEST(Plan, RanksEveryValidLayoutOnceAndNeedsNoDataset) {
  const json found = plan({"--config", "big", "--ranks", "1024", "--gpu", "h100"});
  EXPECT_EQ(found["parameters"], 214'245'376);
  std::set<std::pair<int, int>> layouts;
  double before = 0;
  for (const json& layout : found["layouts"]) {
    EXPECT_EQ(layout["data"].get<int>() * layout["tensor"].get<int>() * layout["pipeline"].get<int>(), 1024);
    EXPECT_GE(layout["seconds_per_step"], std::exchange(before, layout["seconds_per_step"]));
    EXPECT_GT(layout["bytes_per_rank"], 0);
    EXPECT_TRUE(layout["tensor"] <= 16 && layout["pipeline"] <= 14) << layout;
    EXPECT_TRUE(layouts.emplace(layout["tensor"], layout["pipeline"]).second);
  }
  EXPECT_EQ(layouts.size(), 5 * 4);
}

TEST(Plan, MarksWhatDoesNotFitAndPutsItLast) {
  const Words arguments = {"--config", "big", "--ranks", "2", "--gpu", "a100", "--machine.memory", "2.6"};
  const json layouts = plan(arguments)["layouts"];
  EXPECT_TRUE(layouts.front()["fits"]);
  EXPECT_FALSE(layouts.back()["fits"]);
  for (const json& layout : layouts) EXPECT_EQ(layout["fits"], layout["bytes_per_rank"] <= 2.6e9) << layout;
  // The disk holds 20 checkpoints to average, the best, a new one and model.h5: 67 times the weights.
  EXPECT_THAT(
      output_of(Words{"plan"} + arguments),
      testing::AllOf(HasSubstr("does not fit"), HasSubstr("bubble"), HasSubstr("to finish"),
                     HasSubstr("57.42 GB for the checkpoints"), HasSubstr("The best is --parallel.data 1")));
}

TEST(Plan, TakesSubmitsWordsForAClusterAsFlagsOrFromAConfig) {
  const json expected = plan({"--ranks", "8", "--ranks-per-node", "4", "--gpu", "a100-40"});
  EXPECT_EQ(plan({"--nodes", "2", "--gpus-per-node", "A100_40GB:4", "--time", "4h", "--partition", "gpu"}),
            expected);
  const Scratch folder;
  EXPECT_EQ(plan({"--config", folder.write("site.ini", "[slurm]\nnodes = 2\ngpus-per-node = a100-40:4\n")}),
            expected);
  EXPECT_THAT(run_heddle({"plan", "--nodes", "2", "--ranks", "2"}), Exits(2, "either"));
}

TEST(Plan, KeepsTheSettingsThatAreGiven) {
  const json layouts =
      plan({"--ranks=8", "--gpu=l40s", "--parallel.pipeline=2", "--parallel.schedule=interleaved",
            "--out=run", "--trace", "--train.micro-batch-tokens=999"})["layouts"];
  ASSERT_EQ(layouts.size(), 3);
  for (const json& layout : layouts) {
    EXPECT_TRUE(layout["pipeline"] == 2 && layout["schedule"] == "interleaved" &&
                layout["micro_batch_tokens"] == 999);
  }
}

TEST(Plan, RefusesWhatCannotBePlanned) {
  const auto attempt = [](const Words& more) { return run(program() + Words{"plan"} + more); };
  EXPECT_THAT(attempt({"--gpu", "h1000"}), Exits(2, "--gpu", "h100|"));
  EXPECT_THAT(attempt({"--gpu", "h100", "--ranks", "0"}), Exits(2, "--ranks"));
  EXPECT_THAT(attempt({"--gpu", "h100", "--ranks", "6", "--parallel.tensor", "4"}),
              Exits(2, "no layout of 6 ranks"));
}

TEST(Plan, MeasuresTheLinkUnderALauncherAndPrintsOnce) {
  const json found = plan({"--config", "tiny", "--device", "cpu"}, 2);
  EXPECT_EQ(found["layouts"].size(), 3);
  EXPECT_THAT(found["cluster"]["basis"].get<std::string>(), HasSubstr("so is the link within a node"));
}

TEST(Plan, ForetellsTheArrangementAndThePeakMemoryOfEachLayout) {
  const SmallRun small;
  const Words job = {"--config", small.path("small.ini"), "--data", small.path("data"), "--ranks", "2"};
  const json layouts = plan(job + large)["layouts"];
  for (const json& layout : layouts) {
    const Words axes = {"--parallel.tensor", layout["tensor"].dump(), "--parallel.pipeline",
                        layout["pipeline"].dump()};
    const std::string name = axes[1] + axes[3];
    const double measured = small.train(name, large + axes, 2).back()["peak_memory_bytes"];
    EXPECT_NEAR(layout["bytes_per_rank"].get<double>() / measured, 1, 0.1) << layout;
    EXPECT_THAT(contents(small.folder() / name / "config.ini"),
                HasSubstr("micro-batch-tokens = " + layout["micro_batch_tokens"].dump() + '\n'));
  }
}

TEST(Memory, TheDefaultMicroBatchShrinksToFitAndThenLayersAreRecomputed) {
  const SmallRun small;
  for (const auto& [gigabytes, choice] :
       {std::pair("0.6", "recompute = false"), std::pair("0.33", "recompute = true")}) {
    const Metrics steps = small.train(gigabytes, large + Words{"--machine.memory", gigabytes});
    EXPECT_LT(steps.back()["peak_memory_bytes"], std::stod(gigabytes) * 1e9);
    EXPECT_THAT(contents(small.folder() / gigabytes / "config.ini"),
                testing::AllOf(HasSubstr(choice), testing::Not(HasSubstr("micro-batch-tokens = 2048"))));
  }
}

TEST(Memory, ARunThatCannotFitIsRefusedWithALayoutThatDoes) {
  const SmallRun small;
  const Words tight = large + Words{"--machine.memory", "0.17"};
  EXPECT_THAT(run(program() + small.training("run") + tight), Exits(2, "does not fit", "on 2 ranks"));
  const Words uneven = {"--parallel.pipeline", "2", "--parallel.cuts", "loss"};
  const Outcome refused = run(program(2) + small.training("run") + tight + uneven);
  ASSERT_THAT(refused, Exits(2, "does not fit", "machine.memory is 0.17 GB", "would fit"));
  EXPECT_FALSE(std::filesystem::exists(small.path("run")));

  std::istringstream advice(lines_of(refused.err.substr(refused.err.find("--parallel.data"))).front());
  const Words flags{std::istream_iterator<std::string>(advice), {}};
  EXPECT_LT(small.train("run", tight + uneven + flags, 2).back()["peak_memory_bytes"], 0.17e9);
}

TEST(AutomaticLayout, FitsAndIsKeptOnResumingUntilTheRanksChange) {
  const SmallRun small;
  const auto train = [&](int ranks, const Words& more) {
    return run(program(ranks) + small.training("run") + large + more);
  };
  EXPECT_THAT(train(2, {"--parallel.auto", "--machine.memory", "0.17"}),
              Exits(0, "of 3 layouts", "ranks: data 1 x"));
  EXPECT_LT(small.metrics("run").back()["peak_memory_bytes"], 0.17e9);
  const Outcome resumed = train(2, {"--train.steps", "2", "--machine.memory", "8"});
  EXPECT_THAT(resumed, Exits(0, "ranks: data 1 x"));
  EXPECT_THAT(resumed.err, testing::Not(HasSubstr("layouts")));
  EXPECT_THAT(train(3, {"--train.steps", "3"}), Exits(0, "of 3 layouts", "resuming"));
}

}  // namespace
}  // namespace heddle
