/// A job's work on one run, for `train` and for each variant of a sweep.
#pragma once

#include "launch/commands/train_request.hpp"
#include "trainer/training/run.hpp"

namespace heddle {

/// All ranks call it together. The job's time budget counts from `started`.
Ending train_as_requested(const TrainRequest& request, const World& world, double started);

}  // namespace heddle
