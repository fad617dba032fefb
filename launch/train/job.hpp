/// The steps from a request to the training loop, for `train` and for each variant of a sweep.
#pragma once

#include "launch/train/request.hpp"
#include "trainer/run/run.hpp"

namespace heddle {

/// All ranks call it together. The job's time budget counts from `started`. The leader calls `on_begun` once
/// the run's status is `running`.
Ending train_as_requested(const TrainRequest& request, const World& world, double started,
                          const std::function<void()>& on_begun);

}  // namespace heddle
