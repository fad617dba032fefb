/// Learning-rate schedules: a linear warm-up to a peak, then a decay.
#pragma once

#include <cmath>
#include <numbers>

#include "parallel/core/range.hpp"

namespace heddle {

enum class LrSchedule { inverse_sqrt, linear, cosine, wsd };

struct LrSettings {
  int64_t warmup = 4000;
  double peak = 0;
  LrSchedule schedule = LrSchedule::inverse_sqrt;
  int64_t decay_steps = 0;  ///< the step at which any schedule but inverse_sqrt reaches 0
  double cooldown = 0.2;    ///< the fraction of those steps over which wsd falls
};

/// The peak of the paper's d_model^-0.5 · min(step^-0.5, step · warmup^-1.5).
inline double paper_peak_lr(int64_t d_model, int64_t warmup) {
  return 1 / std::sqrt(static_cast<double>(d_model) * static_cast<double>(warmup));
}

/// Steps count from 1.
inline double learning_rate(const LrSettings& lr, int64_t step) {
  const double warmed = static_cast<double>(step) / static_cast<double>(lr.warmup);
  if (step <= lr.warmup || lr.schedule == LrSchedule::inverse_sqrt) {
    return lr.peak * std::min(warmed, 1 / std::sqrt(warmed));
  }
  if (step > lr.decay_steps) return 0;
  // The last step counts as half a step before the end, so that it learns too.
  const double steps_left = std::max(0.5, static_cast<double>(lr.decay_steps - step));
  const double left = steps_left / static_cast<double>(lr.decay_steps - lr.warmup);
  if (lr.schedule == LrSchedule::cosine) return lr.peak * (1 - std::cos(std::numbers::pi * left)) / 2;
  if (lr.schedule == LrSchedule::linear) return lr.peak * left;
  return lr.peak * std::clamp(steps_left / (lr.cooldown * static_cast<double>(lr.decay_steps)), left, 1.0);
}

/// The last step of a wsd schedule before its cool-down, after which it is like one of any greater length. 0
/// if there is none.
inline int64_t last_stable_step(const LrSettings& lr) {
  if (lr.schedule != LrSchedule::wsd || lr.decay_steps <= lr.warmup) return 0;
  const double cooling = std::ceil(lr.cooldown * static_cast<double>(lr.decay_steps));
  return std::max(lr.warmup, lr.decay_steps - static_cast<int64_t>(cooling));
}

/// Until it has, the end of the decay has affected no step.
inline bool has_decayed(const LrSettings& lr, int64_t step) {
  return step > lr.warmup && learning_rate(lr, step) < lr.peak;
}

}  // namespace heddle
