#include "launch/commands/commands.hpp"
#include "launch/settings/machine.hpp"
#include "launch/settings/resolve.hpp"
#include "launch/settings/resuming.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/groups/cores.hpp"
#include "trainer/planning/probe.hpp"
#include "trainer/training/run.hpp"
#include "trainer/training/stop_signal.hpp"

namespace heddle {

namespace {

struct Request {
  std::vector<fs::path> data;
  fs::path out;
  bool allow_changes = false;
  TraceSettings trace;
  Choices choices;
};

Request read_request(Arguments arguments) {
  using Times = CommandLine::Times;
  Request request;
  CommandLine line(
      "heddle train [--config NAME|FILE]... --data DATA --out RUN [--section.key VALUE]...",
      "Trains a model, in one process or under mpirun. The same command again resumes, on any layout.\n"
      "Every key of a config file is a flag too. Flags win over files, and later files over earlier ones.",
      "mpirun -np 4 heddle train --config base --data data --out run --parallel.tensor 2 --parallel.pipeline "
      "2");
  line.option("data", "DATA", "a dataset from heddle prepare; repeat it to mix several", into(request.data),
              Times::at_least_once);
  line.option("out", "RUN", "the run's folder", into(request.out), Times::required);
  line.flag("allow-changes", "resume even with settings that change the result", request.allow_changes);
  const std::string in_the_run = "RUN/trace.json";
  line.option_or_flag("trace", "FILE", in_the_run,
                      fmt::format("write a timeline of all ranks for Perfetto ({})", in_the_run),
                      into(request.trace.file));
  line.option("trace-steps", "N",
              fmt::format("steps in that timeline, from this job's first ({})", request.trace.steps),
              into(request.trace.steps, Between<int64_t>{1, 100'000}));
  request.choices = parse_with_settings(line, arguments);
  if (request.trace.file == in_the_run) request.trace.file = request.out / request.trace.file.filename();
  return request;
}

/// Ranks on different hosts may find different files under one path.
void check_ranks_agree(const World& world, const Mixture& mixture, const std::string& settings_text) {
  const std::vector<std::string> settings = world.everyone().all_gather(settings_text);
  const std::vector<std::string> data = world.everyone().all_gather(fmt::format(
      "{} with {} validation tokens", mixture.fingerprint(), mixture.validation_totals().target_tokens));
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
    progress.cursor = new_pass(progress.cursor);
  }
}

/// The layout that parallel.auto takes. Timings differ from start to start, so a run stays with its `earlier`
/// choice for as long as that suits the ranks.
Arrangement quickest_layout(const World& world, const Backend& backend, const Sketch& sketch,
                            const Settings& earlier) {
  std::vector<Arrangement> all;
  world.together([&] { all = sketch.all_layouts(); });
  const auto same = std::ranges::find_if(all, [&](const Arrangement& one) {
    return earlier.automatic_layout && earlier.device == backend.kind &&
           one.settings.layout == earlier.run.layout && one.memory.fits;
  });
  if (same != all.end()) return *same;
  if (all.size() == 1) {
    if (world.leads() && world.size() > 1)
      note("parallel.auto has no choice: the axes that are set leave one layout");
    return all.front();
  }
  const Situation& situation = sketch.situation;
  const Cluster cluster =
      measure_cluster(world, backend, situation.hardware, sketch.settings.run, situation.workload);
  const Plan best = ranked(all, situation.workload, cluster).front();
  if (world.leads() && best.memory.fits) {
    note("of {} layouts, the quickest should take {:.3g} s a step: {}", all.size(), best.time.seconds(),
         flags_for(best.settings));
  }
  return {best.settings, best.memory};
}

}  // namespace

int train_command(Arguments arguments, const World& world) {
  catch_stop_signals();
  Request request;
  std::unique_ptr<Mixture> mixture;
  world.together([&] {
    request = read_request(arguments);
    mixture = std::make_unique<Mixture>(request.data);
  });

  const Cores cores = survey_cores(world.host());
  const RunFolder folder(request.out);
  const Checkpoints checkpoints(world, folder);
  std::optional<Checkpoint> resumed = checkpoints.newest();
  Record earlier;
  world.together([&] {
    if (resumed) {
      check_same_data(*resumed, *mixture);
      earlier = from_ini(resumed->state.settings, resumed->model.path().string());
      const Choices from_run =
          fs::exists(folder.config_file()) ? read_config(folder.config_file()) : Choices();
      request.choices = inherit(request.choices, from_run, earlier, world.size());
    } else {
      check_no_foreign_files(folder);
    }
  });
  const Backend backend = open_backend(wanted_device(request.choices), world.everyone());
  const Hardware hardware = survey_hardware(world, backend);

  std::unique_ptr<Sketch> sketch;
  world.together([&] {
    sketch = std::make_unique<Sketch>(
        request.choices,
        situation_of(request.choices, *mixture,
                     {.ranks = world.size(), .threads = cores.threads, .hardware = hardware}));
  });
  check_ranks_agree(world, *mixture, to_ini(record_of(sketch->settings)));
  start_threads(sketch->settings.threads);
  warn_of_idle_cores(world, cores, backend);

  std::optional<Arrangement> quickest;
  if (sketch->settings.automatic_layout)
    quickest = quickest_layout(world, backend, *sketch, settings_of(earlier.values));
  Resolved resolved;
  world.together([&] {
    resolved = resolve(*sketch, quickest ? *quickest : sketch->as_given());
    if (resumed) check_resume(*resumed, earlier, resolved, request, world.leads());
  });
  const std::string settings_text = to_ini(resolved.record);
  check_ranks_agree(world, *mixture, settings_text);

  const Ending ending = train({world, backend, *mixture, checkpoints, resolved.settings.run,
                               sketch->situation.workload, settings_text, request.trace},
                              resumed);
  return ending == Ending::done ? exit_status::done : exit_status::stopped_and_saved;
}

}  // namespace heddle
