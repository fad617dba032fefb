/// Reads runs and sweeps as they stand, while jobs may be writing to them.
#pragma once

#include "launch/experiments/sweep_folder.hpp"
#include "launch/reports/run_summary.hpp"

namespace heddle {

/// Each path is a run, a sweep, or a folder of them.
Experiment read_experiment(std::span<const fs::path> given);

/// The variants of `list`, which is the sweep's.
Experiment read_sweep(const SweepFolder& sweep, const SweepList& list);

/// One of them, by its place.
RunSummary read_variant(const SweepFolder& sweep, const SweepList& list, size_t index);

/// A branch is not judged so, since its log begins with the losses of other settings.
bool has_blown_up(const RunFolder& run, const History& history);

}  // namespace heddle
