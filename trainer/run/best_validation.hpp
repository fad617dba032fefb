/// The best validation of a run so far, and early stopping.
#pragma once

#include "io/runs/metrics.hpp"
#include "parallel/core/setting_values.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

inline OneOf<Metric> metric_names() {
  return {{{"loss", Metric::loss},
           {"bleu", Metric::bleu},
           {"chrf", Metric::chrf},
           {"accuracy", Metric::accuracy},
           {"macro-f1", Metric::macro_f1}}};
}

inline double score_by(Metric metric, const ValidationScores& scores) {
  switch (metric) {
    case Metric::bleu: return scores.bleu.value();
    case Metric::chrf: return scores.chrf.value();
    case Metric::accuracy: return scores.accuracy.value();
    case Metric::macro_f1: return scores.macro_f1.value();
    default: return scores.nll;
  }
}

struct BestValidation {
  std::string metric;  ///< by its name
  std::string basis;   ///< what else scores must share to be compared
  int64_t step = 0;    ///< 0 before the first validation
  double score = 0;
  int64_t misses = 0;  ///< regular validations since

  /// Takes in a step's scores on the first validation set, and says whether they are the best.
  bool consider(const StepMetrics& metrics, const RunSettings& settings) {
    // A skipped step is never saved, so it cannot be the best.
    if (metrics.validation.empty() || metrics.skipped) return false;
    const ValidationScores& scores = metrics.validation.front();
    const bool by_loss = settings.valid_metric == Metric::loss;
    const double found = score_by(settings.valid_metric, scores);
    if (step == 0 || (by_loss ? found < score : found > score)) {
      *this = {metric, basis, metrics.step, found};
      return true;
    }
    // A run that is made longer must not count a miss at the step where it used to end.
    if (due(metrics.step, settings.valid_every)) ++misses;
    return false;
  }

  bool has_exhausted(int64_t patience) const { return patience > 0 && misses >= patience; }
};

}  // namespace heddle
