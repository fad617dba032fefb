#include "launch/commands/commands.hpp"
#include "launch/settings/resolve.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/groups/cores.hpp"
#include "trainer/training/run.hpp"
#include "trainer/training/stop_signal.hpp"

namespace heddle {

namespace {

struct Request {
  fs::path data;
  fs::path out;
  bool allow_changes = false;
  Choices choices;
};

Request read_request(Arguments arguments) {
  using Times = CommandLine::Times;
  Request request;
  std::vector<std::string> configs;
  CommandLine line(
      "heddle train [--config NAME|FILE]... --data DATA --out RUN [--section.key VALUE]...",
      "Trains a model, in one process or under mpirun. The same command again resumes, on any layout.\n"
      "Every key of a config file is a flag too. Flags win over files, and later files over earlier ones.",
      "mpirun -np 4 heddle train --config base --data data --out run --parallel.tensor 2 --parallel.pipeline "
      "2");
  line.option("config", "NAME|FILE", "tiny, base, big, or an INI file", into(configs), Times::any);
  line.option("data", "DATA", "a dataset from heddle prepare", into(request.data), Times::required);
  line.option("out", "RUN", "the run's folder", into(request.out), Times::required);
  line.flag("allow-changes", "resume even with settings that change the result", request.allow_changes);
  add_setting_flags(line, request.choices);
  line.parse(arguments);
  for (auto config = configs.rbegin(); config != configs.rend(); ++config) {
    request.choices.merge(read_config(*config));
  }
  return request;
}

/// Ranks on different hosts may find different files under one path.
void check_ranks_agree(const World& world, const Dataset& dataset, const std::string& settings_text) {
  const std::vector<std::string> settings = world.everyone().all_gather(settings_text);
  const std::vector<std::string> data = world.everyone().all_gather(fmt::format(
      "{} with {} validation tokens", dataset.fingerprint(), dataset.validation_totals().target_tokens));
  world.together([&] {
    check_agreement(settings);
    const auto other =
        std::ranges::find_if(data, [&](const std::string& seen) { return seen != data.front(); });
    if (other == data.end()) return;
    throw InputError("rank 0 has the dataset {}, but rank {} has {}", data.front(), other - data.begin(),
                     *other);
  });
}

/// A new run may replace the files of an attempt that saved nothing, and nobody else's.
void check_no_foreign_files(const RunFolder& folder) {
  const bool has_config = fs::exists(folder.config_file());
  if (has_config ? is_record(read_file(folder.config_file(), 1 << 20)) : !fs::exists(folder.metrics_file())) {
    return;
  }
  throw InputError("{} was not written by heddle, and training would replace it; choose another --out",
                   (has_config ? folder.config_file() : folder.metrics_file()).string());
}

/// Refuses what the checkpoint cannot go on with, and logs the changes that it can.
void check_resume(Checkpoint& checkpoint, const Record& earlier, const Resolved& now, const Request& request,
                  bool logs) {
  Progress& progress = checkpoint.state.progress;
  const int64_t steps = now.settings.run.train.steps;
  const std::vector<std::string> changes = check_changes(earlier, now.record, request.allow_changes);
  if (steps < progress.step) {
    throw InputError("train.steps is {}, but {} is already at step {}", steps, request.out.string(),
                     progress.step);
  }
  for (const std::string& change : changes) {
    if (logs) note("changed after step {}: {}", progress.step, change);
  }
  // Another seed is another order of the pairs, in which a place part-way through a pass means nothing.
  if (earlier.values.at("train.seed") != now.record.values.at("train.seed")) {
    progress.cursor = {progress.cursor.pass + 1};
  }
}

}  // namespace

int train_command(Arguments arguments, const World& world) {
  catch_stop_signals();
  Request request;
  std::unique_ptr<Dataset> dataset;
  world.together([&] {
    request = read_request(arguments);
    dataset = std::make_unique<Dataset>(request.data);
  });

  const Cores cores = survey_cores(world.host());
  const RunFolder folder(request.out);
  const Checkpoints checkpoints(world, folder);
  std::optional<Checkpoint> resumed = checkpoints.newest();
  Record earlier;
  world.together([&] {
    if (resumed) {
      check_same_data(*resumed, *dataset);
      earlier = from_ini(resumed->state.settings, resumed->model.path().string());
      const Choices from_run =
          fs::exists(folder.config_file()) ? read_config(folder.config_file()) : Choices();
      request.choices = inherit(request.choices, from_run, earlier, world.size());
    } else {
      check_no_foreign_files(folder);
    }
  });
  const Backend backend = open_backend(wanted_device(request.choices), world.everyone());
  Resolved resolved;
  world.together([&] {
    resolved = resolve(request.choices, {dataset->vocabulary().size(), world.size(), cores.threads,
                                         backend.kind, backend.kernels->preferences()});
    if (resumed) check_resume(*resumed, earlier, resolved, request, world.leads());
  });
  const std::string settings_text = to_ini(resolved.record);
  check_ranks_agree(world, *dataset, settings_text);

  if (world.leads() && cores.idle > 0 && backend.kind == DeviceKind::cpu) {
    warn(
        "the launcher has bound the ranks so that {} of this host's cores stay idle; mpirun --bind-to none "
        "frees them",
        cores.idle);
  }
  start_threads(resolved.settings.threads);
  const Ending ending =
      train({world, backend, *dataset, checkpoints, resolved.settings.run, settings_text}, resumed);
  return ending == Ending::done ? exit_status::done : exit_status::stopped_and_saved;
}

}  // namespace heddle
