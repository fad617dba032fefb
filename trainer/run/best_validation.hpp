/// The best validation of a run so far, and early stopping.
#pragma once

#include "io/runs/metrics.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

std::vector<std::pair<std::string, Metric>> metric_names();

struct BestValidation {
  std::string metric;  ///< by its name
  std::string basis;   ///< what else scores must share to be compared
  int64_t step = 0;    ///< 0 before the first validation
  double score = 0;
  int64_t misses = 0;  ///< regular validations since

  /// Takes in a step's scores on the first validation set, and says whether they are the best.
  bool consider(const StepMetrics& metrics, const RunSettings& settings);

  bool has_exhausted(int64_t patience) const { return patience > 0 && misses >= patience; }
};

/// Before the first validation on this basis.
BestValidation no_best_yet(const RunSettings& settings, const std::string& basis);

}  // namespace heddle
