/// The Slurm job that this process runs in: how it stands, and how its next attempt is queued.
#pragma once

#include "launch/slurm/batch_script.hpp"
#include "launch/slurm/programs.hpp"

namespace heddle {

/// Each call to Slurm waits for up to half an hour while its controller cannot be reached.
class OwnJob {
 public:
  enum class State {
    running,
    requeued,  ///< by Slurm
    evicted,   ///< by the time limit, pre-emption or a lost node
    cancelled,
  };

  /// `id` is its own, which for a task of an array is not SLURM_JOB_ID.
  OwnJob(std::string id, JobFolder folder, Words sbatch_options);

  const std::string& id() const { return id_; }
  const std::string& successor() const { return successor_; }
  /// As `read_state` last found it.
  State state() const { return state_; }

  /// Writes a line to the log, with the time and the job's id.
  static void say(const std::string& message);
  static bool was_cancelled(const std::string& id);

  /// Where Slurm will not requeue, a successor waits from the start, since this process may die with its
  /// node.
  void begin_attempt();
  /// In seconds since 1970, if it has a time limit.
  std::optional<std::string> end_time() const;
  void read_state();

  /// Returns the job that makes the next attempt: this one again, or a successor. Empty if neither can be
  /// had.
  std::string queue_next_attempt();
  void cancel_successor();

 private:
  void submit_successor();

  std::string id_;
  JobFolder folder_;
  Words sbatch_options_;
  std::string successor_;
  std::optional<int> restarts_before_;
  State state_ = State::running;
};

}  // namespace heddle
