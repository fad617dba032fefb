#include "launch/reports/trial.hpp"

#include <fmt/ranges.h>

#include <deque>
#include <numeric>

#include "trainer/run/objective.hpp"

namespace heddle {

namespace {

Spread spread_of(std::span<const double> values) {
  Spread spread{static_cast<int>(values.size())};
  if (values.empty()) return spread;
  const double mean = spread.mean.emplace(std::reduce(values.begin(), values.end()) / spread.count);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  if (spread.count > 1) spread.deviation = std::sqrt(squares / (spread.count - 1));
  return spread;
}

}  // namespace

std::optional<double> Trial::best_nll() const {
  const History::Validation* best = history.best();
  return best != nullptr ? std::optional(best->nll) : std::nullopt;
}

std::optional<double> Trial::last_nll() const {
  return history.validations.empty() ? std::nullopt : std::optional(history.validations.back().nll);
}

const History::Validation* Trial::final_validation() const {
  const History::Validation* found = nullptr;
  for (const History::Validation& one : history.validations) {
    if (model_step == 0 || one.by.steps <= static_cast<double>(model_step)) found = &one;
  }
  return found;
}

Scores Trial::scores() const {
  Scores scores{recipe, seed, is(Status::State::done), best_nll()};
  if (const History::Validation* last = final_validation(); last != nullptr && last->bleu) {
    scores.bleu = last->bleu;
    scores.tokenizer = last->tokenizer;
  }
  return scores;
}

std::string Trial::training_objective() const {
  return data.has_pairs || data.has_text ? objective_of(kind, data.has_pairs, data.has_text)
                                         : validation_objective();
}

std::string Trial::validation_objective() const {
  if (kind == ModelKind::encoder_decoder && data.fingerprint.empty()) return "";
  const bool on_text = data.validation.empty() ? data.has_text : data.sources.empty();
  return objective_of(kind, !on_text, on_text);
}

std::string rounded(std::optional<double> number, int digits) {
  return number && std::isfinite(*number) ? fmt::format("{:.{}f}", *number, digits) : "-";
}

std::string rounded(const Spread& spread, int digits) {
  return rounded(spread.mean, digits) + (spread.deviation ? " ± " + rounded(spread.deviation, digits) : "");
}

std::string Seeds::name() const {
  std::vector<std::string> names;
  for (const Trial* trial : trials) names.push_back(trial->name);
  std::string name = names.front();
  const size_t seed = name.rfind("_seed=");
  if (seed == std::string::npos) return fmt::format("{}", fmt::join(names, ", "));
  return name.erase(seed, name.find('_', seed + 1) - seed);
}

TrialList Seeds::done() const {
  TrialList found;
  std::set<uint64_t> seen;
  for (const Trial* trial : trials) {
    if (trial->is(Status::State::done) && seen.insert(trial->seed).second) found.push_back(trial);
  }
  return found;
}

SeedMeans Seeds::means() const {
  std::deque<Scores> scores;
  std::vector<const Scores*> seeds;
  for (const Trial* trial : trials) seeds.push_back(&scores.emplace_back(trial->scores()));
  return SeedMeans(seeds);
}

SeedMeans::SeedMeans(std::span<const Scores* const> seeds) {
  std::set<uint64_t> seen;
  std::vector<double> losses;
  std::map<std::string, std::vector<double>> bleus;
  for (const Scores* scores : seeds) {
    if (!scores->done || !seen.insert(scores->seed).second) continue;
    if (scores->nll) losses.push_back(*scores->nll);
    if (scores->bleu) bleus[scores->tokenizer].push_back(*scores->bleu);
  }
  nll = spread_of(losses);
  for (const auto& [tokenizer, values] : bleus) bleu[tokenizer] = spread_of(values);
}

Spread SeedMeans::bleu_by(const std::string& tokenizer) const {
  return bleu.contains(tokenizer) ? bleu.at(tokenizer) : Spread();
}

std::vector<Seeds> by_recipe(const TrialList& trials) {
  std::vector<Seeds> groups;
  std::map<std::string, size_t> places;
  for (const Trial* trial : trials) {
    const auto [place, is_new] = places.emplace(trial->recipe, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].trials.push_back(trial);
  }
  return groups;
}

TrialList list_of(std::span<const Trial> trials) {
  TrialList all;
  for (const Trial& trial : trials) all.push_back(&trial);
  return all;
}

std::vector<Comparable> by_objective(std::span<const Trial> trials, std::string (Trial::*objective)() const) {
  // A run that has not begun goes with the first of its kind that has.
  std::map<ModelKind, std::string> usual;
  for (const Trial& trial : trials) {
    if (usual[trial.kind].empty()) usual[trial.kind] = (trial.*objective)();
  }
  std::vector<Comparable> groups;
  for (const Trial& trial : trials) {
    std::string name = (trial.*objective)();
    if (name.empty()) name = usual[trial.kind];
    auto group = std::ranges::find(groups, name, &Comparable::objective);
    if (group == groups.end()) group = groups.insert(group, {name});
    group->trials.push_back(&trial);
  }
  if (groups.size() == 1) groups.front().objective.clear();
  return groups;
}

std::set<std::string> tokenizers_of(const TrialList& trials) {
  std::set<std::string> names;
  for (const Trial* trial : trials) names.insert(trial->scores().tokenizer);
  names.erase("");
  return names;
}

std::optional<double> bleu_by(const Trial& trial, const std::string& tokenizer) {
  const Scores scores = trial.scores();
  return scores.tokenizer == tokenizer ? scores.bleu : std::nullopt;
}

}  // namespace heddle
