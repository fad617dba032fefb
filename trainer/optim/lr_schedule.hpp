/// Learning-rate schedules: a linear warm-up to a peak, then a decay.
#pragma once

#include <cmath>
#include <numbers>

#include "parallel/core/range.hpp"

namespace heddle {

enum class LrSchedule { inverse_sqrt, linear, cosine };

struct LrSettings {
  int64_t warmup = 4000;
  double peak = 0;
  LrSchedule schedule = LrSchedule::inverse_sqrt;
  int64_t decay_steps = 0;  ///< the step at which a linear or cosine schedule reaches 0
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
  const double left = std::max(0.5, static_cast<double>(lr.decay_steps - step)) /
                      static_cast<double>(lr.decay_steps - lr.warmup);
  return lr.peak * (lr.schedule == LrSchedule::linear ? left : (1 - std::cos(std::numbers::pi * left)) / 2);
}

}  // namespace heddle
