/// What a user sees of training: one line that keeps changing on a terminal, and plain lines in a log.
#pragma once

#include "io/runs/metrics.hpp"

namespace heddle {

/// Such as 4m05s, 3h20m or 2d04h.
std::string duration(double seconds);

class ProgressLine {
 public:
  /// The objective is named after each training loss, unless it is empty.
  ProgressLine(int64_t last_step, int64_t log_every, bool terminal, std::string objective)
      : last_step_(last_step), log_every_(log_every), terminal_(terminal), objective_(std::move(objective)) {}
  ~ProgressLine() { clear(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void show(const StepMetrics& metrics);
  static void show_validation(const StepMetrics& metrics);

  /// Makes way for another message.
  void clear();

 private:
  /// Sums over the steps since the last logged line.
  struct Window {
    double steps = 0;
    double seconds = 0;
    double tokens = 0;
    double labels = 0;
    double nll = 0;  ///< without label smoothing, as validation has it
  };

  std::string describe(const StepMetrics& metrics) const;

  int64_t last_step_;
  int64_t log_every_;
  bool terminal_;
  std::string objective_;
  bool first_ = true;
  bool showing_ = false;
  Window window_;
};

}  // namespace heddle
