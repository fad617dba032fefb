/// Forecasts the time of a step: dry runs count each chunk's work, and the simulator runs the real schedule.
#pragma once

#include "trainer/planning/cluster.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// The bytes that a rank sends in a step along each axis, on the stage that sends most.
struct Traffic {
  double tensor = 0;
  double pipeline = 0;
  double data = 0;
};

struct TimeForecast {
  double working_seconds;
  double bubble;  ///< the share of the pipeline's time in which the mean stage waits for others
  Traffic traffic;
  double reading_seconds = 0;  ///< of the next batch, meanwhile

  double seconds() const { return std::max(working_seconds, reading_seconds); }
};

TimeForecast forecast_time(const RunSettings& settings, const Workload& workload, const Cluster& cluster);

}  // namespace heddle
