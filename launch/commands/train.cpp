#include "launch/commands/train.hpp"

#include "launch/commands/commands.hpp"
#include "launch/commands/train_start.hpp"
#include "launch/experiments/sweep_results.hpp"
#include "launch/settings/machine.hpp"
#include "launch/settings/resolve.hpp"
#include "launch/settings/resuming.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/mesh/cpu_affinity.hpp"
#include "trainer/planning/probe.hpp"
#include "trainer/run/job_lock.hpp"
#include "trainer/run/stop_signal.hpp"
#include "trainer/run/walltime_guard.hpp"

namespace heddle {

namespace {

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

/// The layout that parallel.auto takes. Timings differ from start to start, so a run stays with its `earlier`
/// choice for as long as that suits the ranks.
ParallelPlan quickest_layout(const World& world, const Backend& backend, const Sketch& sketch,
                             const Settings& earlier) {
  std::vector<ParallelPlan> all;
  world.together([&] { all = sketch.all_layouts(); });
  const auto same = std::ranges::find_if(all, [&](const ParallelPlan& one) {
    return earlier.automatic_layout && earlier.device == backend.kind &&
           one.settings.layout == earlier.run.layout && one.memory.fits;
  });
  if (same != all.end()) return *same;
  if (all.size() == 1) {
    if (world.leads() && world.size() > 1)
      note("parallel.auto has no choice: the axes that are set leave one layout");
    return all.front();
  }
  const Environment& environment = sketch.environment;
  const Cluster cluster =
      measure_cluster(world, backend, environment.hardware, sketch.settings.run, environment.workload);
  const Plan best = ranked(all, environment.workload, cluster).front();
  if (world.leads() && best.memory.fits) {
    note("of {} layouts, the quickest should take {:.3g} s a step: {}", all.size(), best.time.seconds(),
         flags_for(best.settings));
  }
  return {best.settings, best.memory};
}

/// A variant may be trained by a job of its own, as each task of a job array does.
void tell_the_sweep(const fs::path& run) {
  const SweepFolder sweep(full_path(run).parent_path());
  try {
    if (sweep.exists()) SweepResults(sweep).update();
  } catch (const Error& error) {
    warn("{} is not up to date: {}", sweep.results_file().string(), error.what());
  }
}

}  // namespace

Ending train_as_requested(const TrainRequest& request, const World& world, double started,
                          const std::function<void()>& on_begun) {
  std::unique_ptr<Mixture> mixture;
  world.together([&] { mixture = std::make_unique<Mixture>(request.data); });

  const Cores cores = survey_cores(world.host());
  const RunFolder folder(request.out);
  // A claim already deletes what killed jobs have left.
  check_outputs(world, request);
  const JobLock claim(world, folder);
  Beginning beginning = find_beginning(world, request, *mixture, world.size());
  const Overrides& overrides = beginning.overrides;
  const Backend backend = open_backend(wanted_device(overrides), world);
  const Hardware hardware = survey_hardware(world, backend);

  std::unique_ptr<Sketch> sketch;
  world.together([&] {
    sketch = std::make_unique<Sketch>(
        overrides, environment_of(overrides, *mixture,
                                  {.ranks = world.size(), .threads = cores.threads, .hardware = hardware}));
  });
  check_ranks_agree(world, *mixture, to_ini(record_of(sketch->settings)));
  world.set_timeout(sketch->settings.timeout);
  start_threads(sketch->settings.threads);
  warn_of_idle_cores(world, cores, backend);

  std::optional<ParallelPlan> quickest;
  if (sketch->settings.automatic_layout)
    quickest = quickest_layout(world, backend, *sketch, settings_of(beginning.earlier.values));
  Resolved resolved;
  world.together([&] {
    resolved = resolve(*sketch, quickest ? *quickest : sketch->unmeasured());
    settle_beginning(beginning, resolved.record, request, *mixture, world.leads());
  });
  const std::string settings_text = to_ini(resolved.record);
  check_ranks_agree(world, *mixture, settings_text);

  const RunSettings& settings = resolved.settings.run;
  return train(
      {world, backend, *mixture, folder, settings, sketch->environment.workload, settings_text, request.trace,
       resolved.memory.copy > 0, deadline_of(started, settings.time_budget), on_begun},
      std::move(beginning.start));
}

int train_command(Arguments arguments, const World& world) {
  catch_stop_signals();
  const double started = host_seconds();
  TrainRequest request;
  world.together([&] { request = read_train_request(arguments); });
  try {
    const Ending ending = train_as_requested(request, world, started, [&] { tell_the_sweep(request.out); });
    world.on_leader([&] { tell_the_sweep(request.out); });
    return ending == Ending::done ? exit_status::done : exit_status::stopped_and_saved;
  } catch (const SharedError&) {
    world.on_leader([&] { tell_the_sweep(request.out); });
    throw;
  }
}

}  // namespace heddle
