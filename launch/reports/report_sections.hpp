/// A report's tables, and its plot of loss against model size. Each is empty if it would show nothing.
#pragma once

#include "launch/reports/legend.hpp"

namespace heddle {

std::string table_of_runs(const Experiment& experiment, const Legend& legend);
std::string table_of_seeds(std::span<const RunSummary> runs);
std::string table_of_time(std::span<const RunSummary> runs, const Legend& legend);
std::string tables_of_samples(std::span<const RunSummary> runs, const Legend& legend);
std::string loss_against_size(std::span<const RunSummary> runs, const Legend& legend);

}  // namespace heddle
