#include "trainer/planning/budget.hpp"

#include "io/data/batch_sampler.hpp"
#include "trainer/step/flops.hpp"

namespace heddle {

double steps_within(Budget budget, const RunSettings& settings, const Workload& workload,
                    const std::vector<DataSource>& sources) {
  constexpr int64_t counted_tokens = 1'000'000;
  const ModelFlops flops(settings.model);
  const double allowed = budget.tokens + budget.flops;
  const auto cost_of = [&](double source, double target) {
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
    for (int64_t tokens = 0; spent < allowed && tokens < counted_tokens; ++steps) {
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
