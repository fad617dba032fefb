/// Finds the last step after which a job can still save before its deadline.
#pragma once

#include <limits>
#include <optional>

#include "trainer/step/settings.hpp"

namespace heddle {

/// Times are in seconds.
class WalltimeGuard {
 public:
  static constexpr double no_deadline = std::numeric_limits<double>::infinity();

  /// Until they are timed, a validation is taken to cost `validation_steps`, and each rank to write its
  /// share of a checkpoint slowly.
  WalltimeGuard(double deadline, const RunSettings& settings, double validation_steps);

  void time_step(double seconds);
  void time_validation(double seconds) { validation_ = std::max(validation_.value_or(0), seconds); }
  void time_save(double seconds) { save_ = std::max(save_.value_or(0), seconds); }

  bool has_timed_a_save() const { return save_.has_value(); }

  /// Whether a job that is at the end of `step`, and has yet to validate it, should take no other.
  bool must_stop(double now, int64_t step) const;

 private:
  double deadline_;
  const RunSettings& settings_;
  double validation_steps_;
  double checkpoint_bytes_;  ///< of one rank
  double step_ = 0;
  std::optional<double> validation_;
  std::optional<double> save_;
};

/// The end of the `budget` of a job that began at `start`, or shortly before Slurm's limit if that is sooner.
/// Both are as `host_seconds` counts.
double deadline_of(double start, double budget);

}  // namespace heddle
