#include "trainer/planning/parallel_plan.hpp"

#include "trainer/step/rank_model.hpp"

namespace heddle {

namespace {

using enum ScheduleKind;

/// Micro-batches for each stage, so that filling and draining the pipeline is a small part of a step.
constexpr int64_t micro_batches_per_stage = 4;

/// Below this, a device loses more on small GEMMs than it would on activation checkpointing, or on a bubble.
int64_t least_useful_micro_batch(const DeviceTraits& traits) {
  return std::max<int64_t>(256, traits.micro_batch_tokens / 16);
}

int64_t preferred_micro_batch(const RunSettings& settings, const DeviceTraits& traits) {
  const Layout& layout = settings.layout;
  if (layout.pipeline == 1) return traits.micro_batch_tokens;
  const int64_t filling = settings.train.copies() * settings.train.batch_tokens / layout.data /
                          (micro_batches_per_stage * layout.pipeline);
  return std::clamp(filling, least_useful_micro_batch(traits), traits.micro_batch_tokens);
}

int chunks_in_a_stage(const RunSettings& settings, const AutoSettings& is_auto) {
  const int stages = settings.layout.pipeline;
  if (stages == 1) return 1;
  if (!is_auto.chunks) return settings.pipeline.chunks;
  if (!is_auto.cuts) return std::max(1, static_cast<int>(settings.pipeline.cuts.size() + 1) / stages);
  return !is_auto.schedule && settings.pipeline.schedule == interleaved ? 2 : 1;
}

/// What can be traded for memory.
struct Strategy {
  int64_t micro_batch_tokens;
  ScheduleKind schedule;
  bool recompute;
};

/// The fastest first, and that with the least memory last.
std::vector<Strategy> strategies(const RunSettings& settings, const AutoSettings& is_auto,
                                 const Workload& workload, const DeviceTraits& traits) {
  std::vector<ScheduleKind> schedules{settings.pipeline.schedule};
  if (is_auto.schedule || settings.layout.pipeline == 1) {
    schedules = {settings.pipeline.chunks > 1 ? interleaved : one_forward_one_backward};
    if (settings.layout.pipeline > 1 && settings.pipeline.chunks == 1)
      schedules.insert(schedules.begin(), zero_bubble);
  }
  const bool may_keep = is_auto.recompute || !settings.train.recompute;
  const bool may_recompute = is_auto.recompute ? schedules.back() != zero_bubble : settings.train.recompute;
  const int64_t most =
      is_auto.micro_batch ? preferred_micro_batch(settings, traits) : settings.train.micro_batch_tokens;

  std::vector<Strategy> all;
  const auto add = [&](bool recompute, int64_t least) {
    for (int64_t tokens = most;; tokens /= 2) {
      for (const ScheduleKind schedule : schedules) {
        if (!recompute || schedule != zero_bubble) all.push_back({tokens, schedule, recompute});
      }
      if (!is_auto.micro_batch || tokens <= least) return;
    }
  };
  // One long sentence is a micro-batch anyway.
  const int64_t sentence = std::min(workload.longest, Workload().longest);
  if (may_keep) add(false, may_recompute ? least_useful_micro_batch(traits) : sentence);
  if (may_recompute) add(true, sentence);
  return all;
}

ParallelPlan plan_strategy(const RunSettings& settings, const AutoSettings& is_auto, const Workload& workload,
                           const Hardware& hardware) {
  const auto in = [&](const Strategy& strategy) {
    RunSettings candidate = settings;
    candidate.train.micro_batch_tokens = strategy.micro_batch_tokens;
    candidate.train.recompute = strategy.recompute;
    candidate.pipeline.schedule = strategy.schedule;
    if (is_auto.cuts) candidate.pipeline.cuts = balanced_cuts(candidate, workload);
    return ParallelPlan{candidate, forecast_memory(candidate, workload, hardware)};
  };
  const std::vector<Strategy> all = strategies(settings, is_auto, workload, hardware.traits);
  ParallelPlan fastest = in(all.front());
  if (fastest.memory.fits) return fastest;
  ParallelPlan smallest = in(all.back());
  for (size_t i = 1; smallest.memory.fits && i + 1 < all.size(); ++i) {
    if (ParallelPlan candidate = in(all[i]); candidate.memory.fits) return candidate;
  }
  return smallest;
}

}  // namespace

std::optional<std::string> layout_error(const RunSettings& settings, const AutoSettings& is_auto) {
  const auto [data, pipeline, tensor] = settings.layout;
  const ModelConfig& model = settings.model;
  if (auto error = too_many_shards(model, tensor)) return error;
  const int64_t chunks = chunks_in_a_stage(settings, is_auto);
  if (pipeline * chunks > block_count(model)) {
    return fmt::format(
        "parallel.pipeline is {}{}, but the model has only {} blocks: the embedding, the layers and the loss",
        pipeline, chunks > 1 ? fmt::format(" with {} chunks in each stage", chunks) : "", block_count(model));
  }
  if (!is_auto.cuts && std::ssize(settings.pipeline.cuts) != pipeline * chunks - 1) {
    return fmt::format("parallel.cuts names {}, but parallel.pipeline {} x parallel.chunks {} needs {}",
                       settings.pipeline.cuts.size(), pipeline, chunks, pipeline * chunks - 1);
  }
  if (is_auto.schedule || pipeline == 1) return std::nullopt;
  if (chunks > 1 && settings.pipeline.schedule != interleaved) {
    return fmt::format("{} chunks in each stage need parallel.schedule interleaved", chunks);
  }
  if (!is_auto.recompute && settings.train.recompute && settings.pipeline.schedule == zero_bubble) {
    return "parallel.schedule zero-bubble keeps the activations that train.recompute drops; choose one of "
           "them";
  }
  return std::nullopt;
}

ParallelPlan plan_layout(RunSettings settings, const AutoSettings& is_auto, const Workload& workload,
                         const Hardware& hardware) {
  settings.pipeline.chunks = chunks_in_a_stage(settings, is_auto);
  if (is_auto.zero) settings.communication.zero = 1;
  ParallelPlan plan = plan_strategy(settings, is_auto, workload, hardware);
  if (plan.memory.fits || !is_auto.zero || settings.layout.data == 1) return plan;
  settings.communication.zero = 3;
  ParallelPlan sharded = plan_strategy(settings, is_auto, workload, hardware);
  return sharded.memory.fits || sharded.memory.reserved < plan.memory.reserved ? sharded : plan;
}

std::vector<ParallelPlan> plan_all_layouts(RunSettings settings, const AutoSettings& is_auto, int ranks,
                                           const Workload& workload, const Hardware& hardware) {
  const Layout given = settings.layout;
  std::vector<ParallelPlan> all;
  for (int pipeline = 1; pipeline <= ranks; ++pipeline) {
    if (ranks % pipeline != 0) continue;
    for (int tensor = 1; tensor <= ranks / pipeline; ++tensor) {
      settings.layout = {ranks / pipeline / tensor, pipeline, tensor};
      const bool allowed = (is_auto.data || settings.layout.data == given.data) &&
                           (is_auto.pipeline || pipeline == given.pipeline) &&
                           (is_auto.tensor || tensor == given.tensor);
      if (allowed && settings.layout.ranks() == ranks && !layout_error(settings, is_auto)) {
        all.push_back(plan_layout(settings, is_auto, workload, hardware));
      }
    }
  }
  return all;
}

ParallelPlan with_earlier_cuts(const ParallelPlan& plan, const RunSettings& earlier, const Workload& workload,
                               const Hardware& hardware) {
  RunSettings kept = plan.settings;
  const bool automatic = kept.chosen.contains("parallel.cuts") && earlier.chosen.contains("parallel.cuts");
  if (!automatic || earlier.layout != kept.layout || earlier.train.recompute != kept.train.recompute)
    return plan;
  kept.pipeline.cuts.clear();
  for (int64_t block = 1; block < block_count(kept.model); ++block) {
    if (std::ranges::count(earlier.pipeline.cut_names, block_name(kept.model, block)) > 0)
      kept.pipeline.cuts.push_back(block);
  }
  if (kept.pipeline.cuts.size() != plan.settings.pipeline.cuts.size()) return plan;
  const MemoryForecast memory = forecast_memory(kept, workload, hardware);
  return memory.fits ? ParallelPlan{kept, memory} : plan;
}

std::optional<ParallelPlan> nearest_that_fits(const RunSettings& settings, const Workload& workload,
                                              const Hardware& hardware) {
  constexpr int most_ranks = 1024;
  // The weights and the optimizer's state, if nothing at all were held twice.
  const auto least = static_cast<double>(checkpoint_bytes(settings.model, settings.train.optimizer));
  const auto split = [&](const ParallelPlan& one) {
    const Layout& layout = one.settings.layout;
    return std::tuple(layout.tensor > hardware.ranks_per_host, layout.tensor * layout.pipeline,
                      layout.pipeline);
  };
  for (int ranks = settings.layout.ranks(); ranks <= std::max(most_ranks, settings.layout.ranks());
       ranks *= 2) {
    if (least > ranks * static_cast<double>(hardware.bytes_per_rank)) continue;
    std::vector<ParallelPlan> all = plan_all_layouts(settings, {}, ranks, workload, hardware);
    std::erase_if(all, [](const ParallelPlan& one) { return !one.memory.fits; });
    if (!all.empty()) return std::ranges::min(all, {}, split);
  }
  return std::nullopt;
}

std::vector<TimedPlan> rank_plans(std::span<const ParallelPlan> candidates, const Workload& workload,
                                  const Cluster& cluster) {
  std::vector<TimedPlan> plans;
  for (const ParallelPlan& one : candidates)
    plans.push_back({one, forecast_time(one.settings, workload, cluster)});
  std::ranges::stable_sort(plans, {}, [](const TimedPlan& plan) {
    return std::pair(!plan.memory.fits, plan.time.working_seconds);
  });
  return plans;
}

}  // namespace heddle
