/// Forecasts the memory and the disk space of a run, from dry runs of its real layers.
#pragma once

#include "trainer/planning/cluster.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

struct MemoryForecast {
  int64_t peak;      ///< what the largest rank comes to hold
  int64_t reserved;  ///< what a rank needs room for
  bool fits;
  /// A rank's own state on its host, for saves in the background; 0 if they block. On a CPU it is part of the
  /// other two.
  int64_t copy;
  int64_t held_data = 0;  ///< a rank's part of the dataset, if its host has room to hold that
};

MemoryForecast forecast_memory(const RunSettings& settings, const Workload& workload,
                               const Hardware& hardware);

/// The most that the run's checkpoints and model.h5 take on the disk at a time.
int64_t disk_bytes(const RunSettings& settings);

/// So many micro-batches fill any schedule's pipeline, and more change nothing but its length.
inline int64_t steady_count(const Layout& layout) { return 5 * int64_t{layout.pipeline}; }

/// The engine of a tensor group's last rank, whose shares are the largest.
inline EngineShape largest_shard(const RunSettings& settings, const Hardware& hardware) {
  return {hardware.traits, settings.layout.tensor, settings.layout.tensor - 1, settings.train.precision};
}

}  // namespace heddle
