/// The planner: chooses the layout, the schedule, the cuts, the micro-batch size, activation checkpointing
/// and ZeRO's stage.
#pragma once

#include "trainer/planning/memory.hpp"
#include "trainer/planning/step_time.hpp"

namespace heddle {

/// Which settings are left for the planner to choose.
struct AutoSettings {
  bool data = true;
  bool tensor = true;
  bool pipeline = true;
  bool schedule = true;
  bool chunks = true;
  bool cuts = true;
  bool micro_batch = true;
  bool recompute = true;
  bool zero = true;
};

/// What stands in the way of the settings' layout, if anything does.
std::optional<std::string> layout_error(const RunSettings& settings, const AutoSettings& is_auto);

struct ParallelPlan {
  RunSettings settings;
  MemoryForecast memory;
};

/// Fills in what is on auto for the settings' layout, which has no error: the fastest strategy that fits, or
/// else that with the least memory. It depends on no timing, so the same job always gets the same.
ParallelPlan plan_layout(RunSettings settings, const AutoSettings& is_auto, const Workload& workload,
                         const Hardware& hardware);

/// Every layout of so many ranks that has no error, each with its plan.
std::vector<ParallelPlan> plan_all_layouts(RunSettings settings, const AutoSettings& is_auto, int ranks,
                                           const Workload& workload, const Hardware& hardware);

/// The cuts decide the order in which the gradient's norm is summed. So a resumed run keeps the automatic
/// cuts of its `earlier` settings while they suit the plan and fit, even if this version would choose others.
ParallelPlan with_earlier_cuts(const ParallelPlan& plan, const RunSettings& earlier, const Workload& workload,
                               const Hardware& hardware);

/// The least split of the model that fits, on as many ranks or else on twice as many, and so on up to 1,024.
std::optional<ParallelPlan> nearest_that_fits(const RunSettings& settings, const Workload& workload,
                                              const Hardware& hardware);

struct TimedPlan : ParallelPlan {
  TimeForecast time;
};

/// The fastest first, and those that do not fit last.
std::vector<TimedPlan> rank_plans(std::span<const ParallelPlan> candidates, const Workload& workload,
                                  const Cluster& cluster);

}  // namespace heddle
