#include "trainer/planning/budget.hpp"

#include "io/data/batch_sampler.hpp"
#include "trainer/step/flops.hpp"

namespace heddle {

namespace {

/// As Mixture::epochs counts them: those of all datasets together.
double examples_in_an_epoch(const Workload& workload, const std::vector<DataSource>& sources) {
  if (sources.empty()) return static_cast<double>(workload.epoch_tokens) / workload.target_tokens;
  int64_t examples = 0;
  for (const DataSource& source : sources) examples += source.totals.pairs;
  return static_cast<double>(examples);
}

/// Every job counts again as it starts, so this must take only seconds.
bool are_few_enough_to_count(double examples, const Workload& workload) {
  return examples <= 1e7 && examples * workload.target_tokens * (1 + workload.source_ratio) <= 5e8;
}

}  // namespace

double steps_within(Budget budget, const RunSettings& settings, const Workload& workload,
                    const std::vector<DataSource>& sources) {
  constexpr int64_t counted_tokens = 1'000'000;
  const ModelFlops flops(settings.model, settings.train);
  const double allowed =
      budget.tokens + budget.flops + budget.epochs * examples_in_an_epoch(workload, sources);
  const bool counts_all = budget.epochs > 0 && are_few_enough_to_count(allowed, workload);
  const auto cost_of = [&](double source, double target) {
    if (budget.epochs > 0) return 1.0;
    return budget.tokens > 0 ? target : flops.of_pair(source, target);
  };

  double steps = 0;
  double spent = 0;
  if (sources.empty()) {
    const double target = workload.target_tokens;
    steps = target / static_cast<double>(settings.train.batch_tokens);
    spent = cost_of(target * workload.source_ratio, target);
  } else {
    BatchSampler batches(sources, {}, settings.train.batch_tokens, settings.train.seed);
    for (int64_t tokens = 0; spent < allowed && (counts_all || tokens < counted_tokens); ++steps) {
      const GlobalBatch batch = batches.next();
      for (const Pair& pair : batch.pairs) {
        spent += cost_of(static_cast<double>(pair.source.size()), static_cast<double>(pair.target.size()));
      }
      tokens += batch.ids->target_tokens();
    }
  }
  return std::max(1.0, std::round(steps * allowed / spent));
}

}  // namespace heddle
