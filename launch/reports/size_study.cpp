#include "launch/reports/size_study.hpp"

#include <fmt/ranges.h>

namespace heddle {

namespace {

template <class Key>
size_t count_different(std::span<const SeedGroup> recipes, Key key) {
  std::set<std::decay_t<std::invoke_result_t<Key, const RunSummary&>>> keys;
  for (const SeedGroup& seeds : recipes) keys.insert(std::invoke(key, *seeds.runs.front()));
  return keys.size();
}

int64_t size_in(const RunSummary& run) { return run.parameters->in_layers(); }
std::string data_of(const RunSummary& run) { return run.data.fingerprint + run.data.validation; }
double mean_loss(const SeedGroup& seeds) { return seeds.means().nll.mean.value(); }

/// From each size to the smallest that it counts as. A few more norms or biases make no new size.
std::map<int64_t, int64_t> size_classes(std::span<const SeedGroup> recipes) {
  std::map<int64_t, int64_t> classes;
  for (const SeedGroup& seeds : recipes) classes[size_in(*seeds.runs.front())] = 0;
  int64_t smallest = 0;
  for (auto& [size, its_class] : classes)
    its_class = smallest = size > smallest + smallest / 10 ? size : smallest;
  return classes;
}

SizeStudy study_of(std::string subject, std::span<const SeedGroup> recipes) {
  const auto class_of = [classes = size_classes(recipes)](const SeedGroup& seeds) {
    return classes.at(size_in(*seeds.runs.front()));
  };
  std::map<int64_t, const SeedGroup*> best;
  for (const SeedGroup& seeds : recipes) {
    const SeedGroup*& so_far = best[class_of(seeds)];
    if (so_far == nullptr || mean_loss(seeds) < mean_loss(*so_far)) so_far = &seeds;
  }
  SizeStudy study{std::move(subject)};
  for (const SeedGroup& seeds : recipes) {
    std::ranges::copy(seeds.runs,
                      std::back_inserter(best.at(class_of(seeds)) == &seeds ? study.fitted : study.beaten));
  }
  study.budgets_differ = count_different(recipes, &RunSummary::budget) > 1;
  std::vector<SizeAndLoss> points;
  for (const RunSummary* run : study.fitted) points.push_back(point_of(*run));
  study.fit = fit_scaling_law(points);

  const auto largest = point_of(*best.rbegin()->second->runs.front()).size;
  std::erase_if(points, [&](SizeAndLoss point) { return point.size == largest; });
  const auto without = fit_scaling_law(points);
  if (const auto* fit = std::get_if<ScalingFit>(&without)) {
    study.check = {largest, mean_loss(*best.rbegin()->second), fit->law.at(largest), fit->forecast(largest)};
  }
  return study;
}

}  // namespace

SizeAndLoss point_of(const RunSummary& run) {
  return {static_cast<double>(size_in(run)), run.best_nll().value()};
}

std::vector<SizeStudy> size_studies(std::span<const RunSummary> runs) {
  std::set<int64_t> sizes;
  for (const RunSummary& run : runs) {
    if (run.parameters) sizes.insert(size_in(run));
  }
  if (sizes.size() < 2) return {};

  std::vector<SeedGroup> recipes = by_recipe(list_of(runs));
  for (SeedGroup& seeds : recipes) {
    std::set<uint64_t> seen;
    std::erase_if(seeds.runs, [&](const RunSummary* run) {
      return !run->is(Status::State::done) || !seen.insert(run->seed).second || !run->parameters ||
             !run->best_nll();
    });
  }
  std::erase_if(recipes, [](const SeedGroup& seeds) { return seeds.runs.empty(); });
  if (recipes.empty()) return {{.fit = "no run with a validation loss is done"}};

  const auto place = [](const RunSummary& run) {
    return std::tuple(run.validation_objective(), data_of(run), run.fraction, size_in(run));
  };
  const auto place_and_budget = [&](const RunSummary& run) { return std::pair(place(run), run.budget); };
  const bool by_budget = count_different(recipes, place) < count_different(recipes, place_and_budget);
  const bool by_objective = count_different(recipes, &RunSummary::validation_objective) > 1;
  const bool by_data = count_different(recipes, data_of) > 1;
  const bool by_fraction = count_different(recipes, &RunSummary::fraction) > 1;

  std::map<std::string, std::vector<SeedGroup>> families;
  for (const SeedGroup& seeds : recipes) {
    const RunSummary& run = *seeds.runs.front();
    std::vector<std::string> subject;
    if (by_objective) subject.push_back(run.validation_objective());
    if (by_data)
      subject.push_back(fmt::format("data {:.8}/{:.8}", run.data.fingerprint, run.data.validation));
    if (by_fraction) subject.push_back(fmt::format("data.fraction {}", run.fraction));
    if (by_budget) subject.push_back(run.budget);
    families[fmt::format("{}", fmt::join(subject, ", "))].push_back(seeds);
  }
  std::vector<SizeStudy> studies;
  for (const auto& [subject, family] : families) studies.push_back(study_of(subject, family));
  return studies;
}

}  // namespace heddle
