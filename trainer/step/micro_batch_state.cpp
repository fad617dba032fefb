#include "trainer/step/micro_batch_state.hpp"

namespace heddle {

MicroBatchState::MicroBatchState(const ModelChunk& its_chunk, const Batch& batch, const EngineShape& shape,
                                 Arena& mailbox)
    : chunk(its_chunk) {
  mailbox.clear();
  if (!chunk.first()) states = chunk.empty_states(batch, shape, mailbox);
  gradients = chunk.empty_states(batch, shape, mailbox);
}

void MicroBatchState::forward(LayerContext& context, LossOptions objective, Tensor loss_sums) {
  states = chunk.forward(states, context);
  if (!chunk.last()) return;
  const Head::Loss loss = chunk.head().loss(states.target, objective, context);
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
                              const Batch& batch) {
  const bool defers = settings.pipeline.schedule == ScheduleKind::zero_bubble;
  Arena mailbox;
  MicroBatchState flight(chunk, batch, shape, mailbox);
  DryRun dry_run(shape);
  LayerContext context = dry_run.context(batch, true, settings.train.recompute);
  flight.forward(context, {}, {});
  const Work forward = dry_run.take_work();
  flight.backward(context, defers);
  const Work backward = dry_run.take_work();
  if (defers) context.run_weight_gradients();
  return {mailbox.peak(), dry_run.footprint(), forward, backward, dry_run.take_work()};
}

}  // namespace heddle
