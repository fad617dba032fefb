/// Chooses the runs of an experiment for a fit of loss against model size, and fits them.
#pragma once

#include "launch/reports/run_summary.hpp"
#include "launch/reports/scaling_law.hpp"

namespace heddle {

/// Runs that are done, on one dataset and objective. Sizes are without embeddings, and losses the best in
/// validation.
struct SizeStudy {
  /// How a fit without the largest size does on that one.
  struct Check {
    double size;
    double loss;  ///< the mean of its seeds
    double forecast;
    Interval interval;
  };

  std::string subject;  ///< what sets it apart from the experiment's other studies
  RunList fitted;       ///< at each size, the seeds of the best recipe
  RunList beaten;       ///< the others
  bool budgets_differ = false;
  std::variant<ScalingFit, std::string> fit;
  std::optional<Check> check;
};

SizeAndLoss point_of(const RunSummary& run);

/// None if all have one size. Another objective or other data makes another study, and so does another
/// budget, if any size has had several.
std::vector<SizeStudy> size_studies(std::span<const RunSummary> runs);

}  // namespace heddle
