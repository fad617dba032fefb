#include "trainer/run/train_loop.hpp"

#include <numeric>

#include "trainer/run/stop_signal.hpp"

namespace heddle {

namespace {

constexpr int64_t most_skipped_in_a_row = 5;

/// A cluster's file system is slow to say that a file is not there.
constexpr double stop_file_poll_seconds = 0.5;

}  // namespace

Diverged::Diverged(const std::string& symptom)
    : SharedError(fmt::format("training has diverged: {}. Nothing since the last checkpoint is saved; branch "
                              "from a checkpoint with --from, and --skip-batches or a lower "
                              "--train.learning-rate, or start afresh with a longer --train.warmup or "
                              "--model.norm pre",
                              symptom),
                  false) {}

TrainLoop::TrainLoop(const Run& run, Trainer& trainer, RunState& state, const std::string& trained_on,
                     const std::string& imported_from)
    : run_(run),
      settings_(run.settings),
      trainer_(trainer),
      state_(state),
      validator_(run.data, settings_, run.folder, data_stats_from(trained_on, "the data")),
      saver_({run.world,
              run.folder,
              settings_,
              {to_json_text(settings_.model), run.data.vocabulary().bytes(), trained_on,
               run.data.vocabulary().keeps_layout() ? 2 : 1, imported_from},
              *run.backend.device,
              trainer.state(),
              std::bind_front(&TrainLoop::time_save, this)},
             run.has_room_for_a_copy),
      walltime_(run.deadline, settings_, validator_.cost_in_steps()),
      progress_line_(settings_.train.steps, settings_.log_every, run.world.on_terminal(),
                     validator_.mixed_objective()) {}

void TrainLoop::save_now() {
  state_.progress = trainer_.progress();
  saver_.save(state_);
}

std::optional<std::string> TrainLoop::run_steps(bool validates_first) {
  run_.world.on_leader([&] {
    log_.emplace(run_.folder.metrics_file());
    events_.emplace(run_.folder);
  });
  if (validates_first) validate_before_training();
  last_traced_ = std::min(state_.progress.step + run_.trace.steps, settings_.train.steps);
  if (!run_.trace.file.empty()) trace_.emplace(run_.world, settings_.layout, trainer_.timeline(), run_.trace);
  last_save_ = host_seconds();
  try {
    while (!run_step()) {
    }
  } catch (const SharedError&) {
    saver_.finish();
    throw;
  }
  run_.world.on_leader([&] {
    log_->close();
    events_->close();
  });
  progress_line_.clear();
  if (run_.world.leads() && pauses_.size() > 1) {
    note("training paused {:.3f} s in total for {} intermediate checkpoint{}",
         std::accumulate(pauses_.begin(), pauses_.end() - 1, 0.0), pauses_.size() - 1,
         pauses_.size() > 2 ? "s" : "");
  }
  if (state_.is_final(settings_)) return std::nullopt;
  trainer_.rethrow_read_error();
  return cause_.value_or("signal");
}

/// Clocks and file systems differ from host to host, so only the leader looks at them.
ControlFlags TrainLoop::poll_flags(double step_began) {
  const double now = host_seconds();
  bool saves = false;
  bool trial_save = false;
  if (run_.world.leads()) {
    walltime_.time_step(now - step_began);
    if (!cause_ && walltime_.must_stop(now, trainer_.progress().step)) {
      trial_save = !walltime_.has_timed_a_save();
      if (!trial_save) cause_ = "time";
    }
    if (cause_ || stop_signalled() || now >= last_poll_ + stop_file_poll_seconds) {
      last_poll_ = now;
      if (fs::exists(run_.folder.stop_file())) cause_ = "stop file";
    }
    saves = settings_.saving.minutes > 0 && now >= last_save_ + 60 * settings_.saving.minutes;
  }
  const auto count = [](bool is_set) { return is_set ? 1.0 : 0.0; };
  return {count(cause_ || stop_signalled()), count(saves), count(saver_.is_busy()), count(trial_save)};
}

bool TrainLoop::run_step() {
  run_.world.set_task(fmt::format("step {}", trainer_.progress().step + 1));
  auto [metrics, flags] = trainer_.step(std::bind_front(&TrainLoop::poll_flags, this, host_seconds()));
  const int64_t step = metrics.step;
  state_.progress = trainer_.progress();
  if (flags.still_saving == 0) saver_.advance();
  if (step == settings_.train.steps || due(step, settings_.valid_every)) validate(metrics);
  if (log_) {
    metrics.epochs = run_.data.epochs(state_.progress.cursor);
    log_->append(metrics);
    events_->append(metrics);
    progress_line_.show(metrics);
  }
  if (trace_ && (flags.stop > 0 || step == last_traced_)) end_trace();
  check_for_divergence(metrics);
  // Weights that gave no finite gradient are never saved, so a stop waits for a step that is not skipped.
  if (metrics.skipped) return false;

  const bool is_best = state_.best.consider(metrics, settings_);
  // A larger budget goes on from this step, when the cool-down may have displaced the best so far.
  const bool is_last_stable = step == last_stable_step(settings_.train.lr);
  const int64_t best = state_.best.step;
  if (is_last_stable && best > 0 && !is_best && std::ranges::count(state_.milestones, best) == 0)
    state_.milestones.push_back(best);
  const bool is_milestone = is_last_stable || due(step, settings_.saving.milestone_every);
  if (is_milestone) state_.milestones.push_back(step);
  const bool is_last = flags.stop > 0 || state_.is_final(settings_);
  const bool waits_for_save = is_last || flags.trial_save > 0;
  if (!waits_for_save && !is_best && !is_milestone && flags.save == 0 &&
      !due(step, settings_.checkpoint.every)) {
    return false;
  }

  run_.world.set_task(fmt::format("the save of step {}", step));
  trainer_.synchronize();
  {
    const Phase phase(waits_for_save ? nullptr : &trainer_.timeline(), {"save"});
    saver_.save(state_, !waits_for_save);
  }
  last_save_ = host_seconds();
  const bool ends = is_last || (waits_for_save && is_out_of_time());
  if (ends && trace_) end_trace();
  return ends;
}

bool TrainLoop::is_out_of_time() {
  const std::string cause = run_.world.from_leader([&] {
    if (walltime_.must_stop(host_seconds(), state_.progress.step)) cause_ = "time";
    return cause_.value_or("");
  });
  return !cause.empty();
}

void TrainLoop::validate(StepMetrics& metrics) {
  const double began = host_seconds();
  run_.world.set_task(fmt::format("the validation of step {}", metrics.step));
  trainer_.synchronize();
  trainer_.with_model_weights([&] { metrics.validation = validator_.validate(trainer_); });
  walltime_.time_validation(host_seconds() - began);
}

/// No checkpoint holds these weights, so their scores count neither for the best one nor for the patience.
void TrainLoop::validate_before_training() {
  if (run_.data.validation_totals().pairs == 0) return;
  StepMetrics metrics{.epochs = 0};
  validate(metrics);
  run_.world.on_leader([&] {
    log_->append(metrics);
    events_->append(metrics);
    ProgressLine::show_validation(metrics);
  });
}

void TrainLoop::end_trace() {
  progress_line_.clear();
  trainer_.synchronize();
  trace_->write();
  trace_.reset();
}

void TrainLoop::check_for_divergence(const StepMetrics& metrics) {
  skipped_in_a_row_ = metrics.skipped ? skipped_in_a_row_ + 1 : 0;
  if (skipped_in_a_row_ == most_skipped_in_a_row) {
    throw Diverged(fmt::format("{} steps in a row had no finite gradient", skipped_in_a_row_));
  }
  if (metrics.skipped && metrics.step == settings_.train.steps) {
    throw Diverged("the last step had no finite gradient");
  }
  for (const ValidationScores& scores : metrics.validation) {
    if (!std::isfinite(scores.nll)) throw Diverged("the validation loss is not finite");
  }
}

void TrainLoop::time_save(const CheckpointSaver::Saved& saved) {
  walltime_.time_save(std::max(saved.seconds, saved.pause));
  pauses_.push_back(saved.pause);
}

}  // namespace heddle
