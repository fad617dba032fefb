#include "trainer/run/best_validation.hpp"

namespace heddle {

std::vector<std::pair<std::string, Metric>> metric_names() {
  return {{"loss", Metric::loss}, {"bleu", Metric::bleu}, {"chrf", Metric::chrf}};
}

bool BestValidation::consider(const StepMetrics& metrics, const RunSettings& settings) {
  // A skipped step is never saved, so it cannot be the best.
  if (metrics.validation.empty() || metrics.skipped) return false;
  const ValidationScores& scores = metrics.validation.front();
  const bool by_loss = settings.valid_metric == Metric::loss;
  const double found =
      by_loss ? scores.nll : (settings.valid_metric == Metric::bleu ? scores.bleu : scores.chrf).value();
  if (step == 0 || (by_loss ? found < score : found > score)) {
    *this = {metric, basis, metrics.step, found};
    return true;
  }
  // A run that is made longer must not count a miss at the step where it used to end.
  if (due(metrics.step, settings.valid_every)) ++misses;
  return false;
}

BestValidation no_best_yet(const RunSettings& settings, const std::string& basis) {
  return {metric_names().at(static_cast<size_t>(settings.valid_metric)).first, basis};
}

}  // namespace heddle
