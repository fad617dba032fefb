#include "io/runs/status.hpp"
#include "launch/commands/submit.hpp"
#include "launch/commands/train_start.hpp"
#include "launch/settings/machine.hpp"
#include "launch/settings/resolve.hpp"

namespace heddle {

namespace {

/// Nothing here says what the compute nodes have, so only a machine.memory that is given can be too small,
/// and only for the leanest way to run.
Hardware unseen_hardware(const Overrides& overrides, const SlurmSettings& slurm) {
  constexpr int64_t petabyte = 1'000'000'000'000'000;
  return {.device =
              wanted_device(overrides).value_or(slurm.gpus_per_node > 0 ? DeviceKind::cuda : DeviceKind::cpu),
          .preferences = {.precision = DType::bf16, .micro_batch_tokens = 1024, .logit_rows = 64},
          .ranks_per_host = slurm.ranks_per_node(),
          .bytes_per_rank = petabyte};
}

/// What depends on the hardware is left to the job.
std::string config_for_the_job(Record record) {
  for (const std::string& key : std::set(record.chosen)) {
    if (find_setting(key).role != SettingRole::placement && key != "train.precision" &&
        key != "machine.memory") {
      continue;
    }
    record.values[key] = automatic;
    record.chosen.erase(key);
  }
  return to_ini(record);
}

bool is_finished(const RunFolder& run, const Beginning& beginning, const RunSettings& settings) {
  return beginning.start.kind == Start::Kind::resumed && beginning.start.state.is_final(settings) &&
         read_status(run).value_or(Status()).state == Status::State::done && fs::exists(run.model_file()) &&
         settings_of(beginning.earlier.values).run.checkpoint.average == settings.checkpoint.average;
}

std::vector<std::string> arguments_for_the_job(Arguments given, const TrainRequest& request,
                                               const JobFolder& folder) {
  const std::set<std::string> paths{"--data", "--out", "--init", "--from"};
  std::vector<Argument> arguments{{"--config", folder.config()}};
  for (auto [flag, value] : paired(given)) {
    if (paths.contains(flag)) value = whole_path(value);
    if (flag == "--trace") value = whole_path(request.trace.file);
    if (flag != "--config") arguments.push_back({flag, value});
  }
  return words_of("train", arguments);
}

}  // namespace

Resolved resolve_for(const SlurmSettings& slurm, const Overrides& overrides, Mixture& data) {
  const Sketch sketch(overrides, environment_of(overrides, data,
                                                {.ranks = slurm.ranks(),
                                                 .threads = slurm.cpus_per_rank.value_or(1),
                                                 .hardware = unseen_hardware(overrides, slurm)}));
  try {
    if (!sketch.settings.automatic_layout && !sketch.settings.fitted_layout)
      return resolve(sketch, sketch.as_given());
    return resolve(sketch, std::ranges::min(sketch.all_layouts(), {},
                                            [](const ParallelPlan& one) { return one.memory.reserved; }));
  } catch (const InputError& error) {
    throw InputError("with --nodes {} and --ranks-per-node {}: {}", slurm.nodes, slurm.ranks_per_node(),
                     error.what());
  }
}

void warn_of_waste(const SlurmSettings& slurm, const Settings& settings) {
  if (settings.threads > slurm.cpus_per_rank.value_or(settings.threads)) {
    warn("each rank will run {} threads; ask for as many with --cpus-per-rank", settings.threads);
  }
  const int used = settings.device == DeviceKind::cuda ? slurm.ranks_per_node() : 0;
  if (used < slurm.gpus_per_node) warn("{} GPUs of each node will stay idle", slurm.gpus_per_node - used);
}

Job training_job(const Submission& submission, const TrainRequest& request, const Record& record) {
  const RunFolder run(whole_path(request.out));
  const JobFolder folder = submission.folder_in(run.submissions());
  if (fs::exists(run.stop_file())) {
    throw InputError("{} would end the job at once; delete it", run.stop_file().string());
  }
  return {.name = "heddle-" + run.path().filename().string(),
          .slurm = submission.slurm,
          .folder = folder,
          .arguments = arguments_for_the_job(submission.arguments, request, folder),
          .config = config_for_the_job(record),
          .run = run.path()};
}

std::optional<Order> training_order(const Submission& submission, const World& world) {
  SlurmSettings slurm = submission.slurm;
  const TrainRequest request = read_train_request(submission.arguments);
  const RunFolder run(whole_path(request.out));
  Mixture data(request.data);
  Beginning beginning = find_beginning(world, request, data, slurm.ranks());
  const Resolved resolved = resolve_for(slurm, beginning.overrides, data);
  settle_beginning(beginning, resolved.record, request, data, false);
  if (is_finished(run, beginning, resolved.settings.run)) {
    note("nothing left to do: {} has ended at step {}, so no job is queued", request.out.string(),
         beginning.start.state.progress.step);
    return std::nullopt;
  }
  slurm.provide(resolved.settings.threads, resolved.settings.device == DeviceKind::cuda);
  warn_of_waste(slurm, resolved.settings);
  return Order{training_job({submission.arguments, slurm, submission.dry_run}, request, resolved.record)};
}

}  // namespace heddle
