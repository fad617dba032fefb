/// A run's metrics as TensorBoard reads them: one event file, with a scalar for each number of metrics.jsonl.
#pragma once

#include "io/runs/metrics.hpp"
#include "io/runs/run_folder.hpp"

namespace heddle {

class EventLog {
 public:
  /// Writes the steps that metrics.jsonl has so far into a new file, and empties the last job's file. So
  /// each step is there once, and a TensorBoard that is watching starts over too.
  explicit EventLog(const RunFolder& run);

  void append(const StepMetrics& metrics);
  void close() { file_.close(); }

 private:
  fs::path path_;
  File file_;
};

}  // namespace heddle
