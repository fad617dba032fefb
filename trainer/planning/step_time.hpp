/// The time that a step takes: rehearsals count each chunk's work, and the simulator plays the real schedule.
#pragma once

#include "trainer/planning/cluster.hpp"
#include "trainer/training/settings.hpp"

namespace heddle {

/// The bytes that a rank sends in a step along each axis, on the stage that sends most.
struct Traffic {
  double tensor = 0;
  double pipeline = 0;
  double data = 0;
};

struct TimeForecast {
  double seconds;
  double bubble;  ///< the share of the pipeline's time in which the mean stage waits for others
  Traffic traffic;
};

TimeForecast forecast_time(const RunSettings& settings, const Workload& workload, const Cluster& cluster);

}  // namespace heddle
