#include "launch/experiments/experiment.hpp"

#include <fmt/ranges.h>

#include "io/models/stored_model.hpp"
#include "io/storage/checksum.hpp"
#include "launch/experiments/variants.hpp"
#include "launch/settings/config_file.hpp"

namespace heddle {

namespace {

using State = Status::State;

/// A run's summary, and the settings that decide which columns are shown.
struct Reading {
  RunSummary summary;
  Overrides requested;
  Overrides own;
};

/// One damaged file must not hide the other runs.
void or_warn(const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    warn("{}", error.what());
  }
}

std::string budget_of(const RunSettings& settings) {
  if (settings.budget.tokens > 0) return fmt::format("{:g} tokens", settings.budget.tokens);
  if (settings.budget.flops > 0) return fmt::format("{:g} FLOPs", settings.budget.flops);
  return fmt::format("{} steps of {} tokens", settings.train.steps, settings.train.batch_tokens);
}

void take_settings(Reading& reading, const ConfigFile& config) {
  RunSummary& summary = reading.summary;
  RunSettings settings = config.settings();
  summary.settings = config.completed();
  reading.requested = ConfigFile{summary.settings, config.chosen}.requested();
  std::erase_if(summary.settings, [&](const auto& entry) { return ignores(settings.model, entry.first); });
  summary.block = settings.model.block;
  summary.fraction = settings.data.fraction;
  summary.seed = settings.train.seed;
  summary.kind = settings.model.kind;
  summary.is_mup = settings.model.is_mup();
  summary.learning_rate = settings.train.lr.peak;
  summary.objective = settings.train.objective;
  summary.budget = budget_of(settings);
  if (!is_unset(config.values, "parallel.data")) summary.layout = settings.layout;
  settings.model.vocabulary = summary.data.vocabulary;
  settings.model.labels.resize(summary.data.classes);
  if (summary.data.classes > 0) settings.model.head = HeadKind::classifier;
  if (summary.data.vocabulary > 0) summary.parameters.emplace(settings.model);
}

std::string recipe_of(const Reading& reading) {
  if (reading.requested.empty()) return reading.summary.folder.path();
  Overrides rest = reading.requested;
  std::erase_if(rest, [&](const auto& entry) {
    const bool counts =
        find_setting(entry.first).role != SettingRole::harmless || reading.own.contains(entry.first);
    return !counts || entry.first == "train.seed";
  });
  const std::string text = fmt::format("{}", rest);
  Checksum checksum;
  checksum.add(std::as_bytes(std::span(text)));
  return checksum.hex();
}

/// What only a stored model tells.
void look_into_model(RunSummary& summary) {
  const RunFolder& run = summary.folder;
  const std::vector<int64_t> steps = run.steps();
  const bool has_model = summary.is(State::done) && fs::exists(run.model_file());
  if (!has_model && (steps.empty() || summary.data.vocabulary > 0)) return;
  const StoredModel model(has_model ? run.model_file() : run.checkpoint(steps.back()));
  if (has_model) summary.model_step = model.step();
  summary.data.vocabulary = config_from_json_text(model.header().settings, model.path()).vocabulary;
}

History history_of(const RunFolder& run) {
  const std::vector<StepMetrics> steps = read_metrics(run.metrics_file());
  const std::vector<int64_t> saved = run.steps();
  const int64_t taken = std::max(steps.empty() ? 0 : steps.back().step, saved.empty() ? 0 : saved.back());
  const int64_t logged = std::ssize(steps) - std::ranges::count(steps, 0, &StepMetrics::step);
  if (logged < taken && current_status(run).value_or(Status()).state != State::running) {
    warn("{} has {} of the run's {} steps, so its totals fall short", run.metrics_file().string(), logged,
         taken);
  }
  return History(steps);
}

/// The run's own status, unless the sweep's entry or the log corrects it.
std::optional<Status> status_of(const RunSummary& summary, const SweepList::Entry& entry,
                                const ConfigFile& planned) {
  const RunFolder& run = summary.folder;
  if (summary.is(State::running) || summary.is(State::diverged)) return summary.status;
  std::error_code absent;
  const bool status_is_newer = fs::last_write_time(run.status_file(), absent) > entry.failed_at;
  if (!entry.failure.empty() && !status_is_newer) return Status{State::failed, entry.failure};
  if (!summary.is(State::done)) return summary.status;
  if (has_blown_up(run, summary.history)) {
    return Status{State::diverged, "its training loss ended more than a nat above where it had been"};
  }
  const bool falls_short = !planned.values.empty() && summary.status->cause.empty() &&
                           planned.settings().train.steps > std::llround(summary.history.total.steps);
  return falls_short ? Status{State::stopped, "the sweep asks for more steps"} : summary.status;
}

/// The `entry` and the `vocabulary` size are what a sweep knows of a run that is its variant.
Reading read_run(const RunFolder& run, const SweepList::Entry& entry, int64_t vocabulary = 0) {
  Reading reading{{entry.name, run, current_status(run)}, {}, entry.own};
  RunSummary& summary = reading.summary;
  summary.data = read_overview(run).value_or(DataOverview{.vocabulary = vocabulary});
  or_warn([&] { summary.history = history_of(run); });
  if (!summary.status && summary.history.total.steps > 0) {
    summary.status = {fs::exists(run.model_file()) ? State::done : State::stopped};
  }
  or_warn([&] { look_into_model(summary); });

  const ConfigFile planned = entry.settings.empty() ? ConfigFile() : from_ini(entry.settings, entry.name);
  if (!planned.values.empty()) take_settings(reading, planned);
  if (fs::is_regular_file(run.config_file())) {
    or_warn([&] { take_settings(reading, read_config(run.config_file())); });
  }
  summary.settings = over(summary.settings, entry.own);
  summary.recipe = recipe_of(reading);
  summary.status = status_of(summary, entry, planned);
  return reading;
}

Reading read_entry(const SweepFolder& sweep, const SweepList& list, const SweepList::Entry& entry) {
  return read_run(sweep.run(entry.name), entry, list.vocabulary);
}

bool holds_results(const fs::path& path) {
  return SweepFolder(path).exists() || RunFolder(path).exists() || fs::exists(RunFolder(path).metrics_file());
}

/// Any other folder stands for the runs and sweeps in it. A glob over a sweep also gives the sweep's own
/// files.
std::vector<fs::path> runs_and_sweeps(std::span<const fs::path> given) {
  std::vector<fs::path> paths;
  for (const fs::path& path : given) {
    std::set<fs::path> found{path};
    if (fs::is_directory(path) && !holds_results(path)) found = {fs::directory_iterator(path), {}};
    std::erase_if(found, std::not_fn(holds_results));
    const bool is_of_a_glob =
        given.size() > 1 && fs::exists(path) && SweepFolder(full_path(path).parent_path()).exists();
    if (found.empty() && !is_of_a_glob) {
      throw InputError("{} {}", path.string(),
                       fs::exists(path) ? "is not a run, a sweep, or a folder of them" : "does not exist");
    }
    paths.insert(paths.end(), found.begin(), found.end());
  }
  if (paths.empty()) throw InputError("none of the paths is a run or a sweep");
  return paths;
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
    if (is_named(setting.key) || (values.size() > 1 && setting.role != SettingRole::harmless))
      keys.push_back(setting.key);
  }
  return keys;
}

