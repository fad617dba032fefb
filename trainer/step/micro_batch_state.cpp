#include "trainer/step/micro_batch_state.hpp"

namespace heddle {

MicroBatchState::MicroBatchState(const ModelChunk& its_chunk, const Batch& batch, const EngineShape& shape,
                                 Arena& p2p_buffer)
    : chunk(its_chunk) {
  p2p_buffer.clear();
  if (!chunk.first()) states = chunk.empty_states(batch, shape, p2p_buffer);
  gradients = chunk.empty_states(batch, shape, p2p_buffer);
}

void MicroBatchState::forward(LayerContext& context, LossOptions loss_options, Tensor loss_sums) {
  states = chunk.forward(states, context);
  if (!chunk.last()) return;
  const Head::Loss loss = chunk.head().loss(states.target, loss_options, context);
  context.run(ColumnSums{loss.per_token, loss_sums});
  if (!context.training()) return;
  context.memory.zeroed(gradients.source);
  context.memory.copy(loss.gradient, gradients.target);
}

void MicroBatchState::backward(LayerContext& context, bool defers_weights) const {
  if (defers_weights) context.defer_weight_gradients();
  chunk.backward(gradients, context);
}

ChunkProfile dry_run_training(const ModelChunk& chunk, const EngineShape& shape, const RunSettings& settings,
                              Batch batch) {
  batch.copies = settings.train.copies();
  const bool defers = settings.pipeline.defers_weight_gradients();
  Arena p2p_buffer;
  MicroBatchState state(chunk, batch, shape, p2p_buffer);
  DryRun dry_run(shape);
  LayerContext context = dry_run.context(batch, true, settings.train.recompute);
  state.forward(context, {}, {});
  const Work forward = dry_run.take_work();
  state.backward(context, defers);
  const Work backward = dry_run.take_work();
  if (defers) context.run_weight_gradients();
  return {p2p_buffer.peak(), dry_run.footprint(), forward, backward, dry_run.take_work()};
}

}  // namespace heddle
