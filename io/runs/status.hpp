/// A run's status.json: the state that its last job has reported.
#pragma once

#include <optional>
#include <thread>

#include "io/runs/run_folder.hpp"

namespace heddle {

struct Status {
  enum class State { queued, running, stopped, failed, diverged, done };

  State state = State::stopped;
  std::string cause;  ///< signal, time, stop file, patience (early stopping), or the message of a failure
  std::string job;    ///< Slurm's
  std::string host;
  int64_t process = 0;
};

std::string name_of(Status::State state);

/// With this process's job, host and id.
Status own_status(Status::State state, const std::string& cause = "");

/// A failure only warns, since it should not end a run.
void write_status(const RunFolder& run, const Status& status);

/// Nothing if the file is missing or damaged.
std::optional<Status> read_status(const RunFolder& run);

/// For so long after its last renewal, a job on another host counts as running.
constexpr std::chrono::seconds status_lifetime{60};

/// Renews the date of the file every few seconds, however long a step takes, until the thread is destroyed.
std::jthread keep_status_fresh(const RunFolder& run,
                               std::chrono::milliseconds period = std::chrono::seconds(10));

/// Whether this status is that of a job which still runs. It asks no lock, since some file systems
/// keep theirs to one host and others have none.
bool is_alive(const RunFolder& run, const Status& status);

/// The file, corrected by the lock: a job that was killed or is still starting has not updated it.
std::optional<Status> current_status(const RunFolder& run);

}  // namespace heddle