/// The shortest ends of the paths that tell them apart.
std::vector<std::string> short_names(std::span<const fs::path> paths) {
  std::vector<fs::path> rests(paths.size());
  std::ranges::transform(paths, rests.begin(), full_path);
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

Experiment experiment_of(std::string title, std::vector<Reading> readings) {
  Experiment experiment{std::move(title), varied_keys(readings)};
  for (Reading& reading : readings) experiment.runs.push_back(std::move(reading.summary));
  return experiment;
}

}  // namespace

bool has_blown_up(const RunFolder& run, const History& history) {
  const bool is_branch =
      fs::is_regular_file(run.origin_file()) && read_file(run.origin_file(), 1 << 20).starts_with("--from");
  return history.has_blown_up && !is_branch;
}

Experiment read_experiment(std::span<const fs::path> given) {
  const std::vector<fs::path> paths = runs_and_sweeps(given);
  const std::vector<std::string> names = short_names(paths);
  std::vector<Reading> readings;
  for (size_t i = 0; i < paths.size(); ++i) {
    const SweepFolder sweep(paths[i]);
    if (!sweep.exists()) {
      readings.push_back(read_run(RunFolder(paths[i]), {names[i]}));
      continue;
    }
    const SweepList list = sweep.read();
    for (const SweepList::Entry& entry : list.variants) {
      readings.push_back(read_entry(sweep, list, entry));
      if (paths.size() > 1) readings.back().summary.name.insert(0, names[i] + '/');
    }
  }
  for (Reading& reading : readings) {
    // A variant that has yet to begin has its sweep's data.
    if (paths.size() > 1) reading.summary.recipe += reading.summary.data.fingerprint;
  }
  const std::string title =
      paths.size() > 3 ? fmt::format("{} runs", readings.size()) : fmt::format("{}", fmt::join(names, ", "));
  return experiment_of(title, std::move(readings));
}

Experiment read_sweep(const SweepFolder& sweep, const SweepList& list) {
  std::vector<Reading> readings;
  for (const SweepList::Entry& entry : list.variants) readings.push_back(read_entry(sweep, list, entry));
  return experiment_of(sweep.path().string(), std::move(readings));
}

RunSummary read_variant(const SweepFolder& sweep, const SweepList& list, size_t index) {
  return read_entry(sweep, list, list.variants.at(index)).summary;
}

}  // namespace heddle
