#include "launch/experiments/experiment.hpp"

#include <fmt/ranges.h>

#include "io/models/stored_model.hpp"
#include "launch/experiments/variants.hpp"
#include "trainer/experiments/results.hpp"

namespace heddle {

namespace {

using State = Status::State;

/// A trial, and what its columns are chosen by.
struct Reading {
  Trial trial;
  Choices requested;
  Choices own;
};

/// One damaged file must not hide the other runs.
void or_warn(const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    warn("{}", error.what());
  }
}

std::string budget_of(const Settings& settings) {
  if (settings.budget.tokens > 0) return fmt::format("{:g} tokens", settings.budget.tokens);
  if (settings.budget.flops > 0) return fmt::format("{:g} FLOPs", settings.budget.flops);
  return fmt::format("{} steps of {} tokens", settings.run.train.steps, settings.run.train.batch_tokens);
}

/// Whether two runs that were told different values are different experiments.
bool tells_apart(const Setting& setting) {
  return setting.role != Setting::Role::harmless || setting.key == "model.layers" ||
         !budgets_in({{setting.key, "1"}}).empty();
}

void take_settings(Reading& reading, const Record& record) {
  Trial& trial = reading.trial;
  Settings settings = settings_of(record.values);
  // A setting that the run did not record had its default.
  trial.settings = over(record.values, record_of(settings).values);
  reading.requested = Record{trial.settings, record.chosen}.requested();
  trial.fraction = settings.data_fraction;
  trial.seed = settings.run.train.seed;
  trial.budget = budget_of(settings);
  if (!is_open(record.values, "parallel.data")) trial.layout = settings.run.layout;
  settings.run.model.vocabulary = trial.data.vocabulary;
  if (trial.data.vocabulary > 0) trial.parameters.emplace(settings.run.model);
}

std::string recipe_of(const Reading& reading) {
  if (reading.requested.empty()) return reading.trial.folder.path();
  Choices rest = reading.requested;
  std::erase_if(rest, [&](const auto& choice) {
    const bool counts = tells_apart(find_setting(choice.first)) || reading.own.contains(choice.first);
    return !counts || choice.first == "train.seed";
  });
  return fmt::format("{}", rest);
}

/// What only a stored model tells.
void look_into_model(Trial& trial) {
  const RunFolder& run = trial.folder;
  const std::vector<int64_t> steps = run.steps();
  const bool has_model = trial.is(State::done) && fs::exists(run.model_file());
  if (!has_model && (steps.empty() || trial.data.vocabulary > 0)) return;
  const StoredModel model(has_model ? run.model_file() : run.checkpoint(steps.back()));
  if (has_model) trial.model_step = model.step();
  trial.data.vocabulary = config_from_json_text(model.header().settings, model.path()).vocabulary;
}

/// `entry` is the sweep's word on it, if it is a variant.
Reading read_run(const RunFolder& run, const SweepList::Entry& entry, int64_t vocabulary) {
  Reading reading{{entry.name, run, present_status(run)}, {}, entry.own};
  Trial& trial = reading.trial;
  trial.data = read_overview(run).value_or(DataOverview{.vocabulary = vocabulary});
  or_warn([&] { trial.history = History(read_metrics(run.metrics_file())); });
  if (!trial.status && trial.history.total.steps > 0) {
    trial.status = {fs::exists(run.model_file()) ? State::done : State::stopped};
  }
  or_warn([&] { look_into_model(trial); });

  const Record planned = entry.settings.empty() ? Record() : from_ini(entry.settings, entry.name);
  if (!planned.values.empty()) take_settings(reading, planned);
  if (fs::is_regular_file(run.config_file()))
    or_warn([&] { take_settings(reading, read_record(run.config_file())); });
  trial.settings = over(trial.settings, entry.own);
  trial.recipe = recipe_of(reading);

  const bool is_to_go_on =
      !planned.values.empty() && trial.status && trial.status->cause.empty() &&
      settings_of(planned.values).run.train.steps > std::llround(trial.history.total.steps);
  if (trial.is(State::done) && is_to_go_on && !trial.history.training.empty()) {
    trial.status = {State::stopped, "the sweep asks for more steps"};
  }
  if (trial.is(State::done) && trial.history.has_blown_up) {
    trial.status = {State::diverged, "its training loss ended more than a nat above where it had been"};
  }
  const bool has_own_word = trial.is(State::running) || trial.is(State::diverged) ||
                            (trial.is(State::done) && trial.model_step > 0);
  if (!entry.failure.empty() && !has_own_word) trial.status = {State::failed, entry.failure};
  return reading;
}

std::vector<std::string> varied_keys(std::span<const Reading> readings) {
  std::vector<std::string> keys;
  const auto is_named = [&](const std::string& key) {
    return std::ranges::any_of(readings, [&](const Reading& one) { return one.own.contains(key); });
  };
  if (is_named(config_key)) keys.emplace_back(config_key);
  for (const Setting& setting : setting_table()) {
    std::set<std::string> values;
    for (const Reading& one : readings) {
      if (one.requested.contains(setting.key)) values.insert(one.requested.at(setting.key));
    }
    if (is_named(setting.key) || (values.size() > 1 && tells_apart(setting))) keys.push_back(setting.key);
  }
  return keys;
}

/// The shortest ends of the paths that tell them apart.
std::vector<std::string> short_names(std::span<const fs::path> paths) {
  std::vector<fs::path> rests(paths.size());
  std::ranges::transform(paths, rests.begin(), in_full);
  if (std::set(rests.begin(), rests.end()).size() < rests.size()) throw InputError("a PATH is given twice");
  std::vector<std::string> names(paths.size());
  do {
    for (size_t i = 0; i < paths.size(); ++i) {
      names[i] = rests[i].filename().string() + (names[i].empty() ? "" : '/' + names[i]);
      rests[i] = rests[i].parent_path();
    }
  } while (std::set(names.begin(), names.end()).size() < names.size());
  return names;
}

std::vector<std::string> states_in(const SweepFolder& sweep) {
  std::vector<std::string> states;
  for (const SweepList::Entry& entry : sweep.read().variants) {
    const std::optional<Status> status = read_status(sweep.run(entry.name));
    states.push_back(status ? name_of(status->state) : "");
  }
  return states;
}

}  // namespace

