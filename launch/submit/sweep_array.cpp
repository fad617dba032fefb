#include "launch/submit/submission.hpp"

namespace heddle {

namespace {

/// train's arguments for a variant, but for the settings, which its job's config holds.
std::vector<std::string> arguments_of_a_task(Arguments of_the_sweep, const fs::path& run) {
  const std::set<std::string> kept{"--data",          "--init",  "--from",       "--skip-batches",
                                   "--allow-changes", "--trace", "--trace-steps"};
  std::vector<Argument> arguments = paired(of_the_sweep);
  std::erase_if(arguments, [&](const Argument& argument) { return !kept.contains(argument.flag); });
  arguments.push_back({"--out", run});
  return words_of("", arguments);
}

/// The tasks of an array get the same resources, so those of the variant that uses most.
void provide_for_all(SlurmSettings& slurm, const CheckedSweep& sweep) {
  int threads = 1;
  bool gpu = false;
  for (const CheckedVariant& one : sweep.variants) {
    if (one.standing != CheckedVariant::Standing::pending) continue;
    threads = std::max(threads, one.plan.value().settings.machine.threads);
    gpu |= one.plan.value().settings.machine.device == DeviceKind::cuda;
  }
  slurm.provide(threads, gpu);
}

}  // namespace

std::optional<PreparedJob> prepare_sweep(const Submission& submission, const World& world) {
  SlurmSettings slurm = submission.slurm;
  const SweepRequest request = read_sweep_request(submission.arguments);
  if (request.dry_run) {
    throw InputError(
        "a dry run needs no job; give --dry-run to heddle sweep alone, or to submit before the --");
  }
  const CheckedSweep checked = check_sweep(
      request, world, slurm.ranks(), [&](const Variant&, const Overrides& overrides, Mixture& data) {
        ParallelPlan plan;
        world.together([&] { plan = plan_for_slurm(slurm, overrides, data); });
        return plan;
      });
  checked.require_all();
  provide_for_all(slurm, checked);

  const SweepFolder sweep(whole_path(request.common.out));
  Job array{.name = "heddle-" + sweep.path().filename().string(), .slurm = slurm};
  for (const CheckedVariant& one : checked.variants) {
    if (one.standing != CheckedVariant::Standing::pending) {
      note("skipping {}: {}", one.variant.name, one.remark);
      continue;
    }
    if (array.tasks.empty()) warn_of_waste(slurm, one.plan.value().settings.machine);
    const TrainRequest training = request.training_of(one.variant);
    const std::vector<std::string> arguments = arguments_of_a_task(submission.arguments, training.out);
    array.tasks.push_back(
        training_job({arguments, slurm, submission.dry_run}, training, one.plan.value().settings));
  }
  if (array.tasks.empty()) {
    note("nothing left to do in {}, so no job is queued", request.common.out.string());
    return std::nullopt;
  }
  array.folder = submission.folder_in(sweep.submissions());
  return PreparedJob{array, checked};
}

}  // namespace heddle
