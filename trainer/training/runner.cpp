#include "trainer/training/runner.hpp"

#include <fmt/core.h>

namespace heddle {

using enum Action::Kind;

Runner::Runner(const Engine& engine, const Stage& stage, Group& pipeline, int64_t most_tokens,
               int64_t in_flight)
    : engine_(engine), stage_(stage), pipeline_(pipeline), slots_(in_flight) {
  const Footprint needed =
      rehearse(engine, Batch::largest(most_tokens, engine.tensor.size()), true, [&](Pass& pass) {
        Flight flight{.states = stage.empty_states(pass), .gradients = stage.empty_states(pass)};
        run_forward(flight, pass, {});
        run_backward(flight, pass);
      });
  const std::string what = fmt::format("part of the activations, which take {:.2f} GB in all",
                                       gigabytes(needed.scratch + in_flight * needed.kept));
  const Purpose purpose{what, "lower --train.micro-batch-tokens"};
  scratch_ = Arena(engine.device, needed.scratch, purpose);
  for (Slot& slot : slots_) slot.kept = Arena(engine.device, needed.kept, purpose);
}

void Runner::run(const Schedule& schedule, const Job& job) {
  for (Slot& slot : slots_) slot.micro_batch = -1;
  for (const std::span<const Action> turn : turns(schedule)) {
    const Action& action = turn.front();
    Slot& slot = slot_of(action.micro_batch, job);
    switch (action.kind) {
      case forward: run_forward(slot.flight, *slot.pass, job); break;
      case backward: run_backward(slot.flight, *slot.pass); break;
      default: transfer(turn, job);
    }
  }
}

Runner::Slot& Runner::slot_of(int64_t micro_batch, const Job& job) {
  Slot& slot = slots_[micro_batch % slots_.size()];
  if (slot.micro_batch != micro_batch) {
    slot.micro_batch = micro_batch;
    slot.pass =
        std::make_unique<Pass>(engine_, slot.kept, scratch_, job.micro_batches[micro_batch], job.mode);
  }
  return slot;
}

void Runner::run_forward(Flight& flight, Pass& pass, const Job& job) const {
  const Phase phase(engine_.device, "forward");
  flight.states = stage_.forward(flight.states, pass);
  if (!stage_.last()) return;
  const Output::Loss loss = stage_.output().loss(flight.states.target, job.objective, pass);
  pass.run(ColumnSums{loss.per_token, job.loss_sums});
  const Tensor& source = flight.states.source;
  if (pass.training()) flight.gradients = {pass.zeroed(pass.keep(source.rows, source.cols)), loss.gradient};
}

void Runner::run_backward(const Flight& flight, Pass& pass) const {
  const Phase phase(engine_.device, "backward");
  stage_.backward(flight.gradients, pass);
}

void Runner::transfer(std::span<const Action> actions, const Job& job) {
  const Phase phase(engine_.device, "transfer");
  std::vector<Transfer> transfers;
  for (const Action& action : actions) {
    Slot& slot = slot_of(action.micro_batch, job);
    const bool onward = action.kind == send_states || action.kind == receive_states;
    States& pair = onward ? slot.flight.states : slot.flight.gradients;
    if (!action.sends()) pair = stage_.empty_states(*slot.pass);
    const auto direction = action.sends() ? Transfer::Direction::send : Transfer::Direction::receive;
    for (const Tensor& tensor : {pair.source, pair.target}) {
      transfers.push_back({direction, action.peer(pipeline_.rank()), tensor});
    }
  }
  pipeline_.exchange(transfers).wait();
}

}  // namespace heddle
