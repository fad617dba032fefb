#include <gmock/gmock.h>

#include "model/blocks/model_chunk.hpp"
#include "trainer/planning/parallel_plan.hpp"
#include "trainer/step/flops.hpp"

namespace heddle {
namespace {

constexpr Link free_link{0, 1e30};
const Workload workload;

/// Only GEMMs take time, at a teraflop.
Cluster cluster_with(Link network, int ranks_per_host = 1) {
  return {{"", DeviceKind::cuda, {DType::bf16, 1024, 512}, ranks_per_host, int64_t{1} << 40},
          {1e12, 1e30, 0, 1e30},
          free_link,
          network};
}

RunSettings base_on(Layout layout) {
  return {.train = {.batch_tokens = 30'000, .precision = DType::bf16}, .layout = layout};
}

TimedPlan plan_of(const RunSettings& settings, const Cluster& cluster, const AutoSettings& is_auto = {}) {
  return rank_plans(std::array{plan_layout(settings, is_auto, workload, cluster.hardware)}, workload, cluster)
      .front();
}

TEST(Forecast, WithFreeLinksAStepIsItsFlopsOverTheRanksThroughput) {
  const double alone = 1000 * ModelFlops({}).of_pair(30, 30) / 1e12;
  for (const Layout layout : {Layout{}, Layout{.data = 4}, Layout{.tensor = 4}}) {
    EXPECT_NEAR(plan_of(base_on(layout), cluster_with(free_link)).time.seconds() * layout.ranks() / alone,
                1.015, 0.015);
  }
  const TimeForecast piped = plan_of(base_on({.pipeline = 4}), cluster_with(free_link)).time;
  EXPECT_GT(piped.bubble, 0.05);
  EXPECT_NEAR(piped.seconds() * 4 * (1 - piped.bubble) / alone, 1.015, 0.015);
}

TEST(Forecast, ReplicasSendAGradientAndAWeightForEachRowThatIsNotTheirOwn) {
  RunSettings settings = base_on({.data = 4});
  const double others = 0.75 * static_cast<double>(parameter_count({}));
  EXPECT_NEAR(plan_of(settings, cluster_with(free_link)).time.traffic.data / others, 4 + 2, 0.01);
  settings.communication.gradients = DType::bf16;
  EXPECT_NEAR(plan_of(settings, cluster_with(free_link)).time.traffic.data / others, 2 + 2, 0.01);
}

TEST(Forecast, OverlapHidesAllButOneLayerAndALargeBatchsEmbeddingWhenComputingIsSlow) {
  RunSettings settings = base_on({.data = 2});
  const Link link{0, 1e10};
  const auto added = [&] {
    return plan_of(settings, cluster_with(link)).time.seconds() -
           plan_of(settings, cluster_with(free_link)).time.seconds();
  };
  EXPECT_NEAR(added() / link.seconds(3.0 * 3'150'000), 1, 0.05);
  settings.train.batch_tokens = 40'000;
  EXPECT_NEAR(added() / link.seconds(3.0 * (37'000 * 512 + 3'150'000)), 1, 0.05);
  settings.communication.overlap = false;
  EXPECT_NEAR(added() / link.seconds(3 * static_cast<double>(parameter_count({}))), 1, 0.01);
}

TEST(Forecast, ASlowNetworkKeepsTensorGroupsWithinHostsAndFavoursAPipeline) {
  const Cluster cluster = cluster_with({1e-4, 2e7}, 2);
  const std::vector<TimedPlan> plans =
      rank_plans(plan_all_layouts(base_on({}), {}, 4, workload, cluster.hardware), workload, cluster);
  EXPECT_GT(plans.front().settings.layout.pipeline, 1);
  EXPECT_EQ(plans.back().settings.layout.tensor, 4);
}

TEST(Forecast, ARingOfGpusCrossesTheNetworkOnceForEachHost) {
  RunSettings settings = base_on({.data = 16});
  settings.communication.overlap = false;
  const Link host{0, 8e8};
  const double added = plan_of(settings, cluster_with({0, host.bytes_per_second / 8}, 8)).time.seconds() -
                       plan_of(settings, cluster_with(free_link, 8)).time.seconds();
  EXPECT_NEAR(added / host.seconds(6 * 15.0 / 16 * static_cast<double>(parameter_count({}))), 1, 0.01);
}

TEST(Forecast, OnACpuALongValidationLineCountsOnceAndLaterStepsChangeNoChoice) {
  Hardware host = cluster_with(free_link).hardware;
  host.device = DeviceKind::cpu;
  RunSettings settings = base_on({.pipeline = 4});
  settings.saving.background = false;
  const int64_t usual = plan_layout(settings, {}, workload, host).memory.reserved;
  EXPECT_EQ(plan_layout(settings, {}, {.longest = 2000}, host).memory.reserved, usual);
  settings.train.steps = 2;
  EXPECT_EQ(plan_layout(settings, {}, workload, host).memory.reserved, usual);
  settings.valid_bleu = true;
  EXPECT_GT(plan_layout(settings, {}, workload, host).memory.reserved, usual);
}

TEST(Forecast, AnLstmReservesItsInitialStatesForEachSentence) {
  Hardware host = cluster_with(free_link).hardware;
  host.device = DeviceKind::cpu;
  RunSettings settings = base_on({});
  settings.model.block = BlockKind::lstm;
  settings.train.micro_batch_tokens = 1024;
  const auto reserved = [&](double sentence_length) {
    return plan_layout(settings, {.micro_batch = false}, {.target_tokens = sentence_length}, host)
        .memory.reserved;
  };
  // Each of 6 layers keeps a row of the encoder's output, a hidden state and a cell state, in bf16.
  EXPECT_GT(reserved(2) - reserved(8), 0.9 * (1024.0 / 2 - 1024.0 / 8) * 6 * 3 * 512 * 2);
}

TEST(Forecast, RecomputingTradesAForwardOfTheLayersForMostOfTheActivations) {
  RunSettings settings = base_on({});
  settings.train.micro_batch_tokens = 15'000;
  const AutoSettings given{.micro_batch = false, .recompute = false};
  const TimedPlan keeping = plan_of(settings, cluster_with(free_link), given);
  settings.train.recompute = true;
  const TimedPlan recomputing = plan_of(settings, cluster_with(free_link), given);
  const double layers = 1 - 37'000 * 512 / static_cast<double>(parameter_count({}));
  EXPECT_NEAR(recomputing.time.seconds() / keeping.time.seconds(), 1 + layers / 3, 0.01);
  EXPECT_GT(keeping.memory.peak - recomputing.memory.peak, 15'000LL * 10 * 512 * 2 * 12);
}

TEST(Forecast, ACheckpointsCopyCountsWhereItFitsAndChangesNoChoice) {
  Hardware host = cluster_with(free_link).hardware;
  const RunSettings settings = base_on({});
  const int64_t state = 12 * parameter_count({});
  EXPECT_EQ(plan_layout(settings, {}, workload, host).memory.copy, state);
  host.host_bytes_per_rank = state;
  EXPECT_EQ(plan_layout(settings, {}, workload, host).memory.copy, 0);

  host.device = DeviceKind::cpu;
  const ParallelPlan roomy = plan_layout(settings, {}, workload, host);
  host.bytes_per_rank = roomy.memory.reserved - 1;
  const ParallelPlan tight = plan_layout(settings, {}, workload, host);
  EXPECT_TRUE(tight.memory.fits);
  EXPECT_EQ(tight.memory.copy, 0);
  EXPECT_EQ(tight.memory.reserved, roomy.memory.reserved - state);
  EXPECT_EQ(tight.settings.train.micro_batch_tokens, roomy.settings.train.micro_batch_tokens);
}

TEST(Planner, AResumedRunKeepsItsAutomaticCutsWhileTheySuitItsPlanAndFit) {
  Hardware hardware = cluster_with(free_link).hardware;
  RunSettings settings = base_on({.pipeline = 2});
  settings.chosen = {"parallel.cuts"};
  const ParallelPlan plan = plan_layout(settings, {}, workload, hardware);
  const auto cuts_after = [&](const RunSettings& earlier) {
    return with_earlier_cuts(plan, earlier, workload, hardware).settings.pipeline.cuts;
  };
  RunSettings earlier = plan.settings;
  earlier.pipeline.cut_names = {"loss"};
  ASSERT_THAT(plan.settings.pipeline.cuts, testing::ElementsAre(testing::Lt(13)));
  EXPECT_THAT(cuts_after(earlier), testing::ElementsAre(13));

  std::vector<RunSettings> others(4, earlier);
  others[0].chosen.clear();
  others[1].layout.data = 2;
  others[2].train.recompute = true;
  others[3].pipeline.cut_names = {"encoder/1", "encoder/2", "loss"};
  for (const RunSettings& other : others) EXPECT_EQ(cuts_after(other), plan.settings.pipeline.cuts);
  hardware.bytes_per_rank = 1;
  EXPECT_EQ(cuts_after(earlier), plan.settings.pipeline.cuts);
}

TEST(Forecast, StagesOnOneHostsMemoryFitIfTheirSumDoes) {
  Hardware host = cluster_with(free_link, 2).hardware;
  RunSettings settings = base_on({.pipeline = 2});
  settings.pipeline.cuts = {13};
  settings.saving.background = false;
  host.device = DeviceKind::cpu;
  host.bytes_per_rank = forecast_memory(settings, workload, host).reserved - 1;
  EXPECT_FALSE(forecast_memory(settings, workload, host).fits);
  host.ranks_per_memory = 2;
  EXPECT_TRUE(forecast_memory(settings, workload, host).fits);
}

TEST(Forecast, AMovingAverageTakesFourBytesAWeightInMemoryAndInACheckpointsCopy) {
  const Hardware host = cluster_with(free_link).hardware;
  RunSettings settings = base_on({});
  const MemoryForecast without = forecast_memory(settings, workload, host);
  settings.train.optimizer.ema_decay = 0.999;
  const MemoryForecast with = forecast_memory(settings, workload, host);
  EXPECT_EQ(with.reserved - without.reserved, 4 * parameter_count({}));
  EXPECT_EQ(with.copy, 16 * parameter_count({}));
}

}  // namespace
}  // namespace heddle
