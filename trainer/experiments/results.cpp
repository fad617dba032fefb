#include "trainer/experiments/results.hpp"

#include <fmt/ranges.h>

#include "io/text/csv.hpp"

namespace heddle {

namespace {

/// The heading of each column, with its cell.
using CsvRow = std::vector<std::pair<std::string, std::string>>;

std::string number_cell(std::optional<double> number) {
  return number && std::isfinite(*number) ? fmt::format("{}", *number) : "";
}

void add_seeds(CsvRow& row, const Seeds& seeds) {
  const Spread nll = seeds.spread_of(&Trial::best_nll);
  const Spread bleu = seeds.spread_of(&Trial::bleu);
  row.insert(row.end(), {{"seeds", std::to_string(nll.count)},
                         {"valid_nll_mean", number_cell(nll.mean)},
                         {"valid_nll_std", number_cell(nll.deviation)},
                         {"bleu_mean", number_cell(bleu.mean)},
                         {"bleu_std", number_cell(bleu.deviation)}});
}

CsvRow csv_row(const Trial& trial, std::span<const std::string> varied, const Seeds* seeds) {
  CsvRow row{{"name", text_cell(trial.name)}};
  for (const std::string& key : varied) {
    row.emplace_back(key, trial.settings.contains(key) ? text_cell(trial.settings.at(key)) : "");
  }
  const auto count = [&](auto part) {
    return trial.parameters ? std::to_string(std::invoke(part, *trial.parameters)) : "";
  };
  const Spending& spent = trial.history.total;
  const std::optional<double> best = trial.best_nll();
  row.insert(row.end(), {{"parameters", count(&ParameterCounts::all)},
                         {"encoder_parameters", count(&ParameterCounts::encoder)},
                         {"decoder_parameters", count(&ParameterCounts::decoder)},
                         {"embedding_parameters", count(&ParameterCounts::embedding)},
                         {"steps", number_cell(spent.steps)},
                         {"tokens", number_cell(spent.tokens)},
                         {"flops", fmt::format("{:.6e}", spent.flops)},
                         {"seconds", fmt::format("{:.3f}", spent.seconds)},
                         {"passes", number_cell(trial.history.passes)},
                         {"valid_nll", number_cell(best)},
                         {"last_valid_nll", number_cell(trial.last_nll())},
                         {"perplexity", number_cell(std::exp(best.value_or(NAN)))},
                         {"bleu", number_cell(trial.bleu())}});
  if (seeds != nullptr) add_seeds(row, *seeds);
  row.insert(row.end(),
             {{"status", trial.state()}, {"cause", text_cell(trial.status ? trial.status->cause : "")}});
  return row;
}

}  // namespace

std::string results_csv(const Experiment& experiment) {
  const std::vector<Seeds> groups = by_recipe(experiment.trials);
  std::map<std::string, const Seeds*> seeds_of;
  if (groups.size() < experiment.trials.size()) {
    for (const Seeds& seeds : groups) seeds_of[seeds.trials.front()->recipe] = &seeds;
  }
  std::string text;
  for (const Trial& trial : experiment.trials) {
    std::vector<std::string> headings;
    std::vector<std::string> cells;
    for (const auto& [heading, cell] : csv_row(trial, experiment.varied, seeds_of[trial.recipe])) {
      headings.push_back(heading);
      cells.push_back(cell);
    }
    if (text.empty()) text = fmt::format("{}\n", fmt::join(headings, ","));
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

}  // namespace heddle
