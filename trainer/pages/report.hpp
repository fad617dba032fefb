/// An experiment as one page.
#pragma once

#include "trainer/experiments/trial.hpp"

namespace heddle {

std::string report_html(const Experiment& experiment);

}  // namespace heddle
