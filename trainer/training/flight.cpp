#include "trainer/training/flight.hpp"

namespace heddle {

Flight::Flight(const Stage& its_chunk, const Batch& batch, const EngineShape& shape, Arena& mailbox)
    : chunk(its_chunk) {
  mailbox.clear();
  if (!chunk.first()) states = chunk.empty_states(batch, shape, mailbox);
  gradients = chunk.empty_states(batch, shape, mailbox);
}

void Flight::forward(Pass& pass, Objective objective, Tensor loss_sums) {
  states = chunk.forward(states, pass);
  if (!chunk.last()) return;
  const Output::Loss loss = chunk.output().loss(states.target, objective, pass);
  pass.run(ColumnSums{loss.per_token, loss_sums});
  if (!pass.training()) return;
  pass.zeroed(gradients.source);
  pass.copy(loss.gradient, gradients.target);
}

void Flight::backward(Pass& pass, bool defers_weights) const {
  if (defers_weights) pass.defer_weight_gradients();
  chunk.backward(gradients, pass);
}

Rehearsed rehearse_training(const Stage& chunk, const EngineShape& shape, const RunSettings& settings,
                            const Batch& batch) {
  const bool defers = settings.pipeline.schedule == ScheduleKind::zero_bubble;
  Arena mailbox;
  Flight flight(chunk, batch, shape, mailbox);
  Rehearsal rehearsal(shape);
  Pass pass = rehearsal.pass(batch, true, settings.train.recompute);
  flight.forward(pass, {}, {});
  const Work forward = rehearsal.take_work();
  flight.backward(pass, defers);
  const Work backward = rehearsal.take_work();
  if (defers) pass.run_deferred();
  return {mailbox.peak(), rehearsal.footprint(), forward, backward, rehearsal.take_work()};
}

}  // namespace heddle
