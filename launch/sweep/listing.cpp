#include "launch/sweep/listing.hpp"

#include <fmt/ranges.h>

#include "launch/outputs/text_table.hpp"
#include "trainer/run/progress_line.hpp"

namespace heddle {

namespace {

std::string table_of_runs(const RunList& runs) {
  const std::set<std::string> tokenizers = tokenizers_of(runs);
  std::vector<Cells> rows{{"name", "parameters", "steps", "time", "valid_nll"}};
  for (const std::string& tokenizer : tokenizers) rows.front().push_back(bleu_heading(tokenizer));
  const bool classifies = has_classifiers(runs);
  if (classifies) rows.front().insert(rows.front().end(), {"accuracy", "macro-F1"});
  rows.front().emplace_back("status");
  for (const RunSummary* summary : runs) {
    const TrainingCost& spent = summary->history.total;
    Cells& row = rows.emplace_back(
        Cells{summary->name, summary->parameters ? std::to_string(summary->parameters->all()) : "-",
              rounded(spent.steps, 0), duration(spent.seconds), rounded(summary->best_nll(), 4)});
    for (const std::string& tokenizer : tokenizers) row.push_back(rounded(bleu_by(*summary, tokenizer), 2));
    const Scores scores = summary->scores();
    if (classifies) row.insert(row.end(), {rounded(scores.accuracy, 4), rounded(scores.macro_f1, 4)});
    row.push_back(summary->state());
  }
  return aligned(rows);
}

/// Empty if no recipe has two seeds.
std::string table_of_seeds(const RunList& runs) {
  const std::set<std::string> tokenizers = tokenizers_of(runs);
  std::vector<Cells> rows{{"mean and standard deviation", "valid_nll"}};
  for (const std::string& tokenizer : tokenizers) rows.front().push_back(bleu_heading(tokenizer));
  const bool classifies = has_classifiers(runs);
  if (classifies) rows.front().insert(rows.front().end(), {"accuracy", "macro-F1"});
  rows.front().emplace_back("seeds");
  for (const SeedGroup& seeds : by_recipe(runs)) {
    if (seeds.runs.size() < 2) continue;
    SeedMeans means = seeds.means();
    Cells& row = rows.emplace_back(Cells{seeds.name(), rounded(means.nll, 4)});
    for (const std::string& tokenizer : tokenizers) row.push_back(rounded(means.bleu[tokenizer], 2));
    if (classifies) row.insert(row.end(), {rounded(means.accuracy, 4), rounded(means.macro_f1, 4)});
    row.push_back(std::to_string(means.nll.count));
  }
  return rows.size() > 1 ? aligned(rows) : "";
}

}  // namespace

std::string forecast_table(const CheckedSweep& sweep, const std::map<std::string, double>& seconds_per_step) {
  using enum CheckedVariant::Standing;
  std::vector<Cells> rows{
      {"name", "parameters", "steps", "data x pipeline x tensor", "memory GB", "time", "state"}};
  double all_seconds = 0;
  for (const auto& [variant, standing, remark, plan, step, trunks, trunk_step] : sweep.variants) {
    Cells& row = rows.emplace_back(rows.front().size(), "-");
    row.front() = variant.name;
    row.back() = standing == refused   ? "refused"
                 : standing == damaged ? "damaged"
                 : standing == ended   ? remark
                 : step > 0            ? fmt::format("from step {}", step)
                 : trunk_step > 0      ? fmt::format("branches at step {}", trunk_step)
                                       : "new";
    if (!plan) continue;
    RunSettings run = plan->settings;
    run.model.vocabulary = sweep.vocabulary;
    row[1] = std::to_string(parameter_count(run.model));
    row[2] = std::to_string(run.train.steps);
    row[3] = fmt::format("{} x {} x {}", run.layout.data, run.layout.pipeline, run.layout.tensor);
    if (standing != pending) continue;
    const double seconds = seconds_per_step.at(variant.name) *
                           static_cast<double>(run.train.steps - (step > 0 ? step : trunk_step));
    all_seconds += seconds;
    row[4] = rounded(gigabytes(plan->memory.peak), 2);
    row[5] = duration(seconds);
  }
  return fmt::format(
      "{}\nMemory is the largest rank's. Times are forecasts, without validations and saves: {} in all.\n",
      aligned(rows), duration(all_seconds));
}

std::string results_table(const Experiment& experiment) {
  std::vector<std::string> tables;
  for (const auto& [objective, runs] : by_objective(experiment.runs)) {
    tables.push_back((objective.empty() ? "" : "objective: " + objective + '\n') + table_of_runs(runs));
    if (std::string means = table_of_seeds(runs); !means.empty()) tables.push_back(std::move(means));
  }
  return fmt::format("{}", fmt::join(tables, "\n"));
}

}  // namespace heddle
