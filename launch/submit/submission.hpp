/// Turns a command into a Slurm job. Each function checks the arguments against the allocation, and writes
/// nothing.
#pragma once

#include "launch/slurm/batch_script.hpp"
#include "launch/sweep/request.hpp"

namespace heddle {

struct Submission {
  Arguments arguments;  ///< of the command
  SlurmSettings slurm;
  bool dry_run = false;

  /// The job's folder among those in `submissions`. Refuses a folder that cannot be written to, or has a job
  /// queued.
  JobFolder folder_in(const fs::path& submissions) const;
};

/// A job that is checked and ready to be queued.
struct PreparedJob {
  Job job;
  std::optional<CheckedSweep> sweep;  ///< that the job is the array of
  /// For variants that branch from earlier ones. Each waits for the array before it, and has no folder yet.
  std::vector<Job> later_arrays = {};
};

/// None if there is nothing left to do.
std::optional<PreparedJob> prepare_training(const Submission& submission, const World& world);
std::optional<PreparedJob> prepare_sweep(const Submission& submission, const World& world);

/// Prints the job's settings and a forecast, on standard error.
void preview_training(const Job& job, const Overrides& overrides, Mixture& data, const World& world);

DeviceKind device_for(const Overrides& overrides, const SlurmSettings& slurm);

/// Nothing here says what the compute nodes have, so only a machine.memory that is given can be too small,
/// and only for the leanest way to run.
Environment unseen_nodes(const Overrides& overrides, const SlurmSettings& slurm);

/// A flag with the word that follows it. Either may be empty.
struct Argument {
  std::string flag;
  std::string value;
};

std::vector<Argument> paired(Arguments arguments);
std::vector<std::string> words_of(const std::string& command, std::span<const Argument> arguments);

/// A path that means the same from any folder, with no final slash.
fs::path whole_path(const fs::path& path);

}  // namespace heddle
