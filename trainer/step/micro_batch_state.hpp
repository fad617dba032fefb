/// One micro-batch's forward and backward through one chunk, for real or as a dry run.
#pragma once

#include "model/blocks/model_chunk.hpp"
#include "model/core/dry_run.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// The states and gradients that a micro-batch exchanges with the neighbouring stages.
struct MicroBatchState {
  /// Takes from `p2p_buffer` the tensors to receive into. The last chunk puts the loss's gradient there.
  MicroBatchState(const ModelChunk& its_chunk, const Batch& batch, const EngineShape& shape,
                  Arena& p2p_buffer);

  /// The last chunk adds its tokens' losses, with and without smoothing, to `loss_sums`.
  void forward(LayerContext& context, LossOptions loss_options, Tensor loss_sums);
  void backward(LayerContext& context, bool defers_weights) const;

  const ModelChunk& chunk;
  States states;
  States gradients;
};

struct ChunkProfile {
  int64_t p2p_bytes;
  ArenaSizes footprint;
  Work forward;
  Work backward;
  Work weights;  ///< what the backward has deferred
};

ChunkProfile dry_run_training(const ModelChunk& chunk, const EngineShape& shape, const RunSettings& settings,
                              Batch batch);

}  // namespace heddle
