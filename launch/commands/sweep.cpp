#include <nlohmann/json.hpp>

#include "io/runs/run_lock.hpp"
#include "launch/commands/commands.hpp"
#include "launch/sweep/listing.hpp"
#include "launch/train/job.hpp"
#include "trainer/run/stop_signal.hpp"

namespace heddle {

namespace {

/// What the measured throughput depends on. Variants that share it, such as seeds, are measured once.
std::string measuring_key(const RunSettings& settings, const Environment& environment) {
  // Ranks may have different automatic threads, and all must agree on whether to measure.
  const int threads = settings.chosen.contains("machine.threads") ? 0 : settings.machine.threads;
  return fmt::format("{} {} {} {} {} {}", to_json_text(settings.model),
                     environment.hardware.device == DeviceKind::cpu, size_of(settings.train.precision),
                     threads, environment.workload.target_tokens, environment.workload.source_ratio);
}

/// A dry run also prints its forecast.
CheckedSweep check_for_the_target(const SweepRequest& request, const World& world) {
  TargetCluster target(request.target, world);
  std::map<std::string, double> seconds_per_step;
  std::map<std::string, Cluster> measured;
  const auto planner = [&](const Variant& variant, const Overrides& overrides, Mixture& data) {
    Environment environment = target.environment(overrides);
    const RunSettings settings = resolve_together(world, overrides, data, environment);
    ParallelPlan plan =
        world.together([&] { return accept_plan(unmeasured_plan(settings, environment), environment); });
    if (request.dry_run) {
      const std::string key = measuring_key(settings, environment);
      if (!measured.contains(key)) measured.emplace(key, target.cluster(settings, environment));
      Cluster& cluster = measured.at(key);
      cluster.hardware = environment.hardware;
      seconds_per_step[variant.name] = forecast_time(plan.settings, environment.workload, cluster).seconds();
    }
    return plan;
  };
  CheckedSweep checked = check_sweep(request, world, target.ranks(), planner);
  if (request.dry_run && world.leads()) fmt::print("{}", forecast_table(checked, seconds_per_step));
  checked.require_all();
  return checked;
}

/// The indices of the pending variants. One that has failed may have ended its job, and would end this one
/// too, so those come last, the latest to fail at the very end. Otherwise a variant comes after its trunks.
std::vector<size_t> order_of_work(const CheckedSweep& checked, const SweepFolder& sweep) {
  std::multimap<std::pair<std::optional<fs::file_time_type>, size_t>, size_t> by_failure;
  for (size_t i = 0; i < checked.variants.size(); ++i) {
    if (checked.variants[i].standing != CheckedVariant::Standing::pending) continue;
    const RunFolder run = sweep.run(checked.variants[i].variant.name);
    const bool has_failed = current_status(run).value_or(Status()).state == Status::State::failed;
    const auto failed_at = has_failed ? std::optional(fs::last_write_time(run.status_file())) : std::nullopt;
    by_failure.emplace(std::pair(failed_at, checked.variants[i].trunks.size()), i);
  }
  std::vector<size_t> order;
  for (const auto& [time, i] : by_failure) order.push_back(i);
  return order;
}

/// Says whether the job may go on to another. Only the leader has `results`.
bool train_variant(const SweepRequest& request, const CheckedSweep& checked, size_t index, const World& world,
                   double started, std::optional<SweepResults>& results) {
  const Variant& variant = request.variants[index];
  Ending ending = Ending::done;
  std::string failure;
  try {
    TrainRequest training = request.training_of(variant);
    training.trunks = checked.variants[index].trunks;
    ending = train_as_requested(training, world, started, [&] { results->update(index); });
  } catch (const SharedError& error) {
    failure = error.what();
  } catch (const std::exception& error) {
    // The other ranks know nothing of this one's error, and only the end of the job frees them.
    if (world.size() > 1) throw;
    failure = cause_of(error);
  }
  world.on_leader([&] {
    if (failure.empty()) return results->update(index);
    note("{}: {}", variant.name, failure);
    results->record_failure(index, failure);
  });
  return ending == Ending::done;
}

/// Prints the results, and throws unless every variant is done.
void conclude(const SweepFolder& sweep, const Experiment& experiment) {
  fmt::print("{}", results_table(experiment));
  note("wrote {}; heddle report draws the sweep", sweep.results_file().string());
  std::string faults;
  for (const RunSummary& summary : experiment.runs) {
    if (summary.is(Status::State::done)) continue;
    faults +=
        fmt::format("\n  {}, {}: {}", summary.name, summary.state(), summary.status.value_or(Status()).cause);
  }
  if (!faults.empty()) throw Error("not every variant is done:{}", faults);
}

}  // namespace

int sweep_command(Arguments arguments, const World& world) {
  const double started = host_seconds();
  const SweepRequest request = world.together([&] { return read_sweep_request(arguments); });
  const CheckedSweep checked = check_for_the_target(request, world);
  if (request.dry_run) return exit_status::done;

  catch_stop_signals();
  const SweepFolder sweep = request.folder();
  std::optional<RunLock> lock;
  std::optional<SweepResults> results;
  world.on_leader([&] {
    lock.emplace(sweep.path());
    results = checked.publish(sweep);
    for (const CheckedVariant& one : checked.variants) {
      if (one.standing != CheckedVariant::Standing::pending)
        note("skipping {}: {}", one.variant.name, one.remark);
    }
  });
  const std::string order =
      world.from_leader([&] { return nlohmann::json(order_of_work(checked, sweep)).dump(); });
  for (const size_t index : nlohmann::json::parse(order)) {
    if (world.leads())
      note("\nvariant {} of {}: {}", index + 1, request.variants.size(), request.variants[index].name);
    if (train_variant(request, checked, index, world, started, results)) continue;
    world.on_leader([&] { results->rewrite(); });
    return exit_status::stopped_and_saved;
  }
  world.on_leader([&] { conclude(sweep, results->rewrite()); });
  return exit_status::done;
}

}  // namespace heddle
