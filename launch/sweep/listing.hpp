/// What `heddle sweep` prints: its variants before they are trained, and after.
#pragma once

#include "launch/reports/run_summary.hpp"
#include "launch/sweep/request.hpp"

namespace heddle {

/// `seconds_per_step` is by the variants' names.
std::string forecast_table(const CheckedSweep& sweep, const std::map<std::string, double>& seconds_per_step);

std::string results_table(const Experiment& experiment);

}  // namespace heddle
