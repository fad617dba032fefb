#include "launch/reports/size_study.hpp"

#include <fmt/ranges.h>

#include <charconv>

#include "launch/reports/html.hpp"

namespace heddle {

namespace {

/// Up to this, data counts as seen once: a budget may end a few steps into the second epoch.
constexpr double one_epoch = 1.02;

template <class Key>
size_t count_different(const RunList& runs, Key key) {
  std::set<std::decay_t<std::invoke_result_t<Key, const RunSummary&>>> keys;
  for (const RunSummary* run : runs) keys.insert(std::invoke(key, *run));
  return keys.size();
}

std::string data_of(const RunSummary& run) { return run.data.fingerprint + run.data.validation; }

double mean_loss(const SeedGroup& seeds) {
  double sum = 0;
  for (const RunSummary* run : seeds.runs) sum += point_of(*run).loss;
  return sum / static_cast<double>(seeds.runs.size());
}

std::optional<double> number_of(const RunSummary& run, const std::string& key) {
  const auto found = run.settings.find(key);
  if (found == run.settings.end()) return std::nullopt;
  const std::string& text = found->second;
  double number = 0;
  const bool is_number =
      std::from_chars(text.data(), text.data() + text.size(), number).ptr == text.data() + text.size();
  return is_number && !text.empty() ? std::optional(number) : std::nullopt;
}

/// Whether the best run has the least or the greatest of several values of the setting. No grid goes below 0.
/// The `diverged` runs of its size have been tried too.
bool lies_at_an_edge(const RunSummary& best, const RunList& rivals, const std::string& key) {
  std::set<double> tried;
  for (const RunSummary* run : rivals) {
    if (const std::optional<double> value = number_of(*run, key)) tried.insert(*value);
  }
  const std::optional<double> own = number_of(best, key);
  return own && *own != 0 && tried.size() > 1 && (*own == *tried.begin() || *own == *tried.rbegin());
}

struct Candidates {
  const SeedGroup* best = nullptr;
  RunList rivals;
};

void caution_on_edges(SizeStudy& study, std::span<const Candidates> cells,
                      std::span<const std::string> varied) {
  for (const std::string& key : varied) {
    if (key == "train.seed" || key.starts_with("parallel.") || key.starts_with("machine.")) continue;
    RunList at_an_edge;
    for (const auto& [best, rivals] : cells) {
      if (lies_at_an_edge(*best->runs.front(), rivals, key)) at_an_edge.push_back(best->runs.front());
    }
    if (at_an_edge.empty()) continue;
    study.cautions.push_back(fmt::format(
        "The best {} lies at the edge of its grid at {} of {} sizes and budgets, as {} does in {}. A value "
        "beyond it may be better.",
        key, at_an_edge.size(), cells.size(), at_an_edge.back()->settings.at(key), at_an_edge.back()->name));
  }
}

std::vector<Candidates> cells_of(std::span<const SeedGroup> recipes, const RunList& runs,
                                 const Experiment& experiment) {
  const auto sizes = classes_by(runs, &RunSize::parameters);
  const auto budgets = classes_by(runs, &RunSize::tokens);
  std::map<std::pair<double, double>, Candidates> by_place;
  for (const SeedGroup& seeds : recipes) {
    Candidates& cell = by_place[{sizes.at(seeds.runs.front()), budgets.at(seeds.runs.front())}];
    if (cell.best == nullptr || mean_loss(seeds) < mean_loss(*cell.best)) cell.best = &seeds;
    cell.rivals.push_back(seeds.runs.front());
  }
  std::vector<Candidates> cells;
  for (auto& [place, cell] : by_place) {
    const RunSummary& best = *cell.best->runs.front();
    for (const RunSummary& run : experiment.runs) {
      if (run.is(Status::State::diverged) && run.parameters && run.budget == best.budget &&
          run.parameters->with_output() == best.parameters->with_output())
        cell.rivals.push_back(&run);
    }
    cells.push_back(cell);
  }
  return cells;
}

SizeStudy study_of(std::string subject, const RunList& runs, const Experiment& experiment) {
  const std::vector<SeedGroup> recipes = by_recipe(runs);
  const std::vector<Candidates> cells = cells_of(recipes, runs, experiment);
  SizeStudy study{std::move(subject)};
  for (const SeedGroup& seeds : recipes)
    std::ranges::copy(seeds.runs, std::back_inserter(std::ranges::count(cells, &seeds, &Candidates::best) > 0
                                                         ? study.fitted
                                                         : study.beaten));
  std::vector<Observation> points;
  for (const RunSummary* run : study.fitted) points.push_back(point_of(*run));
  study.fit = fit_law(points);

  const auto repeats = [](const RunSummary* run) { return run->history.epochs > one_epoch; };
  if (const auto count = std::ranges::count_if(study.fitted, repeats); count > 0)
    study.cautions.push_back(
        fmt::format("{} of the {} runs repeat their data, which is worth less than the law takes it to be.",
                    count, study.fitted.size()));
  caution_on_edges(study, cells, experiment.varied);
  const auto* fit = std::get_if<LawFit>(&study.fit);
  const auto is_vague = [&](double ScalingLaw::*exponent) {
    const Interval interval = fit->interval_of(exponent);
    return !(interval.high - interval.low < 1);
  };
  if (fit != nullptr && (is_vague(&ScalingLaw::alpha) || is_vague(&ScalingLaw::beta)))
    study.cautions.emplace_back(
        "The runs hardly determine the exponents, so trust no forecast. Add sizes or budgets.");
  if (fit != nullptr && !fit->law.has_tokens() && count_different(study.fitted, &RunSummary::budget) > 1)
    study.cautions.emplace_back("The sizes had different budgets, so the points show more than size alone.");
  return study;
}

/// Those that are done and have a loss, with one for each recipe and seed.
RunList usable_runs(std::span<const RunSummary> runs) {
  std::set<std::pair<std::string, uint64_t>> seen;
  RunList usable;
  for (const RunSummary& run : runs) {
    const bool has_point =
        run.parameters && run.last_nll() > 0 && run.history.total.tokens > 0 && run.history.total.flops > 0;
    if (run.is(Status::State::done) && has_point && seen.emplace(run.recipe, run.seed).second)
      usable.push_back(&run);
  }
  return usable;
}

}  // namespace

Observation point_of(const RunSummary& run) {
  const TrainingCost& spent = run.history.total;
  return {{static_cast<double>(run.parameters.value().with_output()), spent.tokens},
          spent.flops,
          run.last_nll().value_or(NAN)};
}

std::map<const RunSummary*, double> classes_by(const RunList& runs, double RunSize::*measure) {
  std::vector<double> values;
  for (const RunSummary* run : runs) values.push_back(point_of(*run).*measure);
  values = classes_of(values);
  std::map<const RunSummary*, double> classes;
  for (size_t i = 0; i < runs.size(); ++i) classes[runs[i]] = values[i];
  return classes;
}

const RunSummary* SizeStudy::largest() const {
  return fitted.empty()
             ? nullptr
             : std::ranges::max(fitted, {}, [](const RunSummary* run) { return run->history.total.flops; });
}

std::vector<std::string> SizeStudy::cautions_on(RunSize run) const {
  const auto& law = std::get<LawFit>(fit);
  std::vector<std::string> all;
  const auto beyond = [&](const char* what, double times, double limit) {
    if (times > limit)
      all.push_back(
          fmt::format("The forecast is far beyond the runs, at {} times the most {} of any. Its interval "
                      "holds only if the law does.",
                      with_prefix(times), what));
  };
  beyond("FLOPs", law.flops_factor * run.parameters * run.tokens / law.most_flops(), 20);
  if (all.empty())
    beyond("parameters", run.parameters / std::ranges::max(law.points, {}, &RunSize::parameters).parameters,
           10);
  if (all.empty())
    beyond("tokens", run.tokens / std::ranges::max(law.points, {}, &RunSize::tokens).tokens, 10);
  if (const RunSummary* known = largest(); known != nullptr && known->history.epochs) {
    const double epochs = run.tokens / known->history.total.tokens * *known->history.epochs;
    if (epochs > one_epoch)
      all.push_back(fmt::format(
          "That run would repeat its data, for {:.3g} epochs, and so do worse than forecast.", epochs));
  }
  return all;
}

std::vector<SizeStudy> size_studies(const Experiment& experiment) {
  std::map<BlockKind, std::set<int64_t>> sizes;
  for (const RunSummary& run : experiment.runs) {
    if (run.parameters) sizes[run.block].insert(run.parameters->with_output());
  }
  if (std::ranges::all_of(sizes, [](const auto& one) { return one.second.size() < 2; })) return {};
  const RunList runs = usable_runs(experiment.runs);
  if (runs.empty()) return {{.fit = "no run with a validation loss is done"}};

  const bool by_objective = count_different(runs, &RunSummary::validation_objective) > 1;
  const bool by_data = count_different(runs, data_of) > 1;
  const bool by_fraction = count_different(runs, &RunSummary::fraction) > 1;
  const bool by_parametrization = count_different(runs, &RunSummary::is_mup) > 1;
  const bool by_block = count_different(runs, &RunSummary::block) > 1;
  std::map<std::string, RunList> families;
  for (const RunSummary* run : runs) {
    std::vector<std::string> subject;
    if (by_objective) subject.push_back(run->validation_objective());
    if (by_data)
      subject.push_back(fmt::format("data {:.8}/{:.8}", run->data.fingerprint, run->data.validation));
    if (by_fraction) subject.push_back(fmt::format("data.fraction {}", run->fraction));
    if (by_block) subject.push_back(name_of(run->block));
    if (by_parametrization) subject.emplace_back(run->is_mup ? "mup" : "standard");
    families[fmt::format("{}", fmt::join(subject, ", "))].push_back(run);
  }
  std::vector<SizeStudy> studies;
  for (const auto& [subject, family] : families) studies.push_back(study_of(subject, family, experiment));
  return studies;
}

}  // namespace heddle
