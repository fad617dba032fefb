/// One attempt of a training job: it launches the ranks, and then decides whether another attempt follows.
#pragma once

#include "io/runs/status.hpp"
#include "launch/slurm/own_job.hpp"

namespace heddle {

class Attempt {
 public:
  /// It gives up after so many `tries` in a row that save no checkpoint.
  Attempt(RunFolder run, JobFolder folder, OwnJob job, int tries);

  /// `predecessor` is the job that this one succeeds, if any. Returns the batch script's exit status.
  int run(const std::string& predecessor);

 private:
  /// An exit status, if no attempt is to follow.
  using End = std::optional<int>;

  int launch(int number);
  int follow_up(int code);
  End end_if_run_is_over();
  End end_if_no_attempt_should_follow();
  End end_if_input_is_bad();
  int end(int code, const std::string& message);
  int give_up(const std::string& cause);
  int end_as_cancelled(const std::string& message);

  void set_status(Status::State state, const std::string& cause, const std::string& job = "") const;
  Status status() const;
  int64_t newest_step() const;
  std::vector<int64_t> first_steps() const;
  std::string failure() const;

  RunFolder run_;
  JobFolder folder_;
  OwnJob job_;
  int tries_;
  std::string next_;  ///< the job that makes the next attempt, once it is queued
};

}  // namespace heddle
