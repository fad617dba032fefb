#include "launch/train/job.hpp"

#include "launch/settings/machine.hpp"
#include "launch/settings/resolve.hpp"
#include "launch/settings/resuming.hpp"
#include "launch/train/stable_checkpoint.hpp"
#include "launch/train/start.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/mesh/cpu_affinity.hpp"
#include "trainer/planning/probe.hpp"
#include "trainer/run/job_lock.hpp"
#include "trainer/run/walltime_guard.hpp"
#include "trainer/self_test/self_test.hpp"

namespace heddle {

namespace {

/// Ranks on different hosts may find different files under one path. Only their threads may differ.
void check_ranks_agree(const World& world, const Mixture& mixture, RunSettings settings) {
  settings.machine.threads = 1;
  settings.chosen.clear();
  if (const auto other = find_disagreement(world.everyone(), to_ini(settings))) {
    const auto settings_in = [](const std::string& config) {
      return from_ini(config, "a rank's settings").settings();
    };
    const SettingDifference first =
        fields_that_differ(setting_table(), settings_in(other->of_rank_0), settings_in(other->of_that_rank))
            .at(0);
    throw SharedError(fmt::format("{} is {} on rank 0 but {} on rank {}; all ranks need the same settings",
                                  first.key, first.first, first.second, other->rank),
                      true);
  }
  const std::string data = fmt::format("{} with {} validation tokens", mixture.fingerprint(),
                                       mixture.validation_totals().target_tokens);
  if (const auto other = find_disagreement(world.everyone(), data)) {
    throw SharedError(fmt::format("rank 0 has the dataset {}, but rank {} has {}", other->of_rank_0,
                                  other->rank, other->of_that_rank),
                      true);
  }
}

/// The plan that parallel.auto takes. Timings differ from start to start, so a run stays with its `earlier`
/// choice for as long as that suits the ranks.
ParallelPlan measured_plan(const World& world, const Backend& backend, const RunSettings& settings,
                           const Environment& environment, const RunSettings& earlier) {
  const std::vector<ParallelPlan> plans =
      world.together([&] { return possible_plans(settings, environment); });
  const auto same = std::ranges::find_if(plans, [&](const ParallelPlan& one) {
    return earlier.measured_layout && earlier.machine.device == backend.kind &&
           one.settings.layout == earlier.layout && one.memory.fits;
  });
  if (same != plans.end()) return *same;
  if (plans.size() == 1) {
    if (world.leads() && world.size() > 1)
      note("parallel.auto has no choice: the axes that are set leave one layout");
    return plans.front();
  }
  const Cluster cluster =
      measure_cluster(world, backend, environment.hardware, settings, environment.workload);
  const TimedPlan best = rank_plans(plans, environment.workload, cluster).front();
  if (world.leads() && best.memory.fits) {
    note("of {} layouts, the quickest should take {:.3g} s a step: {}", plans.size(), best.time.seconds(),
         flags_for(best.settings));
  }
  return {best.settings, best.memory};
}

void refuse_faulty_gpu(const Backend& backend, DType precision) {
  if (backend.kind == DeviceKind::cpu) return;
  if (const auto fault = find_fault(*backend.device, *backend.kernels, {precision}))
    throw Error("{}; try another GPU, driver or build, or --device cpu", *fault);
}

}  // namespace

Ending train_as_requested(const TrainRequest& request, const World& world, double started,
                          const std::function<void()>& on_begun) {
  // Open the data, and lock the run. Locking already deletes what killed jobs have left, so check first.
  const auto data = world.together([&] { return std::make_unique<Mixture>(request.data); });
  const Cores cores = survey_cores(world.host());
  const RunFolder folder(request.out);
  check_outputs(world, request);
  const JobLock lock(world, folder);

  // Find the checkpoint or model to start from, and inherit its settings.
  Start start = find_start(world, request, *data);
  const Overrides overrides = inherited_overrides(world, request, start, world.size());

  // Resolve the settings for this hardware and data.
  const Backend backend = open_backend(world.together([&] { return wanted_device(overrides); }), world);
  Environment environment{
      .ranks = world.size(), .threads = cores.threads, .hardware = survey_hardware(world, backend)};
  const RunSettings settings = resolve_together(world, overrides, *data, environment);
  check_ranks_agree(world, *data, settings);
  world.set_timeout(settings.machine.timeout);
  start_threads(settings.machine.threads);
  warn_of_idle_cores(world, cores, backend);
  world.together([&] { refuse_faulty_gpu(backend, settings.train.precision); });

  // Choose the parallel plan, and check that training can go on from the start with it.
  RunSettings earlier = earlier_config(start).settings();
  earlier.chosen = earlier_config(start).chosen;
  ParallelPlan plan;
  if (settings.measured_layout) plan = measured_plan(world, backend, settings, environment, earlier);
  world.together([&] {
    if (!settings.measured_layout) plan = unmeasured_plan(settings, environment);
    plan = accept_plan(with_earlier_cuts(plan, earlier, environment.workload, environment.hardware),
                       environment);
  });
  check_ranks_agree(world, *data, plan.settings);
  start_before_a_cooldown(start, plan.settings, request, *data, world);
  world.together([&] { adapt_start(start, plan.settings, request, *data, world.leads()); });

  return train({.world = world,
                .backend = backend,
                .data = *data,
                .folder = folder,
                .settings = plan.settings,
                .workload = environment.workload,
                .settings_text = to_ini(plan.settings),
                .trace = request.trace,
                .has_room_for_a_copy = plan.memory.copy > 0,
                .has_room_for_the_data = plan.memory.held_data > 0,
                .deadline = deadline_of(started, settings.time_budget),
                .on_begun = on_begun},
               std::move(start));
}

}  // namespace heddle
