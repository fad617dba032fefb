/// Reads runs and sweeps as they stand, while jobs may be writing to them.
#pragma once

#include "launch/experiments/sweep_folder.hpp"
#include "trainer/experiments/trial.hpp"

namespace heddle {

/// Each path is a run, a sweep, or a folder of them.
Experiment read_experiment(std::span<const fs::path> given);

/// A branch is not judged so, since its log begins with the losses of other settings.
bool has_blown_up(const RunFolder& run, const History& history);

/// Brings results.csv up to date, and returns what it holds. Several jobs may do so at once.
Experiment write_results(const SweepFolder& sweep);

}  // namespace heddle
