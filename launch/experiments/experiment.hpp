/// Reads runs and sweeps as they stand, while jobs may be writing to them.
#pragma once

#include "launch/experiments/sweep_folder.hpp"
#include "trainer/experiments/trial.hpp"

namespace heddle {

/// Each path is a run or a sweep.
Experiment read_experiment(std::span<const fs::path> paths);

/// Brings results.csv up to date, and returns what it holds. Several jobs may do so at once.
Experiment write_results(const SweepFolder& sweep);

}  // namespace heddle
