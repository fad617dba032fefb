/// A run's status.json: the last word of its last job.
#pragma once

#include "io/runs/run_folder.hpp"

namespace heddle {

struct Status {
  enum class State { queued, running, stopped, failed, diverged, done };

  State state = State::stopped;
  std::string
      cause;  ///< of a stop: signal, time or stop file; of a failure, its message; of an early end, patience
  std::string job;  ///< Slurm's
  std::string host;
  int64_t process = 0;
};

std::string name_of(Status::State state);

/// This process's word.
Status own_status(Status::State state, const std::string& cause = "");

/// No run should end for want of it, so a failure only warns.
void write_status(const RunFolder& run, const Status& status);

/// Nothing if the file is missing or damaged.
std::optional<Status> read_status(const RunFolder& run);

/// As things stand: a job that was killed has not said so, nor has one that is still starting.
std::optional<Status> present_status(const RunFolder& run);

}  // namespace heddle
