#include "launch/reports/size_study.hpp"

#include <fmt/ranges.h>

#include <set>

namespace heddle {

namespace {

template <class Key>
size_t count_different(std::span<const Seeds> recipes, Key key) {
  std::set<std::invoke_result_t<Key, const Trial&>> keys;
  for (const Seeds& seeds : recipes) keys.insert(key(*seeds.trials.front()));
  return keys.size();
}

int64_t size_in(const Trial& trial) { return trial.parameters->in_layers(); }
std::string data_of(const Trial& trial) { return trial.data.fingerprint + trial.data.validation; }
double mean_loss(const Seeds& seeds) { return seeds.means().nll.mean.value(); }

/// From each size to the smallest that it counts as. A few more norms or biases make no new size.
std::map<int64_t, int64_t> size_classes(std::span<const Seeds> recipes) {
  std::map<int64_t, int64_t> classes;
  for (const Seeds& seeds : recipes) classes[size_in(*seeds.trials.front())] = 0;
  int64_t smallest = 0;
  for (auto& [size, its_class] : classes)
    its_class = smallest = size > smallest + smallest / 10 ? size : smallest;
  return classes;
}

SizeStudy study_of(std::string subject, std::span<const Seeds> recipes) {
  const auto class_of = [classes = size_classes(recipes)](const Seeds& seeds) {
    return classes.at(size_in(*seeds.trials.front()));
  };
  std::map<int64_t, const Seeds*> best;
  for (const Seeds& seeds : recipes) {
    const Seeds*& so_far = best[class_of(seeds)];
    if (so_far == nullptr || mean_loss(seeds) < mean_loss(*so_far)) so_far = &seeds;
  }
  SizeStudy study{std::move(subject)};
  for (const Seeds& seeds : recipes) {
    std::ranges::copy(seeds.trials,
                      std::back_inserter(best.at(class_of(seeds)) == &seeds ? study.fitted : study.beaten));
  }
  study.budgets_differ = count_different(recipes, [](const Trial& trial) { return trial.budget; }) > 1;
  std::vector<SizeAndLoss> points;
  for (const Trial* trial : study.fitted) points.push_back(point_of(*trial));
  study.fit = fit_scaling_law(points);

  const auto largest = point_of(*best.rbegin()->second->trials.front()).size;
  std::erase_if(points, [&](SizeAndLoss point) { return point.size == largest; });
  const auto without = fit_scaling_law(points);
  if (const auto* fit = std::get_if<ScalingFit>(&without)) {
    study.check = {largest, mean_loss(*best.rbegin()->second), fit->law.at(largest), fit->forecast(largest)};
  }
  return study;
}

}  // namespace

SizeAndLoss point_of(const Trial& trial) {
  return {static_cast<double>(size_in(trial)), trial.best_nll().value()};
}

std::vector<SizeStudy> size_studies(std::span<const Trial> trials) {
  std::set<int64_t> sizes;
  for (const Trial& trial : trials) {
    if (trial.parameters) sizes.insert(size_in(trial));
  }
  if (sizes.size() < 2) return {};

  std::vector<Seeds> recipes = by_recipe(list_of(trials));
  for (Seeds& seeds : recipes) {
    seeds.trials = seeds.done();
    std::erase_if(seeds.trials, [](const Trial* trial) { return !trial->parameters || !trial->best_nll(); });
  }
  std::erase_if(recipes, [](const Seeds& seeds) { return seeds.trials.empty(); });
  if (recipes.empty()) return {{.fit = "no run with a validation loss is done"}};

  const auto place = [](const Trial& trial) {
    return std::tuple(trial.validation_objective(), data_of(trial), trial.fraction, size_in(trial));
  };
  const bool by_budget =
      count_different(recipes, place) <
      count_different(
          recipes, [&](const Trial& trial) { return std::pair(place(trial), trial.budget); });
  const bool by_objective =
      count_different(recipes, [](const Trial& trial) { return trial.validation_objective(); }) > 1;
  const bool by_data = count_different(recipes, data_of) > 1;
  const bool by_fraction = count_different(recipes, [](const Trial& trial) { return trial.fraction; }) > 1;

  std::map<std::string, std::vector<Seeds>> families;
  for (const Seeds& seeds : recipes) {
    const Trial& trial = *seeds.trials.front();
    std::vector<std::string> subject;
    if (by_objective) subject.push_back(trial.validation_objective());
    if (by_data)
      subject.push_back(fmt::format("data {:.8}/{:.8}", trial.data.fingerprint, trial.data.validation));
    if (by_fraction) subject.push_back(fmt::format("data.fraction {}", trial.fraction));
    if (by_budget) subject.push_back(trial.budget);
    families[fmt::format("{}", fmt::join(subject, ", "))].push_back(seeds);
  }
  std::vector<SizeStudy> studies;
  for (const auto& [subject, family] : families) studies.push_back(study_of(subject, family));
  return studies;
}

}  // namespace heddle
