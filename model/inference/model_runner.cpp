#include "model/inference/model_runner.hpp"

#include <cstring>

namespace heddle {

using enum Transfer::Direction;

namespace {

/// The `count` best of a row, from each shard's best. Ties go to the lower id.
std::vector<Candidate> best_of(std::span<const Prediction> shards, int64_t row, int64_t count) {
  std::vector<Candidate> best;
  for (const Prediction& shard : shards) {
    const std::span own = shard.best({row, row + 1});
    const auto added = best.insert(best.end(), own.begin(), own.end());
    std::ranges::inplace_merge(best, added, std::greater(), &Candidate::logit);
  }
  best.resize(count);
  return best;
}

TopTokens merged(std::span<const Prediction> shards, int64_t count) {
  TopTokens whole;
  std::vector<LogitSummary> shares(shards.size());
  for (int64_t row = 0; row < shards.front().rows(); ++row) {
    std::ranges::copy(best_of(shards, row, count), std::back_inserter(whole.best));
    std::ranges::transform(shards, shares.begin(),
                           [&](const Prediction& shard) { return *shard.summary(row); });
    whole.summaries.push_back(LogitSummary::merge(shares.data(), std::ssize(shares), 1));
    whole.log_sums.push_back(whole.summaries.back().log_sum_exp());
  }
  return whole;
}

/// One forward pass through a rank's chunks. `transfer` moves the hidden states between stages.
void forward_chunks(std::span<const ModelChunk> chunks, const EngineShape& shape, LayerContext& context,
                    const HeadCall& call, const std::function<void(Transfer::Direction, States)>& transfer) {
  for (const ModelChunk& chunk : chunks) {
    States states;
    if (!chunk.first()) {
      states = chunk.empty_states(context.batch(), shape, context.memory.kept());
      transfer(receive, states);
    }
    states = chunk.forward(states, context);
    if (!chunk.last()) {
      transfer(send, states);
    } else if (call) {
      call(chunk.head(), states.target, context);
    }
  }
}

}  // namespace

void dry_run_forward(DryRun& dry_run, std::span<const ModelChunk> chunks, const EngineShape& shape,
                     const Batch& batch, KvCache* cache, const HeadCall& call) {
  LayerContext context = dry_run.context(batch, /*training=*/false, /*recompute=*/false, cache);
  forward_chunks(chunks, shape, context, call, [](Transfer::Direction, States) {});
}

std::span<const Sampled> sample_from(Tensor probabilities, const SampleRequest& request,
                                     LayerContext& context) {
  ActivationMemory& memory = context.memory;
  const Arena::Scope scope = memory.scope();
  const Sample call{probabilities,
                    memory.upload(request.kinds),
                    memory.upload(request.draws),
                    request.sampling,
                    memory.scratch(probabilities.rows, probabilities.cols, DType::fp32),
                    memory.kept().array<Sampled>(request.draws.size())};
  context.run(call);
  return call.sampled;
}

ModelRunner::ModelRunner(const ModelView& model)
    : model_(model), replica_(model.world.everyone().split(model.coordinates().replica)) {}

/// What each tensor shard of the last stage holds, in their order. Other ranks give nothing.
template <class T>
std::vector<std::vector<T>> ModelRunner::from_last_stage(std::span<const T> on_device) const {
  if (replica_.size() == 1) {
    std::vector<std::vector<T>> alone;
    alone.push_back(read(model_.engine.device, on_device));
    return alone;
  }
  std::string own(on_device.size_bytes(), 0);
  if (!own.empty()) {
    model_.engine.device.download(std::as_bytes(on_device).data(), std::as_writable_bytes(std::span(own)));
  }
  std::vector<std::vector<T>> shards;
  for (const std::string& bytes : replica_.all_gather(own)) {
    if (bytes.empty()) continue;
    std::memcpy(shards.emplace_back(bytes.size() / sizeof(T)).data(), bytes.data(), bytes.size());
  }
  return shards;
}

TopTokens ModelRunner::top_tokens(Batch batch, int64_t count, KvCache* cache) {
  const Group& group = model_.engine.tensor;
  const auto count_of = [&](int64_t shard) {
    return std::min(count, split(model_.vocabulary.size(), group.size(), shard).size());
  };
  Prediction own;
  forward(batch, cache, [&](const Head& head, Tensor states, LayerContext& context) {
    own = head.predict(states, count_of(group.rank()), context);
  });
  std::vector<std::vector<std::byte>> downloaded = from_last_stage(own.bytes());
  std::vector<Prediction> shards;
  for (std::vector<std::byte>& bytes : downloaded) shards.emplace_back(count_of(std::ssize(shards)), bytes);
  return merged(shards, count);
}

TopTokens ModelRunner::top_classes(Batch batch, int64_t count) {
  Prediction own;
  forward(batch, nullptr, [&](const Head& head, Tensor states, LayerContext& context) {
    own = head.predict(states, count, context);
  });
  // Every shard has all of the classes.
  return merged(std::array{Prediction(count, from_last_stage(own.bytes()).front())}, count);
}

std::vector<Sampled> ModelRunner::sample(Batch batch, const SampleRequest& request, KvCache& cache) {
  std::span<const Sampled> own;
  forward(with_no_label_to_subtract(batch), &cache,
          [&](const Head& head, Tensor states, LayerContext& context) {
            own = sample_from(head.probabilities(states, context).of_tokens, request, context);
          });
  return from_last_stage(own).front();
}

Batch& ModelRunner::with_no_label_to_subtract(Batch& batch) const {
  for (Token& token : batch.target) token.label = model_.vocabulary.size();
  return batch;
}

std::vector<float> ModelRunner::hidden_states(Batch batch) {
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

Softmax ModelRunner::softmax(Batch batch, KvCache& cache) {
  std::span<const float> own;
  std::span<const float> own_losses;
  forward(with_no_label_to_subtract(batch), &cache,
          [&](const Head& head, Tensor states, LayerContext& context) {
            const auto [share, losses] = head.probabilities(states, context);
            own = std::span(share.row<float>(0), share.size());
            own_losses = std::span(losses.row<float>(0), losses.size());
          });
  std::vector<std::vector<float>> shards = from_last_stage(own);
  const std::vector<float> losses = from_last_stage(own_losses).front();
  const int64_t rows = std::ssize(losses) / 2;
  Softmax whole;
  for (int64_t row = 0; row < rows; ++row) whole.log_sums.push_back(losses[2 * row + 1]);
  if (shards.size() == 1) return {std::move(shards.front()), std::move(whole.log_sums)};

  for (int64_t row = 0; row < rows; ++row) {
    for (const std::vector<float>& shard : shards) {
      const Range part = split(std::ssize(shard), rows, row);
      whole.probabilities.insert(whole.probabilities.end(), shard.begin() + part.begin,
                                 shard.begin() + part.end);
    }
  }
  return whole;
}

std::vector<float> ModelRunner::token_losses(Batch batch) {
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

void ModelRunner::reserve(ArenaSizes sizes, int64_t positions) {
  Device& device = model_.engine.device;
  for (ModelChunk& chunk : model_.chunks) chunk.extend_positions(positions, device);
  const auto grow = [&](Arena& arena, int64_t& reserved, int64_t needed) {
    if (needed <= reserved) return;
    reserved = with_spare(needed);
    arena = {};
    arena =
        Arena(device, reserved,
              {"a batch's activations", "lower --batch-tokens, or in training --train.micro-batch-tokens"});
  };
  grow(kept_, reserved_.kept, sizes.kept);
  grow(scratch_, reserved_.scratch, sizes.scratch);
}

void ModelRunner::reserve_for(const Batch& batch, const HeadCall& call) {
  DryRun dry_run(shape_of(model_.engine));
  dry_run_forward(dry_run, model_.chunks, shape_of(model_.engine), batch, nullptr, call);
  int32_t last_position = 0;
  for (const Side side : {Side::source, Side::target}) {
    for (const Token& token : batch.tokens(side)) last_position = std::max(last_position, token.position);
  }
  reserve(dry_run.footprint(), last_position + 1);
}

void ModelRunner::forward(Batch& batch, KvCache* cache, const HeadCall& call, const AttentionHook& hook) {
  batch.pad(model_.engine.tensor.size());
  if (cache == nullptr) reserve_for(batch, call);
  LayerContext context(model_.engine, kept_, scratch_, batch, {.cache = cache});
  context.on_attention = hook;
  if (model_.data_parallel != nullptr) {
    model_.data_parallel->begin_inference_pass();
    context.before_weights = std::bind_front(&DataParallel::await_weights, model_.data_parallel);
  }
  forward_chunks(model_.chunks, shape_of(model_.engine), context, call,
                 std::bind_front(&ModelRunner::transfer, this));
}

/// The pipeline's ranks form a ring, since with virtual stages a batch goes round them more than once.
void ModelRunner::transfer(Transfer::Direction direction, States states) const {
  Group& ring = model_.pipeline;
  const int peer = (ring.rank() + (direction == send ? 1 : ring.size() - 1)) % ring.size();
  ring.send_receive(
          std::array{Transfer{direction, peer, states.source}, Transfer{direction, peer, states.target}})
      .wait();
}

}  // namespace heddle
