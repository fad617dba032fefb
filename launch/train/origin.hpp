/// The run or model that --from or --init names, and how a run remembers it.
#pragma once

#include "launch/train/request.hpp"
#include "trainer/run/run.hpp"

namespace heddle {

// All ranks make each call together.

/// Refuses ranks that differ in these flags, and flags that are not those that the run began with. They may
/// be left out once it has a checkpoint.
void check_origin(const World& world, const TrainRequest& request, bool has_checkpoint);

/// What they name, or else random weights.
Start start_at_origin(const World& world, const TrainRequest& request);

}  // namespace heddle
