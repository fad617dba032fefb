/// Summarises a run's metrics: totals, and curves of a few hundred points however long it is.
#pragma once

#include "io/runs/metrics.hpp"

namespace heddle {

/// What a run had spent by the end of a step.
struct TrainingCost {
  double steps = 0;
  double tokens = 0;  ///< of the targets
  double flops = 0;
  double seconds = 0;  ///< of its steps, without validations and saves
};

struct History {
  /// The mean over a range of steps. Later ranges are longer.
  struct Bucket {
    TrainingCost by;
    double nll;
  };

  struct Validation : ValidationScores {
    TrainingCost by;
  };

  History() = default;
  explicit History(std::span<const StepMetrics> steps);

  TrainingCost total;
  TimeSpent time;
  std::optional<double> epochs;
  int64_t peak_bytes = 0;
  std::vector<Bucket> training;
  std::vector<Validation> validations;      ///< on the first set
  std::optional<ValidationScores> initial;  ///< the same before step 1, which is none of those

  /// Whether the last tenth of the steps has a loss more than a nat above an earlier tenth's, or above the
  /// first step's. Training can diverge like this and stay finite.
  bool has_blown_up = false;
};

}  // namespace heddle
