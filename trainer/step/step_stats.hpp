/// A step's loss, gradient norm, times and control flags, reduced over all ranks so that all decide alike.
#pragma once

#include "io/runs/metrics.hpp"
#include "parallel/devices/timeline.hpp"
#include "parallel/groups/communicator.hpp"
#include "parallel/mesh/layout.hpp"

namespace heddle {

/// What the training loop should do next. Each is the count of ranks that have set it.
struct ControlFlags {
  double stop = 0;
  double save = 0;
  double still_saving = 0;
  double trial_save = 0;  ///< save now, and stop unless its time shows that there is room for more steps
};

/// Of one rank, or of all.
struct StepStats {
  double loss = 0;
  double nll = 0;
  double squared_norm = 0;
  ControlFlags flags;
  double peak_bytes = 0;
  double seconds = 0;  ///< of the step so far
  Timeline::Waits waits{};
};

/// Sums in a fixed order, with the same bits on all; the largest peak and time; the mean waits.
/// A rank that is ahead waits here for the others, which counts for the outermost axis that is split.
StepStats over_all_ranks(const StepStats& own, const Communicator& everyone, Layout layout);

/// Whatever of the step's `seconds` was no wait is computing.
TimeSpent time_spent(const Timeline::Waits& waits, double seconds);

}  // namespace heddle
