#include "model/inference/inference_session.hpp"

#include <cstring>

namespace heddle {

using enum Transfer::Direction;

namespace {

/// The `count` best of a row, from each shard's best. Of equal ones the lower id stays first.
std::vector<Candidate> best_of(std::span<const std::vector<Candidate>> shards, int64_t row, int64_t rows,
                               int64_t count) {
  std::vector<Candidate> best;
  for (const std::vector<Candidate>& shard : shards) {
    const Range own = split(std::ssize(shard), rows, row);
    const auto added = best.insert(best.end(), shard.begin() + own.begin, shard.begin() + own.end);
    std::ranges::inplace_merge(best, added, std::greater(), &Candidate::logit);
  }
  best.resize(count);
  return best;
}

}  // namespace

InferenceSession::InferenceSession(const ModelView& model)
    : model_(model), members_(model.world.everyone().split(model.place().replica)) {}

/// What each tensor shard of the last stage holds, in their order. Other ranks give nothing.
template <class T>
std::vector<std::vector<T>> InferenceSession::from_last_stage(std::span<const T> on_device) const {
  if (members_.size() == 1) {
    std::vector<std::vector<T>> alone;
    alone.push_back(read(model_.engine.device, on_device));
    return alone;
  }
  std::string own(on_device.size_bytes(), 0);
  if (!own.empty()) {
    model_.engine.device.download(std::as_bytes(on_device).data(), std::as_writable_bytes(std::span(own)));
  }
  std::vector<std::vector<T>> shards;
  for (const std::string& bytes : members_.all_gather(own)) {
    if (bytes.empty()) continue;
    std::memcpy(shards.emplace_back(bytes.size() / sizeof(T)).data(), bytes.data(), bytes.size());
  }
  return shards;
}

Prediction InferenceSession::predict(Batch batch, KvCache* cache, int64_t count) {
  const int64_t own_count = std::min(count, model_.engine.tensor.share(vocabulary().size()).size());
  Head::Prediction own;
  forward(batch, cache, [&](const Head& head, Tensor states, LayerContext& context) {
    own = head.predict(states, own_count, context);
  });
  const std::vector<std::vector<Candidate>> best = from_last_stage(own.best);
  const std::vector<std::vector<LogitSummary>> summaries = from_last_stage(own.summaries);

  Prediction whole;
  std::vector<LogitSummary> shares(summaries.size());
  for (int64_t row = 0, rows = std::ssize(summaries.front()); row < rows; ++row) {
    std::ranges::copy(best_of(best, row, rows, count), std::back_inserter(whole.best));
    std::ranges::transform(summaries, shares.begin(), [&](const auto& shard) { return shard[row]; });
    whole.summaries.push_back(LogitSummary::merge(shares.data(), std::ssize(shares), 1));
  }
  return whole;
}

void InferenceSession::remember(Batch batch, KvCache& cache) { forward(batch, &cache); }

std::vector<float> InferenceSession::states(Batch batch) {
  std::span<const float> own;
  forward(batch, nullptr, [&](const Head& /*head*/, Tensor last, LayerContext& context) {
    const Tensor wide = context.memory.keep(last.rows, last.cols, DType::fp32);
    context.widen(last, wide);
    own = std::span(wide.row<float>(0), wide.size());
  });
  std::vector<float> whole;
  for (const std::vector<float>& shard : from_last_stage(own))
    whole.insert(whole.end(), shard.begin(), shard.end());
  return whole;
}

std::vector<float> InferenceSession::probabilities(Batch batch, KvCache& cache) {
  const int32_t pieces = vocabulary().size();
  for (Token& token : batch.target) token.label = pieces;
  std::span<const float> own;
  forward(batch, &cache, [&](const Head& head, Tensor states, LayerContext& context) {
    const Tensor share = head.probabilities(states, context);
    own = std::span(share.row<float>(0), share.size());
  });
  std::vector<std::vector<float>> shards = from_last_stage(own);
  if (shards.size() == 1) return std::move(shards.front());

  const int64_t rows = std::ssize(shards.front()) / split(pieces, std::ssize(shards), 0).size();
  std::vector<float> whole;
  for (int64_t row = 0; row < rows; ++row) {
    for (const std::vector<float>& shard : shards) {
      const Range part = split(std::ssize(shard), rows, row);
      whole.insert(whole.end(), shard.begin() + part.begin, shard.begin() + part.end);
    }
  }
  return whole;
}

std::vector<float> InferenceSession::surprisals(Batch batch) {
  std::vector<float> result(batch.target.size());
  std::span<const float> own;
  forward(batch, nullptr, [&](const Head& head, Tensor states, LayerContext& context) {
    const Tensor per_token = head.loss(states, {}, context).per_token;
    own = std::span(per_token.row<float>(0), per_token.size());
  });
  // Every shard has all of the losses, with and without smoothing.
  const std::vector<float> losses = from_last_stage(own).front();
  for (size_t row = 0; row < result.size(); ++row) result[row] = losses[2 * row + 1];
  return result;
}

void InferenceSession::watch_attention(Batch batch, const Watcher& watcher) {
  forward(batch, nullptr, {}, watcher);
}

/// Pads the batch, runs it through the layers, and on the last stage hands the states to any `head`. What
/// that keeps in the pass lasts until the next call. It is called twice: first in a rehearsal, to make room.
void InferenceSession::forward(Batch& batch, KvCache* cache, const LastStep& last_step,
                               const Watcher& watcher) {
  const Engine& engine = model_.engine;
  batch.pad(engine.tensor.size());
  int32_t last_position = 0;
  for (const Side side : {Side::source, Side::target}) {
    for (const Token& token : batch.tokens(side)) last_position = std::max(last_position, token.position);
  }
  for (ModelChunk& chunk : model_.chunks) chunk.extend_positions(last_position + 1, engine.device);

  const auto make_room = [&](Arena& arena, int64_t& room, int64_t needed) {
    if (needed <= room) return;
    room = needed + needed / 4;
    arena = {};
    arena =
        Arena(engine.device, room,
              {"a batch's activations", "lower --batch-tokens, or in training --train.micro-batch-tokens"});
  };
  DryRun dry_run(shape_of(engine));
  LayerContext trial = dry_run.context(batch, false);
  run_chunks(trial, last_step, false);
  const ArenaSizes needed = dry_run.footprint();
  make_room(kept_, room_.kept, needed.kept);
  make_room(scratch_, room_.scratch, needed.scratch);

  LayerContext context(engine, kept_, scratch_, batch, {.cache = cache});
  context.on_attention = watcher;
  run_chunks(context, last_step, true);
}

void InferenceSession::run_chunks(LayerContext& context, const LastStep& last_step, bool real) const {
  for (const ModelChunk& chunk : model_.chunks) {
    States states;
    if (!chunk.first()) {
      states = chunk.empty_states(context.batch(), shape_of(model_.engine), context.memory.kept());
      if (real) transfer(receive, states);
    }
    states = chunk.forward(states, context);
    if (chunk.last()) {
      if (last_step) last_step(chunk.head(), states.target, context);
    } else if (real) {
      transfer(send, states);
    }
  }
}

/// The pipeline's ranks form a ring, since the chain may go round them more than once.
void InferenceSession::transfer(Transfer::Direction direction, States states) const {
  Group& ring = model_.pipeline;
  const int peer = (ring.rank() + (direction == send ? 1 : ring.size() - 1)) % ring.size();
  ring.exchange(
          std::array{Transfer{direction, peer, states.source}, Transfer{direction, peer, states.target}})
      .wait();
}

}  // namespace heddle
