/// The run or model that --from or --init names, and how a run remembers it.
#pragma once

#include "launch/commands/train_request.hpp"
#include "trainer/run/run.hpp"

namespace heddle {

struct Beginning {
  Start start;
  Record earlier;       ///< the checkpoint's settings, if there is one
  Overrides overrides;  ///< the request's, and what they leave to the run or the model
};

// All ranks make each call together, for a job of `ranks`.

/// Refuses ranks that differ in these flags, and flags that are not those that the run began with. They may
/// be left out once it has a checkpoint.
void check_origin(const World& world, const TrainRequest& request, bool has_checkpoint);

/// From what they name, or else afresh.
Beginning begin_at_origin(const World& world, const TrainRequest& request, int ranks);

}  // namespace heddle
