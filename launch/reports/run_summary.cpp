#include "launch/reports/run_summary.hpp"

#include <fmt/ranges.h>

#include <deque>
#include <numeric>

#include "trainer/step/objective.hpp"

namespace heddle {

namespace {

SeedStatistic statistic_of(std::span<const double> values) {
  SeedStatistic statistic{static_cast<int>(values.size())};
  if (values.empty()) return statistic;
  const double mean = statistic.mean.emplace(std::reduce(values.begin(), values.end()) / statistic.count);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  if (statistic.count > 1) statistic.deviation = std::sqrt(squares / (statistic.count - 1));
  return statistic;
}

}  // namespace

std::optional<double> RunSummary::best_nll() const {
  std::optional<double> best;
  for (const History::Validation& one : history.validations) {
    if (std::isfinite(one.nll) && (!best || one.nll < *best)) best = one.nll;
  }
  return best;
}

std::optional<double> RunSummary::last_nll() const {
  return history.validations.empty() ? std::nullopt : std::optional(history.validations.back().nll);
}

const History::Validation* RunSummary::final_validation() const {
  const History::Validation* found = nullptr;
  for (const History::Validation& one : history.validations) {
    if (model_step == 0 || one.by.steps <= static_cast<double>(model_step)) found = &one;
  }
  return found;
}

Scores RunSummary::scores() const {
  Scores scores{recipe, seed, is(Status::State::done), best_nll()};
  if (const History::Validation* last = final_validation(); last != nullptr) {
    scores.bleu = last->bleu;
    if (last->bleu) scores.tokenizer = last->tokenizer;
    scores.accuracy = last->accuracy;
    scores.macro_f1 = last->macro_f1;
  }
  return scores;
}

std::string RunSummary::training_objective() const {
  if (data.classes > 0) return classification_loss;
  return data.has_pairs || data.has_text ? name_of_loss(kind, objective, data.has_pairs, data.has_text)
                                         : validation_objective();
}

std::string RunSummary::validation_objective() const {
  if (data.classes > 0) return classification_loss;
  if (kind == ModelKind::encoder_decoder && data.fingerprint.empty()) return "";
  const bool on_text = data.validation.empty()
                           ? data.has_text || (kind == ModelKind::decoder && !data.has_pairs)
                           : data.sources.empty();
  return name_of_loss(kind, objective, !on_text, on_text);
}

std::string rounded(std::optional<double> number, int digits) {
  return number && std::isfinite(*number) ? fmt::format("{:.{}f}", *number, digits) : "-";
}

std::string rounded(const SeedStatistic& statistic, int digits) {
  return rounded(statistic.mean, digits) +
         (statistic.deviation ? " ± " + rounded(statistic.deviation, digits) : "");
}

std::string SeedGroup::name() const {
  std::vector<std::string> names;
  for (const RunSummary* run : runs) names.push_back(run->name);
  std::string name = names.front();
  const size_t seed = name.rfind("_seed=");
  if (seed == std::string::npos) return fmt::format("{}", fmt::join(names, ", "));
  return name.erase(seed, name.find('_', seed + 1) - seed);
}

SeedMeans SeedGroup::means() const {
  std::deque<Scores> scores;
  std::vector<const Scores*> seeds;
  for (const RunSummary* run : runs) seeds.push_back(&scores.emplace_back(run->scores()));
  return SeedMeans(seeds);
}

SeedMeans::SeedMeans(std::span<const Scores* const> seeds) {
  std::set<uint64_t> seen;
  std::vector<double> losses;
  std::vector<double> accuracies;
  std::vector<double> macro_f1s;
  std::map<std::string, std::vector<double>> bleus;
  for (const Scores* scores : seeds) {
    if (!scores->done || !seen.insert(scores->seed).second) continue;
    if (scores->nll) losses.push_back(*scores->nll);
    if (scores->accuracy) accuracies.push_back(*scores->accuracy);
    if (scores->macro_f1) macro_f1s.push_back(*scores->macro_f1);
    if (scores->bleu) bleus[scores->tokenizer].push_back(*scores->bleu);
  }
  nll = statistic_of(losses);
  accuracy = statistic_of(accuracies);
  macro_f1 = statistic_of(macro_f1s);
  for (const auto& [tokenizer, values] : bleus) bleu[tokenizer] = statistic_of(values);
}

std::vector<SeedGroup> by_recipe(const RunList& runs) {
  std::vector<SeedGroup> groups;
  std::map<std::string, size_t> places;
  for (const RunSummary* run : runs) {
    const auto [place, is_new] = places.emplace(run->recipe, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].runs.push_back(run);
  }
  return groups;
}

RunList list_of(std::span<const RunSummary> runs) {
  RunList all;
  for (const RunSummary& run : runs) all.push_back(&run);
  return all;
}

std::vector<ObjectiveGroup> by_objective(std::span<const RunSummary> runs,
                                         std::string (RunSummary::*objective)() const) {
  // A run that has not begun goes with the first of its kind that has.
  std::map<ModelKind, std::string> usual;
  for (const RunSummary& run : runs) {
    if (usual[run.kind].empty()) usual[run.kind] = (run.*objective)();
  }
  std::vector<ObjectiveGroup> groups;
  for (const RunSummary& run : runs) {
    std::string name = (run.*objective)();
    if (name.empty()) name = usual[run.kind];
    auto group = std::ranges::find(groups, name, &ObjectiveGroup::objective);
    if (group == groups.end()) group = groups.insert(group, {name});
    group->runs.push_back(&run);
  }
  if (groups.size() == 1) groups.front().objective.clear();
  return groups;
}

bool has_classifiers(const RunList& runs) {
  return std::ranges::any_of(runs, [](const RunSummary* run) { return run->data.classes > 0; });
}

std::set<std::string> tokenizers_of(const RunList& runs) {
  std::set<std::string> names;
  for (const RunSummary* run : runs) names.insert(run->scores().tokenizer);
  names.erase("");
  return names;
}

std::optional<double> bleu_by(const RunSummary& run, const std::string& tokenizer) {
  const Scores scores = run.scores();
  return scores.tokenizer == tokenizer ? scores.bleu : std::nullopt;
}

}  // namespace heddle
