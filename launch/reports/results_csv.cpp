#include "launch/reports/results_csv.hpp"

#include <fmt/ranges.h>

#include <numeric>
#include <unordered_map>

#include "io/text/csv.hpp"

namespace heddle {

namespace {

/// The heading of each column, with its cell.
using CsvRow = std::vector<std::pair<std::string, std::string>>;

std::string number_cell(std::optional<double> number) {
  return number && std::isfinite(*number) ? fmt::format("{}", *number) : "";
}

CsvRow cells_of_seeds(const SeedMeans& means, const SeedStatistic& bleu) {
  const SeedStatistic& nll = means.nll;
  return {{"seeds", std::to_string(nll.count)},
          {"valid_nll_mean", number_cell(nll.mean)},
          {"valid_nll_std", number_cell(nll.deviation)},
          {"bleu_mean", number_cell(bleu.mean)},
          {"bleu_std", number_cell(bleu.deviation)},
          {"accuracy_mean", number_cell(means.accuracy.mean)},
          {"accuracy_std", number_cell(means.accuracy.deviation)},
          {"macro_f1_mean", number_cell(means.macro_f1.mean)},
          {"macro_f1_std", number_cell(means.macro_f1.deviation)}};
}

CsvRow first_cells(const RunSummary& run, std::span<const std::string> varied) {
  CsvRow row{{"name", csv_cell(run.name)}};
  for (const std::string& key : varied) {
    row.emplace_back(key, run.settings.contains(key) ? csv_cell(run.settings.at(key)) : "");
  }
  const auto count = [&](auto part) {
    return run.parameters ? std::to_string(std::invoke(part, *run.parameters)) : "";
  };
  const TrainingCost& spent = run.history.total;
  const std::optional<double> best = run.best_nll();
  row.insert(row.end(), {{"parameters", count(&ParameterCounts::all)},
                         {"encoder_parameters", count(&ParameterCounts::encoder)},
                         {"decoder_parameters", count(&ParameterCounts::decoder)},
                         {"embedding_parameters", count(&ParameterCounts::embedding)},
                         {"steps", number_cell(spent.steps)},
                         {"tokens", number_cell(spent.tokens)},
                         {"flops", fmt::format("{:.6e}", spent.flops)},
                         {"seconds", fmt::format("{:.3f}", spent.seconds)},
                         {"passes", number_cell(run.history.epochs)},
                         {"valid_nll", number_cell(best)},
                         {"last_valid_nll", number_cell(run.last_nll())},
                         {"perplexity", number_cell(std::exp(best.value_or(NAN)))},
                         {"bleu", number_cell(run.scores().bleu)}});
  return row;
}

CsvRow last_cells(const RunSummary& run) {
  return {{"status", run.state()},
          {"cause", csv_cell(run.status ? run.status->cause : "")},
          {"objective", run.history.validations.empty() ? "" : run.validation_objective()},
          {"bleu_tokenize", csv_cell(run.scores().tokenizer)},
          {"accuracy", number_cell(run.scores().accuracy)},
          {"macro_f1", number_cell(run.scores().macro_f1)}};
}

std::string joined_cells(const CsvRow& row, std::string CsvRow::value_type::*part) {
  std::vector<std::string_view> cells;
  for (const auto& cell : row) cells.emplace_back(cell.*part);
  return fmt::format("{}", fmt::join(cells, ","));
}

std::string headings_of(const CsvRow& row) { return joined_cells(row, &CsvRow::value_type::first); }
std::string text_of(const CsvRow& row) { return joined_cells(row, &CsvRow::value_type::second); }

/// For each line the means of its recipe, with a comma after them; none if no recipe has two lines. A line
/// with no BLEU of its own gets that of its seeds, if they agree on the tokeniser.
std::vector<std::string> means_of(std::span<const ResultLine> lines) {
  std::unordered_map<std::string_view, std::vector<const Scores*>> recipes;
  for (const ResultLine& line : lines) recipes[line.scores.recipe].push_back(&line.scores);
  if (recipes.size() == lines.size()) return {};
  std::unordered_map<std::string_view, std::map<std::string, std::string>> by_tokenizer;
  for (const auto& [recipe, seeds] : recipes) {
    const SeedMeans means(seeds);
    auto& cells = by_tokenizer[recipe];
    for (const auto& [tokenizer, bleu] : means.bleu) cells[tokenizer] = text_of(cells_of_seeds(means, bleu));
    const std::string without_bleu = text_of(cells_of_seeds(means, {}));
    cells.emplace("", cells.size() == 1 ? cells.begin()->second : without_bleu);
    for (const Scores* scores : seeds) cells.try_emplace(scores->tokenizer, without_bleu);
  }
  std::vector<std::string> all;
  for (const ResultLine& line : lines)
    all.push_back(by_tokenizer[line.scores.recipe][line.scores.tokenizer] + ',');
  return all;
}

/// Excel reads UTF-8 only after a byte-order mark. Other readers may take the mark for a part of the first
/// heading, so it gets a column that nobody needs.
std::string joined_for_excel(std::span<const std::string> rows) {
  const auto is_ascii = [](const std::string& row) {
    return std::accumulate(row.begin(), row.end(), 0, std::bit_or<unsigned char>()) < 0x80;
  };
  const bool marked = !std::ranges::all_of(rows, is_ascii);
  std::string text;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (marked) text += i == 0 ? "\uFEFFrow," : std::to_string(i) + ',';
    text.append(rows[i]) += '\n';
  }
  return text;
}

}  // namespace

ResultLine result_line(const RunSummary& run, std::span<const std::string> varied) {
  return {text_of(first_cells(run, varied)), text_of(last_cells(run)), run.scores()};
}

std::string results_csv(std::span<const std::string> varied, std::span<const ResultLine> lines) {
  const std::vector<std::string> means = means_of(lines);
  const RunSummary blank{"", RunFolder("")};
  std::vector<std::string> rows{
      headings_of(first_cells(blank, varied)) + ',' +
      (means.empty() ? ""
                     : headings_of(cells_of_seeds(SeedMeans(std::span<const Scores* const>()), {})) + ',') +
      headings_of(last_cells(blank))};
  for (size_t i = 0; i < lines.size(); ++i)
    rows.push_back(lines[i].first_cells + ',' + (means.empty() ? "" : means[i]) + lines[i].last_cells);
  return joined_for_excel(rows);
}

}  // namespace heddle
