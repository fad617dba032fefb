#include "trainer/experiments/trial.hpp"

#include <fmt/ranges.h>

#include <numeric>

namespace heddle {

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

std::optional<double> Trial::bleu() const {
  const History::Validation* last = final_validation();
  return last != nullptr ? last->bleu : std::nullopt;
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

std::vector<const Trial*> Seeds::done() const {
  std::vector<const Trial*> found;
  for (const Trial* trial : trials) {
    if (trial->is(Status::State::done) && std::ranges::count(found, trial->seed, &Trial::seed) == 0)
      found.push_back(trial);
  }
  return found;
}

Spread Seeds::spread_of(std::optional<double> (Trial::*score)() const) const {
  std::vector<double> values;
  for (const Trial* trial : done()) {
    if (const std::optional<double> value = (trial->*score)()) values.push_back(*value);
  }
  Spread spread{static_cast<int>(values.size())};
  if (values.empty()) return spread;
  const double mean = spread.mean.emplace(std::reduce(values.begin(), values.end()) / spread.count);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  if (spread.count > 1) spread.deviation = std::sqrt(squares / (spread.count - 1));
  return spread;
}

std::vector<Seeds> by_recipe(std::span<const Trial> trials) {
  std::vector<Seeds> groups;
  std::map<std::string, size_t> places;
  for (const Trial& trial : trials) {
    const auto [place, is_new] = places.emplace(trial.recipe, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].trials.push_back(&trial);
  }
  return groups;
}

}  // namespace heddle
