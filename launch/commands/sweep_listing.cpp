#include "launch/commands/sweep_listing.hpp"

#include <fmt/ranges.h>

#include "launch/commands/aligned.hpp"
#include "trainer/training/progress_line.hpp"

namespace heddle {

std::string forecast_table(const CheckedSweep& sweep, const std::map<std::string, double>& seconds_per_step) {
  using enum CheckedVariant::Standing;
  std::vector<Cells> rows{
      {"name", "parameters", "steps", "data x pipeline x tensor", "memory GB", "time", "state"}};
  double all_seconds = 0;
  for (const auto& [variant, standing, remark, resolved, step] : sweep.variants) {
    Cells& row = rows.emplace_back(rows.front().size(), "-");
    row.front() = variant.name;
    row.back() = standing == refused   ? "refused"
                 : standing == damaged ? "damaged"
                 : standing == ended   ? remark
                 : step > 0            ? fmt::format("from step {}", step)
                                       : "new";
    if (resolved.record.values.empty()) continue;
    RunSettings run = resolved.settings.run;
    run.model.vocabulary = sweep.vocabulary;
    row[1] = std::to_string(parameter_count(run.model));
    row[2] = std::to_string(run.train.steps);
    row[3] = fmt::format("{} x {} x {}", run.layout.data, run.layout.pipeline, run.layout.tensor);
    if (standing != open) continue;
    const double seconds = seconds_per_step.at(variant.name) * static_cast<double>(run.train.steps - step);
    all_seconds += seconds;
    row[4] = rounded(gigabytes(resolved.memory.peak), 2);
    row[5] = duration(seconds);
  }
  return fmt::format(
      "{}\nMemory is the largest rank's. Times are forecasts, without validations and saves: {} in all.\n",
      aligned(rows), duration(all_seconds));
}

std::string results_table(const Experiment& experiment) {
  std::vector<Cells> rows{{"name", "parameters", "steps", "time", "valid_nll", "BLEU", "status"}};
  for (const Trial& trial : experiment.trials) {
    const Spending& spent = trial.history.total;
    rows.push_back({trial.name, trial.parameters ? std::to_string(trial.parameters->all()) : "-",
                    rounded(spent.steps, 0), duration(spent.seconds), rounded(trial.best_nll(), 4),
                    rounded(trial.bleu(), 2), trial.state()});
  }
  std::vector<Cells> means{{"mean and standard deviation", "valid_nll", "BLEU", "seeds"}};
  for (const Seeds& seeds : by_recipe(experiment.trials)) {
    if (seeds.trials.size() < 2) continue;
    const Spread nll = seeds.spread_of(&Trial::best_nll);
    means.push_back({seeds.name(), rounded(nll, 4), rounded(seeds.spread_of(&Trial::bleu), 2),
                     std::to_string(nll.count)});
  }
  return aligned(rows) + (means.size() > 1 ? '\n' + aligned(means) : "");
}

}  // namespace heddle
