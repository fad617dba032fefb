/// The Slurm job that trains a run, and the array of such jobs that trains a sweep.
#include "io/runs/status.hpp"
#include "launch/settings/machine.hpp"
#include "launch/settings/resolve.hpp"
#include "launch/submit/submission.hpp"
#include "launch/train/stable_checkpoint.hpp"
#include "launch/train/start.hpp"

namespace heddle {

namespace {

/// What depends on the hardware is left to the job.
std::string config_for_the_job(const RunSettings& settings) {
  std::set<std::string> as_auto = settings.chosen;
  std::erase_if(as_auto, [](const std::string& key) {
    return find_setting(key).role != SettingRole::placement && key != "train.precision" &&
           key != "machine.memory";
  });
  return to_ini(settings, as_auto);
}

bool is_finished(const RunFolder& run, const Start& start, const RunSettings& settings) {
  return start.kind == Start::Kind::resumed && start.state.is_final(settings) &&
         read_status(run).value_or(Status()).state == Status::State::done && fs::exists(run.model_file()) &&
         earlier_config(start).settings().checkpoint.average == settings.checkpoint.average;
}

std::vector<std::string> arguments_for_the_job(Arguments given, const TrainRequest& request,
                                               const JobFolder& folder) {
  const std::set<std::string> paths{"--data", "--out", "--init", "--from", "--trunk"};
  std::vector<Argument> arguments{{"--config", folder.config()}};
  for (auto [flag, value] : paired(given)) {
    if (paths.contains(flag)) value = whole_path(value);
    if (flag == "--trace") value = whole_path(request.trace.file);
    if (flag != "--config") arguments.push_back({flag, value});
  }
  return words_of("train", arguments);
}

/// Refuses what the job would, as far as that can be told without its nodes.
ParallelPlan plan_for_slurm(const SlurmSettings& slurm, const Overrides& overrides, Mixture& data) {
  Environment environment = unseen_nodes(overrides, slurm);
  RunSettings settings = resolve(overrides, &data, environment);
  return with_context(
      fmt::format("with --nodes {} and --ranks-per-node {}", slurm.nodes, slurm.ranks_per_node()), [&] {
        if (slurm.ranks() % settings.layout.tensor == 0) slurm.check_tensor_groups(settings.layout.tensor);
        if (!settings.measured_layout && !settings.fitted_layout)
          return accept_plan(given_plan(settings, environment), environment);
        settings.tensor_across_nodes = slurm.tensor_across_nodes;
        const auto bytes = [](const ParallelPlan& plan) { return plan.memory.reserved; };
        return accept_plan(std::ranges::min(possible_plans(settings, environment), {}, bytes), environment);
      });
}

void warn_of_waste(const SlurmSettings& slurm, const MachineSettings& machine) {
  if (machine.threads > slurm.cpus_per_rank.value_or(machine.threads)) {
    warn("each rank will run {} threads; ask for as many with --cpus-per-rank", machine.threads);
  }
  const int used = machine.device == DeviceKind::cuda ? slurm.ranks_per_node() : 0;
  if (used < slurm.gpus_per_node) warn("{} GPUs of each node will stay idle", slurm.gpus_per_node - used);
}

/// The submission's arguments are train's, and `settings` is what they resolve to.
Job training_job(const Submission& submission, const TrainRequest& request, const RunSettings& settings) {
  const RunFolder run(whole_path(request.out));
  const JobFolder folder = submission.folder_in(run.submissions());
  if (fs::exists(run.stop_file())) {
    throw InputError("{} would end the job at once; delete it", run.stop_file().string());
  }
  return {.name = "heddle-" + run.path().filename().string(),
          .slurm = submission.slurm,
          .folder = folder,
          .arguments = arguments_for_the_job(submission.arguments, request, folder),
          .config = config_for_the_job(settings),
          .run = run.path()};
}

/// train's arguments for a variant, but for the settings, which its job's config holds.
std::vector<std::string> arguments_of_a_task(Arguments of_the_sweep, const fs::path& run,
                                             std::span<const fs::path> trunks) {
  const std::set<std::string> kept{"--data",          "--init",  "--from",        "--skip-batches",
                                   "--allow-changes", "--trace", "--trace-steps", "--trace-kernels"};
  std::vector<Argument> arguments = paired(of_the_sweep);
  std::erase_if(arguments, [&](const Argument& argument) { return !kept.contains(argument.flag); });
  arguments.push_back({"--out", run});
  for (const fs::path& trunk : trunks) arguments.push_back({"--trunk", trunk});
  return words_of("", arguments);
}

/// The tasks of an array get the same resources, so those of the variant that uses most.
void provide_for_all(SlurmSettings& slurm, const CheckedSweep& sweep) {
  int threads = 1;
  bool gpu = false;
  int64_t copy = 0;
  for (const CheckedVariant& one : sweep.variants) {
    if (one.standing != CheckedVariant::Standing::pending) continue;
    threads = std::max(threads, one.plan.value().settings.machine.threads);
    gpu |= one.plan.value().settings.machine.device == DeviceKind::cuda;
    copy = std::max(copy, one.plan.value().memory.copy);
  }
  slurm.provide(threads, gpu, copy);
}

}  // namespace

std::optional<PreparedJob> prepare_training(const Submission& submission, const World& world) {
  SlurmSettings slurm = submission.slurm;
  const TrainRequest request = read_train_request(submission.arguments);
  const RunFolder run(whole_path(request.out));
  Mixture data(request.data);
  Start start = find_start(world, request, data);
  const Overrides overrides = inherited_overrides(world, request, start, slurm.ranks());
  const auto [settings, memory] = plan_for_slurm(slurm, overrides, data);
  start_before_a_cooldown(start, settings, request, data, world);
  adapt_start(start, settings, request, data, false);
  if (is_finished(run, start, settings)) {
    note("nothing left to do: {} has ended at step {}, so no job is queued", request.out.string(),
         start.state.progress.step);
    return std::nullopt;
  }
  slurm.provide(settings.machine.threads, settings.machine.device == DeviceKind::cuda, memory.copy);
  warn_of_waste(slurm, settings.machine);
  const Job job = training_job({submission.arguments, slurm, submission.dry_run}, request, settings);
  if (submission.dry_run) preview_training(job, overrides, data, world);
  return PreparedJob{job};
}

std::optional<PreparedJob> prepare_sweep(const Submission& submission, const World& world) {
  SlurmSettings slurm = submission.slurm;
  const SweepRequest request = read_sweep_request(submission.arguments);
  if (request.dry_run) {
    throw InputError(
        "a dry run needs no job; give --dry-run to heddle sweep alone, or to submit before the --");
  }
  const CheckedSweep checked = check_sweep(
      request, world, slurm.ranks(), [&](const Variant&, const Overrides& overrides, Mixture& data) {
        return world.together([&] { return plan_for_slurm(slurm, overrides, data); });
      });
  checked.require_all();
  provide_for_all(slurm, checked);

  const SweepFolder sweep(whole_path(request.common.out));
  std::map<size_t, Job> arrays;  // by the number of their variants' trunks
  for (const CheckedVariant& one : checked.variants) {
    if (one.standing != CheckedVariant::Standing::pending) {
      note("skipping {}: {}", one.variant.name, one.remark);
      continue;
    }
    if (arrays.empty()) warn_of_waste(slurm, one.plan.value().settings.machine);
    Job& array = arrays
                     .try_emplace(one.trunks.size(),
                                  Job{.name = "heddle-" + sweep.path().filename().string(), .slurm = slurm})
                     .first->second;
    const TrainRequest training = request.training_of(one.variant);
    const std::vector<std::string> arguments =
        arguments_of_a_task(submission.arguments, training.out, one.trunks);
    array.tasks.push_back(
        training_job({arguments, slurm, submission.dry_run}, training, one.plan.value().settings));
  }
  if (arrays.empty()) {
    note("nothing left to do in {}, so no job is queued", request.common.out.string());
    return std::nullopt;
  }
  PreparedJob prepared{arrays.extract(arrays.begin()).mapped(), checked};
  prepared.job.folder = submission.folder_in(sweep.submissions());
  for (const auto& [trunks, array] : arrays) prepared.later_arrays.push_back(array);
  return prepared;
}

}  // namespace heddle
