/// One rank's part of a training step, and of a validation. It knows nothing of files.
#pragma once

#include <map>

#include "io/data/batch_sampler.hpp"
#include "model/backend/backend.hpp"
#include "model/inference/model_view.hpp"
#include "parallel/data/bucket.hpp"
#include "parallel/mesh/world.hpp"
#include "trainer/optim/distributed_optimizer.hpp"
#include "trainer/step/micro_batches.hpp"
#include "trainer/step/pipeline_runner.hpp"
#include "trainer/step/rank_model.hpp"
#include "trainer/step/step_stats.hpp"
#include "trainer/step/traced_kernels.hpp"

namespace heddle {

/// How far training has come. With the optimizer's state, this is all that resuming needs.
struct Progress {
  int64_t step = 0;
  int64_t updates = 0;  ///< the steps that were not skipped
  DataCursor cursor;
  int64_t ema_updates = 0;
  bool changed = false;  ///< whether a setting that affects the result has changed on the way
};

/// All ranks make each call together, except the constructor and `state`.
class Trainer {
 public:
  struct Step {
    StepMetrics metrics;
    ControlFlags flags;  ///< of all ranks; one that could not read the next batch sets `stop`
  };

  /// Gives the run's batches in order, from the cursor on. All ranks call it together.
  using NextBatch = std::function<GlobalBatch()>;

  /// Takes the memory that training will need. The arguments must outlive it.
  Trainer(const World& world, const Backend& backend, const DeviceMesh& mesh, const RunSettings& settings,
          const Workload& workload, NextBatch next_batch);

  /// With these weights, or else with random ones.
  void start_afresh(const ShardSource& weights = {});
  void resume(const ShardSource& checkpoint, Progress progress);
  /// What `resume` will ask the checkpoint for, in this order.
  std::vector<TensorShard> shards_to_resume(const Progress& progress) const {
    return shards_of(optimizer_.state_to_load(progress.ema_updates > 0));
  }
  std::vector<ShardView> state() const { return optimizer_.state(); }

  /// A step whose gradient is not finite leaves the weights as they are. The new weights may still be in
  /// transit when it returns. `poll_flags` is called once, after the backward.
  Step step(const std::function<ControlFlags()>& poll_flags);

  /// Throws on all ranks if any could not read it. The error waits until now so that the last step is saved.
  void rethrow_read_error();

  /// Waits for the new weights and the device. After a step, it must precede anything but another step.
  void synchronize();

  /// Does the work with the weights that a checkpoint would give as the model: their EMA, if there is one.
  void with_model_weights(const std::function<void()>& work);

  /// The mean negative log-likelihood of the labels.
  double validate(const Corpus& corpus);

  /// The weights in training, for inference.
  ModelView view(const Vocabulary& vocabulary, const std::optional<TrainingDataStats>& trained_on = {}) {
    return {world_,     settings_.layout, engine_,    *mesh_.pipeline,     model_.chunks,
            vocabulary, settings_.model,  trained_on, data_parallel_.get()};
  }

  const Progress& progress() const { return progress_; }
  const Parameters& parameters() const { return model_.parameters; }
  Timeline& timeline() { return timeline_; }

 private:
  struct Prefetched {
    GlobalBatch batch;
    std::vector<Batch> own;      ///< this replica's micro-batches
    std::vector<bool> embedded;  ///< as DataParallel::expect_tokens takes them
  };

  void prepare_first_step();
  void prefetch_batch();
  const Schedule& schedule(ScheduleKind kind, int64_t micro_batches);
  void run_pipeline(std::span<const Batch> batches, std::optional<Random> dropout_stream,
                    LossOptions options);
  StepStats reduce_stats(double began, const std::function<ControlFlags()>& poll_flags);
  void update_weights(const StepMetrics& metrics);

  const World& world_;
  const DeviceMesh& mesh_;
  const RunSettings& settings_;
  MicroBatchSizes sizes_;
  ModelFlops model_flops_;
  std::vector<ChunkCost> block_flops_;
  Timeline timeline_;
  TracedKernels kernels_;
  Engine engine_;
  RankModel model_;
  Replicas replicas_;
  std::unique_ptr<DataParallel> data_parallel_;
  DistributedOptimizer optimizer_;
  PipelineRunner runner_;
  Arena sums_memory_;
  Tensor sums_;  ///< this rank's terms of the loss, the nll and the squared norm
  std::map<std::pair<ScheduleKind, int64_t>, Schedule> schedules_;
  Progress progress_;
  NextBatch next_batch_;
  Prefetched prefetched_;
  std::exception_ptr read_error_;
  bool stopping_ = false;
};

}  // namespace heddle
