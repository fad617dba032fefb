/// One rank's part of a training step, and of a validation. It knows nothing of files.
#pragma once

#include "io/data/batches.hpp"
#include "io/runs/metrics.hpp"
#include "parallel/groups/world.hpp"
#include "trainer/backend/backend.hpp"
#include "trainer/training/optimizer.hpp"
#include "trainer/training/runner.hpp"

namespace heddle {

/// How far training has come. With the weights and moments, this is all that resuming needs.
struct Progress {
  int64_t step = 0;
  int64_t updates = 0;  ///< the steps that were not skipped
  Cursor cursor;
};

/// Each stage's run of the model's blocks.
std::vector<Range> stage_cuts(const RunSettings& settings, const Corpus& training);

/// All ranks make each call together, except the constructor and `save`.
class Trainer {
 public:
  struct Step {
    StepMetrics metrics;
    bool stop;  ///< whether any rank wanted to
  };

  /// Takes all the memory that training will need. The arguments must outlive it.
  Trainer(const World& world, const Backend& backend, const Grid& grid, const RunSettings& settings,
          const Corpus& training, const Corpus& validation);

  void start_afresh();
  void resume(const ShardSource& checkpoint, Progress progress);
  void save(const ShardSink& sink) const { optimizer_.save(sink); }

  /// A step whose gradient is not finite leaves the weights as they are.
  Step step(const std::function<bool()>& wants_to_stop);

  /// The mean negative log-likelihood of the validation set's target tokens.
  double validate();

  const Progress& progress() const { return progress_; }
  const Parameters& parameters() const { return parameters_; }

 private:
  struct Totals {
    double loss;
    double nll;
    double squared_norm;
    bool stop;
  };

  /// A step's pairs, and this replica's share of them.
  struct Upcoming {
    Draw draw;
    std::vector<Batch> batches;
  };

  using MakeSchedule = Schedule (*)(int, int, int64_t);

  Upcoming draw_upcoming() const;
  std::vector<Batch> own_batches(std::span<const Pair> pairs) const;
  void run(std::span<const Batch> batches, MakeSchedule make_schedule, Pass::Mode mode, Objective objective);
  Totals sum_over_ranks(const std::function<bool()>& wants_to_stop);

  const World& world_;
  const Grid& grid_;
  const RunSettings& settings_;
  const Corpus& training_;
  const Corpus& validation_;
  Engine engine_;
  Parameters parameters_;
  Stage stage_;
  Optimizer optimizer_;
  Runner runner_;
  Arena sums_memory_;
  Tensor sums_;  ///< this rank's terms of the loss, the nll and the squared norm
  Progress progress_;
  Upcoming upcoming_;  ///< at the cursor
};

}  // namespace heddle
