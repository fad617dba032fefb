/// An experiment as results.csv: a row for each trial.
#pragma once

#include "trainer/experiments/trial.hpp"

namespace heddle {

std::string results_csv(const Experiment& experiment);

}  // namespace heddle
