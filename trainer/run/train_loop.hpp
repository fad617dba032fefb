/// The training loop: step, validate, log and save, until the run is done or must stop.
#pragma once

#include "io/runs/events.hpp"
#include "trainer/run/checkpoint_saver.hpp"
#include "trainer/run/progress_line.hpp"
#include "trainer/run/run.hpp"
#include "trainer/run/validator.hpp"
#include "trainer/run/walltime_guard.hpp"

namespace heddle {

class Diverged : public SharedError {
 public:
  explicit Diverged(const std::string& symptom);
};

/// All ranks make each call together, except the constructor.
class TrainLoop {
 public:
  /// Takes the memory that saving will need. The arguments must outlive it, and it keeps `state` up to date.
  /// The last two go into each checkpoint's header.
  TrainLoop(const Run& run, Trainer& trainer, RunState& state, const std::string& trained_on,
            const std::string& imported_from);

  /// Blocks until the checkpoint is complete.
  void save_now();

  /// Says why training has stopped, unless it is done. Either way the last step is saved. The run's
  /// log must end at the state's step.
  std::optional<std::string> run_steps(bool validates_first);

 private:
  ControlFlags poll_flags(double step_began);
  /// Says whether it was the job's last.
  bool run_step();
  void validate(StepMetrics& metrics);
  void validate_before_training();
  void end_trace();
  void check_for_divergence(const StepMetrics& metrics);
  void time_save(const CheckpointSaver::Saved& saved);
  /// After a save that has been timed.
  bool is_out_of_time();

  const Run& run_;
  const RunSettings& settings_;
  Trainer& trainer_;
  RunState& state_;
  Validator validator_;
  CheckpointSaver saver_;
  WalltimeGuard walltime_;
  ProgressLine progress_line_;
  std::optional<MetricsLog> log_;  ///< the leader's, as is the next
  std::optional<EventLog> events_;
  std::optional<Trace> trace_;
  std::vector<double> pauses_;  ///< in seconds, for each of this job's saves
  int64_t last_traced_ = 0;
  int64_t skipped_in_a_row_ = 0;
  double last_save_ = 0;              ///< when training went on from it
  double last_poll_ = 0;              ///< for the stop file
  std::optional<std::string> cause_;  ///< for which the leader has set the flag to stop
};

}  // namespace heddle
