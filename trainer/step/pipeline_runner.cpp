#include "trainer/step/pipeline_runner.hpp"

#include <utility>

namespace heddle {

namespace {

using enum Action::Kind;

constexpr Purpose for_activations{"a part of the activations", "lower --train.micro-batch-tokens"};

}  // namespace

PipelineRunner::PipelineRunner(const Engine& engine, std::span<const ModelChunk> chunks, Group& pipeline,
                               DataParallel& data_parallel, const RunSettings& settings, Timeline& timeline,
                               int64_t most_tokens)
    : engine_(engine),
      pipeline_(pipeline),
      data_parallel_(data_parallel),
      settings_(settings),
      timeline_(timeline) {
  const Batch largest = Batch::largest(most_tokens, settings.model.has_source(), engine.tensor.size());
  ArenaSizes shared;
  for (const ModelChunk& stage : chunks) {
    chunks_.push_back({stage, dry_run_training(stage, shape_of(engine), settings, largest)});
    shared.scratch = std::max(shared.scratch, chunks_.back().needs.footprint.scratch);
    shared.layer = std::max(shared.layer, chunks_.back().needs.footprint.layer);
  }
  scratch_ = Arena(engine.device, shared.scratch, for_activations);
  layer_ = Arena(engine.device, shared.layer, for_activations);
}

void PipelineRunner::reserve(const Schedule& schedule) {
  const auto grow = [&](std::vector<Arena>& arenas, int64_t count, int64_t bytes) {
    while (std::ssize(arenas) < count) arenas.emplace_back(engine_.device, bytes, for_activations);
  };
  int number = pipeline_.rank();
  for (Chunk& chunk : chunks_) {
    const InFlight room = room_needed(schedule, number, settings_.layout);
    grow(chunk.activations, room.computing, chunk.needs.footprint.kept);
    grow(chunk.mailboxes, room.in_all, chunk.needs.mailbox);
    number += pipeline_.size();
  }
}

void PipelineRunner::run(const Schedule& schedule, const Job& job) {
  reserve(schedule);
  for (Chunk& chunk : chunks_) chunk.micro_batches = std::vector<Underway>(job.micro_batches.size());
  for (const Action action : schedule) {
    Chunk& chunk = chunks_[action.chunk / pipeline_.size()];
    Underway& underway = chunk.micro_batches[action.micro_batch];
    if (!underway.flight) open_mailbox(chunk, action.micro_batch, job);
    action.computes() ? compute(action, chunk, job) : transfer(action, underway);
  }
  for (Chunk& chunk : chunks_) {
    for (int64_t i = 0; i < std::ssize(chunk.micro_batches); ++i) {
      await(chunk.micro_batches[i].states_leaving, "send states", i);
      await(chunk.micro_batches[i].gradients_leaving, "send gradients", i);
    }
  }
}

void PipelineRunner::compute(Action action, Chunk& chunk, const Job& job) {
  const int64_t i = action.micro_batch;
  Underway& underway = chunk.micro_batches[i];
  if (action.kind == weights) {
    const Phase phase(&timeline_, {.name = "weight gradients", .number = i});
    underway.context->run_weight_gradients();
  } else if (action.kind == forward) {
    await(underway.arriving, "receive states", i);
    open_pass(chunk, i, job);
    const Phase phase(&timeline_, {.name = "forward", .number = i});
    underway.flight->forward(*underway.context, job.objective, job.loss_sums);
  } else {
    await(underway.arriving, "receive gradients", i);
    const Phase phase(&timeline_, {.name = "backward", .number = i});
    underway.flight->backward(*underway.context, settings_.pipeline.schedule == ScheduleKind::zero_bubble);
  }
}

void PipelineRunner::transfer(Action action, Underway& underway) {
  const auto& [source, target] =
      action.carries_states() ? underway.flight->states : underway.flight->gradients;
  const auto direction = action.sends() ? Transfer::Direction::send : Transfer::Direction::receive;
  const int peer = action.peer() % pipeline_.size();
  const Phase phase(&timeline_, {action.sends() ? "start a send" : "start a receive", Activity::pipeline,
                                 action.micro_batch});
  Pending pending =
      pipeline_.exchange(std::array{Transfer{direction, peer, source}, Transfer{direction, peer, target}});
  if (!settings_.communication.overlap) return pending.wait();
  Pending& leaving = action.carries_states() ? underway.states_leaving : underway.gradients_leaving;
  (action.sends() ? leaving : underway.arriving) = std::move(pending);
}

/// What the mailbox's last user sends may lie in it.
void PipelineRunner::open_mailbox(Chunk& chunk, int64_t micro_batch, const Job& job) {
  if (const int64_t earlier = micro_batch - std::ssize(chunk.mailboxes); earlier >= 0) {
    await(chunk.micro_batches[earlier].states_leaving, "send states", earlier);
    await(chunk.micro_batches[earlier].gradients_leaving, "send gradients", earlier);
  }
  chunk.micro_batches[micro_batch].flight.emplace(chunk.stage, job.micro_batches[micro_batch],
                                                  shape_of(engine_),
                                                  chunk.mailboxes[micro_batch % chunk.mailboxes.size()]);
}

void PipelineRunner::open_pass(Chunk& chunk, int64_t micro_batch, const Job& job) {
  if (const int64_t earlier = micro_batch - std::ssize(chunk.activations); earlier >= 0) {
    await(chunk.micro_batches[earlier].states_leaving, "send states", earlier);
    chunk.micro_batches[earlier].context.reset();
  }
  const LayerContext::Mode mode{.dropout_stream = job.noise,
                                .recompute = settings_.train.recompute ? &layer_ : nullptr,
                                .timeline = &timeline_};
  LayerContext& context = chunk.micro_batches[micro_batch].context.emplace(
      engine_, chunk.activations[micro_batch % chunk.activations.size()], scratch_,
      job.micro_batches[micro_batch], mode);
  context.before_weights = [this](int64_t block) { data_parallel_.await_weights(block); };
  if (micro_batch + 1 == std::ssize(job.micro_batches)) {
    context.after_gradients = [this](int64_t block) { data_parallel_.start_reducing(block); };
  }
}

void PipelineRunner::await(Pending& pending, const char* name, int64_t micro_batch) {
  if (!pending) return;
  const Phase phase(&timeline_, {name, Activity::pipeline, micro_batch});
  std::exchange(pending, {}).wait();
}

}  // namespace heddle
