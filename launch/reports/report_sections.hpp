/// A report's tables, and what it shows of scaling laws. Each is empty if it would show nothing.
#pragma once

#include "launch/reports/legend.hpp"
#include "launch/reports/size_study.hpp"

namespace heddle {

std::string table_of_runs(const Experiment& experiment, const Legend& legend);
std::string table_of_seeds(std::span<const RunSummary> runs);
std::string table_of_time(std::span<const RunSummary> runs, const Legend& legend);
std::string tables_of_samples(std::span<const RunSummary> runs, const Legend& legend);

/// These two compare the runs that have scored lines.
std::string bleu_by_source_length(std::span<const RunSummary> runs, const Legend& legend);
std::string tables_of_bleu_differences(std::span<const RunSummary> runs, const Legend& legend);

/// The run to make with so many FLOPs, or with the usual multiple of the largest run's, and how sure that is.
std::string answers(std::span<const SizeStudy> studies, std::span<const RunSummary> runs,
                    std::optional<double> flops);
std::string law_charts(std::span<const SizeStudy> studies, const Legend& legend, std::optional<double> flops);

}  // namespace heddle
