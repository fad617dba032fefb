/// Where a step's time went: in its metrics, and in a trace.
#include <set>

#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using nlohmann::json;

const std::vector<std::string> axis_names = {"tensor", "pipeline", "data"};

json events_in(const std::string& trace) { return json::parse(contents(trace)).at("traceEvents"); }

/// The metrics add the ranks' imbalance to the split axis, so only the trace shows that its waits are
/// recorded.
TEST(Timing, EveryRankWaitsOnTheAxisThatIsSplitAndOnNoOther) {
  const SmallRun small;
  for (const std::string& split : axis_names) {
    const Metrics steps = small.train(split, {"--parallel." + split, "2", "--trace"}, 2);
    ASSERT_EQ(steps.size(), 10);
    for (const json& step : steps) {
      for (const std::string& axis : axis_names)
        EXPECT_EQ(step.at(axis + "_wait_seconds") != 0, axis == split) << step;
    }
    std::set<std::pair<int, std::string>> waits;  // rank, which is the pid less one, and axis
    for (const json& event : events_in(small.path(split + "/trace.json"))) {
      for (const std::string& axis : axis_names) {
        if (event.value("cat", "") == axis + " wait") waits.emplace(event.at("pid").get<int>() - 1, axis);
      }
    }
    EXPECT_THAT(waits, testing::ElementsAre(std::pair(0, split), std::pair(1, split)));
  }
}

TEST(Timing, ModelFlopsAreSixForEachWeightAndTokenAndALittleForAttention) {
  const SmallRun small;
  const json step = small.train("run", {"--train.steps", "1", "--train.recompute"}).front();
  const double attention = 30 * 5 * (7 + 9);  // half of an attention's weights
  const double layer = 2 * attention + 2 * 30 * 53;
  const double gemms = 6 * (step["src_tokens"].get<double>() * (2 * layer + 3 * attention) +
                            step["tgt_tokens"].get<double>() * (3 * (layer + attention) + 30 * 331));
  const double flops = step["model_flops_per_second"].get<double>() * step["seconds"].get<double>();
  EXPECT_GT(flops, gemms);
  EXPECT_LT(flops, 1.15 * gemms);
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
  for (const json& event : events_in(small.path("run/trace.json"))) {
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

/// A layer's gradients leave inside a backward, and its weights are awaited inside a forward. Without overlap
/// only the embedding's do, which keeps the order of its sums, and they are awaited at once.
TEST(Trace, ShowsThatCommunicationOverlapsComputationUnlessOverlapIsOff) {
  const SmallRun small;
  std::string of_the_embedding;
  const auto nested = [&](const std::string& overlap) {
    const std::string file = small.path(overlap + ".json");
    small.train(overlap, {"--parallel.overlap", overlap, "--trace", file}, 2);
    std::set<std::string> found;
    of_the_embedding.clear();
    json outer;
    int waits = 0;
    for (const json& event : events_in(file)) {
      if (event["name"] == "forward" || event["name"] == "backward") outer = event;
      if (event.value("cat", "") != "data wait" || outer.is_null() || outer["pid"] != event["pid"]) continue;
      ++waits;
      if (event["ts"] >= outer["ts"].get<int64_t>() + outer["dur"].get<int64_t>()) continue;
      const std::string what = event["name"].get<std::string>() + " in " + outer["name"].get<std::string>();
      if (event["args"]["number"] == 0) {
        of_the_embedding += what + ';';
      } else {
        found.insert(what);
      }
    }
    EXPECT_GT(waits, 0) << overlap;
    return found;
  };
  EXPECT_THAT(nested("on"), testing::ElementsAre("gather weights in forward", "send gradients in backward"));
  EXPECT_THAT(of_the_embedding, testing::AllOf(testing::HasSubstr("send weights in forward"),
                                               testing::HasSubstr("send gradients in backward")));
  EXPECT_THAT(nested("off"), testing::IsEmpty());
  EXPECT_THAT(of_the_embedding,
              testing::MatchesRegex("(send gradients in backward;sum gradients in backward;)+"));
}

TEST(Trace, ShowsEachKernelCallOnlyIfAsked) {
  const SmallRun small;
  const auto gemms = [&](const std::string& name, const Words& flags) {
    small.train(name, Words{"--trace", "--train.steps", "1"} + flags);
    const json events = events_in(small.path(name + "/trace.json"));
    return std::ranges::count_if(events, [](const json& event) {
      return event["name"] == "Gemm" && event["args"]["sizes"].size() == 3;
    });
  };
  EXPECT_EQ(gemms("phases", {}), 0);
  EXPECT_GT(gemms("kernels", {"--trace-kernels"}), 20);
}

TEST(Trace, ReplacesOnlyATrace) {
  const SmallRun small;
  EXPECT_THAT(small.attempt("run", {"--trace", small.path("valid.src")}),
              Exits(2, "valid.src would overwrite"));
  small.train("run", {"--trace", "--train.steps", "1"});
  small.train("run", {"--trace", "--train.steps", "2"});
  EXPECT_THAT(contents(small.folder() / "run" / "trace.json"), testing::HasSubstr(R"({"number":2})"));
}

}  // namespace
}  // namespace heddle
