/// Where a run's datasets lie, so that it resumes without --data.
#pragma once

#include "io/runs/run_folder.hpp"

namespace heddle {

/// Each path is kept in full and as seen from the run, so that one of them survives a move.
void write_data_paths(const RunFolder& run, std::span<const fs::path> datasets);

/// None if the run has not recorded any. Refuses a dataset that is in neither place.
std::vector<fs::path> read_data_paths(const RunFolder& run);

}  // namespace heddle
