/// Renders an experiment as one HTML page.
#pragma once

#include "launch/reports/run_summary.hpp"

namespace heddle {

std::string report_html(const Experiment& experiment, std::optional<double> flops = {});

}  // namespace heddle
