/// Chooses the runs of an experiment for a scaling law, fits it, and finds what makes it doubtful.
#pragma once

#include "launch/reports/run_summary.hpp"
#include "launch/scaling/law_fit.hpp"

namespace heddle {

/// Runs that are done, on one dataset and objective.
struct SizeStudy {
  std::string subject;  ///< what sets it apart from the experiment's other studies
  RunList fitted;       ///< at each size and budget, the seeds of the best recipe
  RunList beaten;       ///< the others
  std::variant<LawFit, std::string> fit;
  std::vector<std::string> cautions = {};  ///< as sentences

  /// The fitted run with the most FLOPs, if the points are runs.
  const RunSummary* largest() const;
  /// Those that a forecast for this run adds.
  std::vector<std::string> cautions_on(RunSize run) const;
};

/// With N as ParameterCounts::with_output, the target tokens, and the last validation loss.
Observation point_of(const RunSummary& run);

/// None if all have one size. Another objective or other data makes another study.
std::vector<SizeStudy> size_studies(const Experiment& experiment);

/// For each run, the smallest size, or the fewest tokens, that it counts as.
std::map<const RunSummary*, double> classes_by(const RunList& runs, double RunSize::*measure);

}  // namespace heddle
