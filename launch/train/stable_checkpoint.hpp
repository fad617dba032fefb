/// Until its cool-down, a wsd run is the same whatever its budget. So a run with a larger budget begins at
/// the checkpoint that an earlier one has kept of that step, and equals the run from scratch.
#pragma once

#include "launch/train/request.hpp"
#include "trainer/run/run.hpp"

namespace heddle {

/// Whether a run with the `longer` settings passes through the other's last step before the cool-down, and
/// needs nothing else of it. Their layouts may differ.
bool passes_through(const RunSettings& longer, const RunSettings& shorter);

/// Moves a start to such a checkpoint, if there is one: the run's own if its budget is raised during or after
/// its cool-down, or for a new run the latest of any trunk's. All ranks call it together.
void start_before_a_cooldown(Start& start, const RunSettings& settings, const TrainRequest& request,
                             const Mixture& data, const World& world);

}  // namespace heddle
