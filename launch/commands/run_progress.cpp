#include "launch/commands/run_progress.hpp"

#include <nlohmann/json.hpp>

#include "io/runs/metrics.hpp"
#include "io/runs/status.hpp"
#include "launch/settings/config_file.hpp"
#include "launch/slurm/queue.hpp"
#include "trainer/run/progress_line.hpp"

namespace heddle {

namespace {

using enum Status::State;

std::optional<int64_t> steps_to_reach(const fs::path& config) {
  if (!fs::exists(config)) return std::nullopt;
  try {
    return read_config(config).settings().train.steps;
  } catch (const InputError& error) {
    warn("{}", error.what());
    return std::nullopt;
  }
}

}  // namespace

Status with_slurm_state(Status status, const RunFolder& run) {
  // The batch script names no process when it gives up.
  const bool died = status.state == failed && status.process != 0;
  if (status.state != queued && status.state != running && !died) return status;
  try {
    const std::vector<QueuedJob> jobs = queued_jobs(run.submissions());
    const bool all_wait = !jobs.empty() && std::ranges::all_of(jobs, &QueuedJob::waits);
    if (status.state == running && !all_wait) return status;
    if (!jobs.empty()) return {queued, status.cause, jobs.front().id};
    return died ? status : Status{stopped, "the job has left the queue", status.job};
  } catch (const Error& error) {
    warn("{}", error.what());
    return status;
  }
}

nlohmann::ordered_json progress_of(const RunFolder& run, int64_t saved_step, bool model_is_up_to_date) {
  Status status =
      with_slurm_state(current_status(run).value_or(Status{model_is_up_to_date ? done : stopped}), run);
  if (status.state == done && !model_is_up_to_date) status = {stopped, "model.h5 is missing or damaged"};
  const std::optional<int64_t> steps = steps_to_reach(
      status.state == queued ? last_job_folder(run.submissions()).config() : run.config_file());
  if (status.state == stopped && model_is_up_to_date && saved_step == steps) status = {done};
  const RecentSteps recent = recent_steps(run.metrics_file());

  nlohmann::ordered_json facts = {{"state", name_of(status.state == diverged ? failed : status.state)}};
  if (!status.cause.empty()) facts["cause"] = status.cause;
  if (!status.job.empty()) facts["job"] = status.job;
  if (status.process != 0) facts["leader"] = fmt::format("process {} on {}", status.process, status.host);
  facts["latest_step"] = std::max(recent.step, saved_step);
  if (!steps) return facts;
  facts["steps"] = *steps;
  if (status.state != done && recent.step == 0) return facts;
  // Only a job that still runs keeps the steps since the last checkpoint.
  const int64_t to_go =
      status.state == done ? 0 : *steps - (status.state == running ? recent.step : saved_step);
  const double seconds = static_cast<double>(std::max<int64_t>(to_go, 0)) * recent.seconds_per_step;
  facts["seconds_left"] = seconds;
  facts["time_left"] = duration(seconds);
  return facts;
}

}  // namespace heddle
