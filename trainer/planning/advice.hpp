/// What to try when a run does not fit into its ranks' memory.
#pragma once

#include "trainer/planning/parallel_plan.hpp"

namespace heddle {

/// The least split of the model that fits, on as many ranks or else on twice as many, and so on up to 1,024.
std::optional<ParallelPlan> nearest_that_fits(const RunSettings& settings, const Workload& workload,
                                              const Hardware& hardware);

}  // namespace heddle