Experiment read_experiment(std::span<const fs::path> paths) {
  const std::vector<std::string> names = short_names(paths);
  std::vector<Reading> readings;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (const SweepFolder sweep(paths[i]); sweep.exists()) {
      const SweepList list = sweep.read();
      for (const SweepList::Entry& entry : list.variants) {
        readings.push_back(read_run(sweep.run(entry.name), entry, list.vocabulary));
        if (paths.size() > 1) readings.back().trial.name.insert(0, names[i] + '/');
      }
    } else if (const RunFolder run(paths[i]); run.exists() || fs::exists(run.metrics_file())) {
      readings.push_back(read_run(run, {names[i]}, 0));
    } else {
      throw InputError("{} {}", paths[i].string(),
                       fs::exists(paths[i]) ? "is not the folder of a run or a sweep" : "does not exist");
    }
  }
  Experiment experiment{
      paths.size() > 3 ? fmt::format("{} runs", readings.size()) : fmt::format("{}", fmt::join(names, ", ")),
      varied_keys(readings)};
  for (Reading& reading : readings) {
    // A variant that has yet to begin has its sweep's data.
    if (paths.size() > 1) reading.trial.recipe += reading.trial.data.fingerprint;
    experiment.trials.push_back(std::move(reading.trial));
  }
  return experiment;
}

/// Whoever writes last has seen every run's last state, or else writes again. That takes no lock.
Experiment write_results(const SweepFolder& sweep) {
  while (true) {
    const std::vector<std::string> states = states_in(sweep);
    Experiment experiment = read_experiment({&sweep.path(), 1});
    write_atomically(sweep.results_file(), results_csv(experiment));
    if (states_in(sweep) == states) return experiment;
  }
}

}  // namespace heddle
