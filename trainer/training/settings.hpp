/// Everything that a training run is told, with nothing left to choose. The defaults are the paper's.
#pragma once

#include "io/runs/retention.hpp"
#include "model/config.hpp"
#include "parallel/groups/layout.hpp"

namespace heddle {

struct AdamSettings {
  double beta1 = 0.9;
  double beta2 = 0.98;
  double epsilon = 1e-9;
};

struct TrainSettings {
  int64_t steps = 100000;
  int64_t batch_tokens = 25000;
  int64_t micro_batch_tokens = 0;
  DType precision = DType::fp32;
  uint64_t seed = 1;
  int64_t warmup = 4000;
  double learning_rate = 0;  ///< at its peak
  double label_smoothing = 0.1;
  double clip_norm = 0;  ///< 0 for none
  AdamSettings adam;
};

enum class ScheduleKind { one_forward_one_backward };

struct RunSettings {
  ModelConfig model;
  TrainSettings train;
  Layout layout;
  ScheduleKind schedule = ScheduleKind::one_forward_one_backward;
  Retention checkpoint{.every = 1000, .keep = 2, .average = 1};
  int64_t valid_every = 1000;
  int64_t log_every = 100;
};

/// The peak of the paper's d_model^-0.5 · min(step^-0.5, step · warmup^-1.5).
inline double paper_peak_rate(int64_t d_model, int64_t warmup) {
  return 1 / std::sqrt(static_cast<double>(d_model) * static_cast<double>(warmup));
}

/// That schedule, scaled to the run's peak. Steps count from 1.
inline double learning_rate(const TrainSettings& train, int64_t step) {
  const double warmed = static_cast<double>(step) / static_cast<double>(train.warmup);
  return train.learning_rate * std::min(warmed, 1 / std::sqrt(warmed));
}

}  // namespace heddle
