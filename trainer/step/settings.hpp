/// The settings of a training run, with the paper's defaults. Each field needs a row in
/// launch/settings/table.cpp.
#pragma once

#include <set>

#include "io/data/objective.hpp"
#include "io/runs/retention.hpp"
#include "io/scoring/tokenizer.hpp"
#include "model/backend/backend.hpp"
#include "parallel/data/data_parallel.hpp"
#include "parallel/mesh/layout.hpp"
#include "parallel/pipeline/schedule.hpp"
#include "trainer/optim/lr_schedule.hpp"
#include "trainer/optim/optimizer.hpp"

namespace heddle {

struct DataSettings {
  std::vector<double> weights;  ///< of the datasets; none: by their sizes
  double fraction = 1;
  double split_probability = 0;  ///< of subword regularisation
};

/// A run's length in other units than steps. One of them at most is not 0.
struct Budget {
  double tokens = 0;  ///< of the targets
  double flops = 0;
  double epochs = 0;

  explicit operator bool() const { return tokens > 0 || flops > 0 || epochs > 0; }
};

struct TrainSettings {
  static constexpr int64_t most_steps = 1'000'000'000;

  std::optional<Objective> objective;  ///< on monolingual text; none for the usual one of the model's kind
  int64_t steps = 100000;
  int64_t batch_tokens = 25000;
  int64_t micro_batch_tokens = 1;
  bool recompute = false;
  DType precision = DType::fp32;
  uint64_t seed = 1;
  double label_smoothing = 0.1;
  LrSettings lr;
  OptimizerSettings optimizer;
  double r_drop = 0;  ///< the weight α of its divergence; 0 for none

  /// Of each example that a step runs, with different dropout masks.
  int copies() const { return r_drop > 0 ? 2 : 1; }
};

struct PipelineSettings {
  ScheduleKind schedule = ScheduleKind::one_forward_one_backward;
  int chunks = 1;                      ///< in each stage
  std::vector<int64_t> cuts;           ///< the block at which each chunk but the first begins
  std::vector<std::string> cut_names;  ///< the same blocks, as parallel.cuts spells them

  bool defers_weight_gradients() const { return schedule == ScheduleKind::zero_bubble; }
};

/// The saves that come on top of the regular ones, and how saves are made.
struct SaveSettings {
  double minutes = 10;          ///< the longest time between two; 0 for any
  int64_t milestone_every = 0;  ///< 0 for none
  bool background = true;       ///< where there is room for it
};

struct MachineSettings {
  DeviceKind device = DeviceKind::cpu;
  int threads = 1;
  double memory = 1;                        ///< gigabytes
  double timeout = World::default_timeout;  ///< seconds
};

enum class Metric { loss, bleu, chrf, accuracy, macro_f1 };

struct RunSettings {
  ModelConfig model;
  TrainSettings train;
  Layout layout;
  PipelineSettings pipeline;
  CommunicationSettings communication;
  Retention checkpoint{.every = 1000, .keep = 2, .average = 1};
  SaveSettings saving;
  double time_budget = 0;  ///< seconds for each job; 0 for any
  int64_t valid_every = 1000;
  std::optional<bool> valid_at_start;  ///< none: if the run begins with another model's weights
  bool valid_bleu = false;
  int64_t valid_beam = 4;
  TokenizerChoice valid_tokenizer;
  Metric valid_metric = Metric::loss;
  int64_t patience = 0;  ///< validations in a row that may miss the best score; 0 for any
  int64_t log_every = 100;
  DataSettings data;
  MachineSettings machine;

  // What the automatic values above were chosen from.
  int64_t layers = 6;  ///< of each stack whose own depth is not given
  Budget budget;
  double warmup_per_parameter = 0;  ///< target tokens; 0 for no such rule
  bool fine_tuning = false;
  bool measured_layout = false;  ///< parallel.auto
  bool fitted_layout = false;    ///< parallel.fit
  bool tensor_across_nodes = true;
  std::set<std::string> chosen;  ///< the keys of those values
};

/// Whether ZeRO-3 is in effect, which it is not for a single replica.
inline bool shards_weights(const RunSettings& settings) {
  return settings.communication.zero == 3 && settings.layout.data > 1;
}

inline bool due(int64_t step, int64_t every) { return every > 0 && step % every == 0; }

/// Whether enough checkpoints are saved before the end for background saving to be worth its memory.
inline bool saves_on_the_way(const RunSettings& settings) {
  const auto comes = [&](int64_t every) { return every > 0 && every < settings.train.steps; };
  return comes(settings.checkpoint.every) || comes(settings.saving.milestone_every) ||
         comes(settings.valid_every) ||
         (settings.saving.minutes > 0 && settings.saving.minutes < SaveSettings().minutes);
}

/// What memory and time depend on in the data. The defaults are about those of WMT14 English to German.
struct Workload {
  double target_tokens = 30;  ///< in the mean sentence
  double source_ratio = 1;    ///< source tokens for each of them
  int64_t longest = 257;
  int64_t epoch_tokens = 135'000'000;  ///< target tokens, after which a batch must end
  int readers = 1;                     ///< threads of each rank that fetch it
  int64_t window_bytes = 0;            ///< that a rank's host holds of it
  int64_t stored_bytes = 0;            ///< of all the training pairs
};

/// The source tokens that validation translates at a time, so that a search's memory follows training's.
inline int64_t search_tokens(const RunSettings& settings) {
  return std::clamp<int64_t>(settings.train.micro_batch_tokens / settings.valid_beam, 1, 2048);
}

}  // namespace heddle
