/// A run's metrics.jsonl: a line for each step, once, however often the run is resumed.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <vector>

#include "io/storage/files.hpp"

namespace heddle {

/// A step's seconds in the mean over the ranks. They add up to the whole.
struct TimeSpent {
  double compute = 0;
  double tensor_wait = 0;
  double pipeline_wait = 0;
  double data_wait = 0;
  double input_wait = 0;  ///< for the next batch
};

/// The tokeniser of a BLEU whose line names none.
constexpr const char* unnamed_tokenizer = "13a";

struct ValidationScores {
  std::string set;  ///< its name; none for the first
  double nll;
  std::optional<double> bleu;
  std::optional<double> chrf;
  std::string tokenizer = unnamed_tokenizer;  ///< of that BLEU
  std::string objective;                      ///< of the loss, for the log of a run that has several
  std::optional<double> accuracy = {};        ///< from 0 to 1, as is the next
  std::optional<double> macro_f1 = {};
};

/// A number that is not finite is written as null. Step 0 is the validation before training, and its line has
/// nothing else.
struct StepMetrics {
  int64_t step = 0;
  double loss = 0;       ///< smoothed, in nats per target token, before the update
  double nll = 0;        ///< the same without smoothing
  double grad_norm = 0;  ///< before clipping
  double lr = 0;
  int64_t src_tokens = 0;
  int64_t tgt_tokens = 0;
  double seconds = 0;
  TimeSpent spent;
  double model_flops = 0;  ///< over all ranks
  int64_t peak_bytes = 0;  ///< of the rank that has held most
  std::vector<ValidationScores> validation;
  bool skipped = false;          ///< no update was made
  std::optional<double> epochs;  ///< by the end of the step; its key is "passes"
};

/// A step's line.
using MetricsRecord = nlohmann::ordered_json;
MetricsRecord record_of(const StepMetrics& metrics);

/// Gives each whole line of a log, which another job may be writing, or have yet to begin.
void read_records(const fs::path& log, const std::function<void(const MetricsRecord&)>& take);

/// The same as numbers, with NaN for null, and with the scores of the first validation set alone.
std::vector<StepMetrics> read_metrics(const fs::path& log);

class MetricsLog {
 public:
  /// Goes on at the end.
  explicit MetricsLog(const fs::path& path) : file_(path, File::Mode::append) {}
  /// Keeps the whole lines up to `resumed_step`, which is negative for a new run.
  MetricsLog(const fs::path& path, int64_t resumed_step);

  /// The line is visible to readers at once.
  void append(const StepMetrics& metrics);
  void close() { file_.close(); }

 private:
  File file_;
};

struct RecentSteps {
  int64_t step = 0;
  double seconds_per_step = 0;
};

/// From a log's last lines, which another job may be writing. Zeros if it has none.
RecentSteps recent_steps(const fs::path& log);

}  // namespace heddle
