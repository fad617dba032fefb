/// One micro-batch's way through one chunk, for real and in rehearsal.
#pragma once

#include "model/blocks/model_chunk.hpp"
#include "model/core/dry_run.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// What a micro-batch has come to, on its way forward and on its way back.
struct MicroBatchState {
  /// Takes the memory into which other stages send. The last chunk puts the loss's gradient there.
  MicroBatchState(const ModelChunk& its_chunk, const Batch& batch, const EngineShape& shape, Arena& mailbox);

  /// The last chunk adds its tokens' losses, with and without smoothing, to `loss_sums`.
  void forward(LayerContext& context, LossOptions objective, Tensor loss_sums);
  void backward(LayerContext& context, bool defers_weights) const;

  const ModelChunk& chunk;
  States states;
  States gradients;
};

struct ChunkProfile {
  int64_t mailbox;
  ArenaSizes footprint;
  Work forward;
  Work backward;
  Work weights;  ///< what the backward has put off
};

ChunkProfile dry_run_training(const ModelChunk& chunk, const EngineShape& shape, const RunSettings& settings,
                              const Batch& batch);

}  // namespace heddle
