/// Calls sbatch and squeue for `heddle submit`, and keeps a numbered folder for each submission.
#pragma once

#include "io/runs/status.hpp"
#include "launch/slurm/batch_script.hpp"

namespace heddle {

/// The folder for the next submission in `submissions`, which holds one for each, numbered from 1.
JobFolder next_job_folder(const fs::path& submissions);

JobFolder last_job_folder(const fs::path& submissions);

struct QueuedJob {
  std::string id;
  bool waits;
};

/// The last submission's jobs that wait or run, the oldest first.
std::vector<QueuedJob> queued_jobs(const fs::path& submissions);

/// Corrects a status by Slurm's queue. A job that is cancelled while it waits, or requeued once its node has
/// died, cannot report that itself.
Status with_slurm_state(Status status, const RunFolder& run);

/// Refuses a set-up line that is not bash.
void check_setup(const SlurmSettings& slurm);

/// Refuses srun where Slurm lacks the plugin.
void check_launcher(const SlurmSettings& slurm);

inline std::string task_id(const std::string& array, size_t task) {
  return array + '_' + std::to_string(task);
}

/// Writes the job's folder, queues the job and returns its id. If sbatch refuses, it deletes the folder.
std::string queue(const Job& job);

}  // namespace heddle
