#include "trainer/run/walltime_guard.hpp"

#include <ctime>

namespace heddle {

namespace {

constexpr double slow_bytes_per_second = 100e6;
constexpr double margin = 1.5;

/// A slow step is remembered for about twenty others.
constexpr double step_time_decay = 0.95;

/// For the ranks to exit, and the batch script to requeue.
constexpr double seconds_to_exit = 10;

}  // namespace

WalltimeGuard::WalltimeGuard(double deadline, const RunSettings& settings, double validation_steps)
    : deadline_(deadline),
      settings_(settings),
      validation_steps_(validation_steps),
      checkpoint_bytes_(static_cast<double>(checkpoint_bytes(settings.model, settings.train.optimizer)) /
                        settings.layout.ranks()) {}

void WalltimeGuard::time_step(double seconds) { step_ = std::max(step_time_decay * step_, seconds); }

bool WalltimeGuard::must_stop(double now, int64_t step) const {
  const auto validation_at = [&](int64_t at) {
    const bool validates = at == settings_.train.steps || due(at, settings_.valid_every);
    return validates ? validation_.value_or(validation_steps_ * step_) : 0;
  };
  // The last save may have to wait for one that is under way.
  const double saves = 2 * save_.value_or(checkpoint_bytes_ / slow_bytes_per_second);
  return now + margin * (validation_at(step) + step_ + validation_at(step + 1) + saves) >= deadline_;
}

double deadline_of(double start, double budget) {
  double deadline = budget > 0 ? start + budget : WalltimeGuard::no_deadline;
  const char* end = std::getenv("SLURM_JOB_END_TIME");
  if (const double epoch = end == nullptr ? 0 : std::strtod(end, nullptr); epoch > 0) {
    const double left = epoch - static_cast<double>(std::time(nullptr));
    deadline = std::min(deadline, host_seconds() + left - seconds_to_exit);
  }
  return deadline;
}

}  // namespace heddle
