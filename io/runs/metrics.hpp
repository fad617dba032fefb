/// A run's metrics.jsonl: a line for each step, once, however often the run is resumed.
#pragma once

#include <optional>

#include "io/storage/files.hpp"

namespace heddle {

/// A number that is not finite is written as null.
struct StepMetrics {
  int64_t step = 0;
  double loss = 0;       ///< smoothed, in nats per target token, before the update
  double nll = 0;        ///< the same without smoothing
  double grad_norm = 0;  ///< before clipping
  double lr = 0;
  int64_t src_tokens = 0;
  int64_t tgt_tokens = 0;
  double seconds = 0;
  std::optional<double> valid_nll;
  bool skipped = false;  ///< no update was made
};

class MetricsLog {
 public:
  /// Keeps the whole lines up to `resumed_step`, which is 0 for a new run.
  MetricsLog(const fs::path& path, int64_t resumed_step);

  /// The line is visible to readers at once.
  void append(const StepMetrics& metrics);
  /// Call before committing a checkpoint, so that the lines up to it outlive a crash as it does.
  void sync() { file_.sync(); }

 private:
  File file_;
};

}  // namespace heddle
