#include "trainer/step/pipeline_runner.hpp"

#include <numeric>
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
  for (const ModelChunk& model : chunks) {
    chunks_.push_back({model, dry_run_training(model, shape_of(engine), settings, largest)});
    shared.scratch = std::max(shared.scratch, chunks_.back().profile.footprint.scratch);
    shared.layer = std::max(shared.layer, chunks_.back().profile.footprint.layer);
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
    const InFlight needed = buffers_needed(schedule, number, settings_.layout);
    grow(chunk.activations, needed.computing, chunk.profile.footprint.kept);
    grow(chunk.p2p_buffers, needed.in_all, chunk.profile.p2p_bytes);
    number += pipeline_.size();
  }
}

void PipelineRunner::run(const Schedule& schedule, const Inputs& inputs) {
  reserve(schedule);
  for (Chunk& chunk : chunks_) chunk.micro_batches = std::vector<MicroBatch>(inputs.micro_batches.size());
  data_parallel_.expect_blocks(blocks_read(schedule));
  for (const Action action : schedule) {
    if (inputs.micro_batches[action.micro_batch].target.empty()) {
      join_other_replicas(action, inputs);
      continue;
    }
    Chunk& chunk = chunks_[action.chunk / pipeline_.size()];
    MicroBatch& active = chunk.micro_batches[action.micro_batch];
    if (!active.state) take_p2p_buffer(chunk, action.micro_batch, inputs);
    action.computes() ? compute(action, chunk, inputs) : transfer(action, active);
  }
  for (Chunk& chunk : chunks_) {
    for (int64_t i = 0; i < std::ssize(chunk.micro_batches); ++i) await_sends(chunk, i);
  }
}

/// In the order in which a computation comes to them.
std::vector<int64_t> PipelineRunner::blocks_of(Action action) const {
  const Range range = chunks_[action.chunk / pipeline_.size()].model.blocks();
  std::vector<int64_t> blocks(action.computes() ? range.size() : 0);
  std::iota(blocks.begin(), blocks.end(), range.begin);
  if (action.kind != forward) std::ranges::reverse(blocks);
  return blocks;
}

std::vector<int64_t> PipelineRunner::blocks_read(const Schedule& schedule) const {
  std::vector<int64_t> blocks;
  for (const Action action : schedule) {
    if (action.kind != weights) std::ranges::copy(blocks_of(action), std::back_inserter(blocks));
  }
  return blocks;
}

/// For an empty micro-batch: the data-parallel calls that the model would make, and nothing else.
void PipelineRunner::join_other_replicas(Action action, const Inputs& inputs) {
  const bool last = action.micro_batch + 1 == std::ssize(inputs.micro_batches);
  const bool defers = settings_.pipeline.defers_weight_gradients();
  for (const int64_t block : blocks_of(action)) {
    if (action.kind != weights) data_parallel_.await_weights(block);
    if (action.kind != (defers ? weights : backward)) continue;
    data_parallel_.begin_gradients(block, last);
    data_parallel_.end_gradients(block, last);
  }
}

void PipelineRunner::compute(Action action, Chunk& chunk, const Inputs& inputs) {
  const int64_t i = action.micro_batch;
  MicroBatch& active = chunk.micro_batches[i];
  if (action.kind == weights) {
    const Phase phase(&timeline_, {.name = "weight gradients", .number = i});
    active.context->run_weight_gradients();
  } else if (action.kind == forward) {
    await(active.receiving, "receive states", i);
    open_context(chunk, i, inputs);
    const Phase phase(&timeline_, {.name = "forward", .number = i});
    active.state->forward(*active.context, inputs.loss_options, inputs.loss_sums);
  } else {
    await(active.receiving, "receive gradients", i);
    const Phase phase(&timeline_, {.name = "backward", .number = i});
    active.state->backward(*active.context, settings_.pipeline.defers_weight_gradients());
  }
}

void PipelineRunner::transfer(Action action, MicroBatch& active) {
  const auto& [source, target] = action.carries_states() ? active.state->states : active.state->gradients;
  const auto direction = action.sends() ? Transfer::Direction::send : Transfer::Direction::receive;
  const int peer = action.peer() % pipeline_.size();
  const Phase phase(&timeline_, {action.sends() ? "start a send" : "start a receive", Activity::pipeline,
                                 action.micro_batch});
  Pending pending = pipeline_.send_receive(
      std::array{Transfer{direction, peer, source}, Transfer{direction, peer, target}});
  if (!settings_.communication.overlap) return pending.wait();
  Pending& sending = action.carries_states() ? active.sending_states : active.sending_gradients;
  (action.sends() ? sending : active.receiving) = std::move(pending);
}

void PipelineRunner::take_p2p_buffer(Chunk& chunk, int64_t micro_batch, const Inputs& inputs) {
  // The buffer's last user may still be sending from it.
  const int64_t buffers = std::ssize(chunk.p2p_buffers);
  if (micro_batch >= buffers) await_sends(chunk, micro_batch - buffers);
  chunk.micro_batches[micro_batch].state.emplace(chunk.model, inputs.micro_batches[micro_batch],
                                                 shape_of(engine_), chunk.p2p_buffers[micro_batch % buffers]);
}

void PipelineRunner::open_context(Chunk& chunk, int64_t micro_batch, const Inputs& inputs) {
  if (const int64_t earlier = micro_batch - std::ssize(chunk.activations); earlier >= 0) {
    await(chunk.micro_batches[earlier].sending_states, "send states", earlier);
    chunk.micro_batches[earlier].context.reset();
  }
  const LayerContext::Mode mode{.dropout_stream = inputs.dropout_stream,
                                .recompute = settings_.train.recompute ? &layer_ : nullptr,
                                .timeline = &timeline_,
                                .overlap = settings_.communication.overlap};
  LayerContext& context = chunk.micro_batches[micro_batch].context.emplace(
      engine_, chunk.activations[micro_batch % chunk.activations.size()], scratch_,
      inputs.micro_batches[micro_batch], mode);
  context.before_weights = [this](int64_t block) { data_parallel_.await_weights(block); };
  const bool last = micro_batch + 1 == std::ssize(inputs.micro_batches);
  context.before_gradients = [this, last](int64_t block) { data_parallel_.begin_gradients(block, last); };
  context.after_gradients = [this, last](int64_t block) { data_parallel_.end_gradients(block, last); };
}

void PipelineRunner::await_sends(Chunk& chunk, int64_t micro_batch) {
  await(chunk.micro_batches[micro_batch].sending_states, "send states", micro_batch);
  await(chunk.micro_batches[micro_batch].sending_gradients, "send gradients", micro_batch);
}

void PipelineRunner::await(Pending& pending, const char* name, int64_t micro_batch) {
  if (!pending) return;
  const Phase phase(&timeline_, {name, Activity::pipeline, micro_batch});
  std::exchange(pending, {}).wait();
}

}  // namespace heddle
