/// Where a step's time went: in its metrics, and in a trace.
#include <set>

#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using nlohmann::json;

const std::vector<std::string> axes = {"tensor", "pipeline", "data"};

TEST(Timing, TheSharesOfAStepAddUpAndOnlyAnAxisThatIsSplitIsWaitedFor) {
  const SmallRun small;
  for (const std::string& split : axes) {
    for (const json& step : small.train(split, {"--parallel." + split, "2"}, 2)) {
      double sum = step["compute_seconds"].get<double>() + step["input_wait_seconds"].get<double>();
      for (const std::string& axis : axes) {
        const double wait = step[axis + "_wait_seconds"];
        EXPECT_EQ(wait > 0, axis == split) << step;
        sum += wait;
      }
      EXPECT_NEAR(sum, step["seconds"], 1e-9);
    }
  }
}

TEST(Timing, ModelFlopsAreSixForEachWeightAndTokenAndALittleForAttention) {
  const SmallRun small;
  const json step = small.train("run", {"--train.steps", "1", "--train.recompute"}).front();
  const double attention = 30 * 5 * (7 + 9);  // half of an attention's weights
  const double layer = 2 * attention + 2 * 30 * 53;
  const double products = 6 * (step["src_tokens"].get<double>() * (2 * layer + 3 * attention) +
                               step["tgt_tokens"].get<double>() * (3 * (layer + attention) + 30 * 331));
  const double flops = step["model_flops_per_second"].get<double>() * step["seconds"].get<double>();
  EXPECT_GT(flops, products);
  EXPECT_LT(flops, 1.15 * products);
}

TEST(Timing, PeakMemoryGrowsByAModelsState) {
  const SmallRun small;
  const auto peak = [&](const std::string& d_ff) -> double {
    return small.train(
        d_ff, {"--train.steps=1", "--train.batch-tokens=8", "--model.d-ff", d_ff})[0]["peak_memory_bytes"];
  };
  const double state = 16.0 * 5 * 2 * 30 * 50'000;
  EXPECT_NEAR((peak("50001") - peak("1")) / state, 1.15, 0.2);
}

TEST(Trace, HoldsEachRanksPhasesProperlyNestedForTheFirstSteps) {
  const SmallRun small;
  const Metrics traced = small.train("run", {"--parallel.pipeline", "2", "--trace", "--trace-steps", "3"}, 4);
  EXPECT_TRUE(same_curve(traced, small.train("plain", {"--parallel.pipeline", "2"}, 4), 0, 0));

  std::map<int, std::multiset<std::string>> names;
  std::map<int, std::vector<int64_t>> open_until;
  const json trace = json::parse(contents(small.folder() / "run" / "trace.json"));
  for (const json& event : trace["traceEvents"]) {
    names[event["pid"]].insert(event["name"].get<std::string>());
    if (event["ph"] != "X") continue;
    std::vector<int64_t>& ends = open_until[event["pid"]];
    const int64_t end = event["ts"].get<int64_t>() + event["dur"].get<int64_t>();
    while (!ends.empty() && ends.back() <= event["ts"]) ends.pop_back();
    ASSERT_TRUE(event["ts"] >= 0 && event["dur"] >= 0 && (ends.empty() || end <= ends.back())) << event;
    ends.push_back(end);
  }
  ASSERT_EQ(names.size(), 4);
  for (const auto& [rank, seen] : names) {
    EXPECT_EQ(seen.count("step"), 3);
    EXPECT_THAT(seen, testing::IsSupersetOf({"process_name", "forward", "backward", "weight gradients",
                                             "update", "gather weights", "sum gradients", "next batch"}));
  }
}

/// A block's gradients leave inside a backward, and its weights are awaited inside a forward.
TEST(Trace, ShowsThatReplicasTalkInsideTheComputingUnlessOverlapIsOff) {
  const SmallRun small;
  const auto nested = [&](const std::string& overlap) {
    const std::string file = small.path(overlap + ".json");
    small.train(overlap, {"--parallel.overlap", overlap, "--trace", file}, 2);
    std::set<std::string> found;
    json outer;
    const json trace = json::parse(contents(file));
    for (const json& event : trace["traceEvents"]) {
      if (event["name"] == "forward" || event["name"] == "backward") outer = event;
      if (event.value("cat", "") != "data wait" || outer.is_null() || outer["pid"] != event["pid"]) continue;
      if (event["ts"] < outer["ts"].get<int64_t>() + outer["dur"].get<int64_t>()) {
        found.insert(event["name"].get<std::string>() + " in " + outer["name"].get<std::string>());
      }
    }
    return found;
  };
  EXPECT_THAT(nested("on"), testing::ElementsAre("gather weights in forward", "send gradients in backward"));
  EXPECT_THAT(nested("off"), testing::IsEmpty());
}

TEST(Trace, ReplacesOnlyATrace) {
  const SmallRun small;
  EXPECT_THAT(run(program() + small.training("run") + Words{"--trace", small.path("valid.src")}),
              Exits(2, "valid.src would overwrite"));
  small.train("run", {"--trace", "--train.steps", "1"});
  small.train("run", {"--trace", "--train.steps", "2"});
  EXPECT_THAT(contents(small.folder() / "run" / "trace.json"), testing::HasSubstr(R"({"number":2})"));
}

}  // namespace
}  // namespace heddle
