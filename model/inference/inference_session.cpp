#include "model/inference/inference_session.hpp"

#include <numeric>

#include "model/kernels/top_candidates.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// The tokens of a prompt that the prefill reads. A decoder's last is left for the first step.
int64_t prefill_length(const Prompt& prompt) {
  return std::ssize(prompt.tokens) - (prompt.behind_start ? 0 : 1);
}

/// All sources go in one batch. A decoder's tokens take the rows of the cache in their order.
std::vector<Batch> prefill_batches(std::span<const Prompt> prompts, bool has_source, int64_t batch_tokens) {
  std::vector<Batch> batches(1);
  int32_t row = 0;
  for (const Prompt& prompt : prompts) {
    const std::span tokens = prompt.tokens;
    const int64_t length = prefill_length(prompt);
    if (has_source) {
      batches.back().add_source(tokens, 0);
    } else if (length > 0) {
      Batch& batch =
          std::ssize(batches.back().target) < batch_tokens ? batches.back() : batches.emplace_back();
      batch.add_pair({}, tokens.last(length), 0, tokens.first(prompt.behind_start ? 0 : length));
      while (batch.cache_rows.size() < batch.target.size()) batch.cache_rows.push_back(row++);
    }
  }
  return batches;
}

/// The activations of the prefill or of the widest step, whichever are larger. The cache learns its layers.
ArenaSizes dry_run_decoding(std::span<const ModelChunk> chunks, const EngineShape& shape,
                            std::vector<Batch> prefill, int64_t sequences, SessionLimits limits,
                            KvCache& cache) {
  DryRun dry_run(shape);
  for (Batch& batch : prefill) {
    batch.pad(shape.tensor_size);
    dry_run_forward(dry_run, chunks, shape, batch, &cache, {});
  }
  Batch step = Batch::of_size(0, sequences, sequences, shape.tensor_size);
  step.cache_rows.resize(sequences);
  dry_run_forward(dry_run, chunks, shape, step, &cache,
                  [&](const Head& head, Tensor states, LayerContext& context) {
                    head.predict(states, limits.candidates, context);
                    if (!limits.probabilities) return;
                    const Tensor all = head.probabilities(states, context).of_tokens;
                    sample_from(all, {std::vector<uint8_t>(all.cols), std::vector<Draw>(all.rows)}, context);
                  });
  return dry_run.footprint();
}

/// A step also uploads the cache row of every key that it attends to.
ArenaSizes with_key_rows(ArenaSizes sizes, int64_t keys) {
  return {sizes.kept + round_up(keys * int64_t{sizeof(int32_t)}, alignment), sizes.scratch};
}

/// The longest sequence that a prefill makes room for. Few come near a very high limit.
int64_t usual_positions(std::span<const Prompt> prompts) {
  int64_t positions = 0;
  for (const Prompt& prompt : prompts)
    positions = std::max(positions, std::ssize(prompt.tokens) + std::min<int64_t>(prompt.max_steps, 256));
  return positions;
}

/// If no sequence ends early or shares a prefix.
int64_t max_cache_rows(std::span<const Prompt> prompts, bool has_source, int64_t beam) {
  int64_t rows = 0;
  for (const Prompt& prompt : prompts)
    rows += (has_source ? 0 : prefill_length(prompt)) + beam * prompt.max_steps;
  return rows;
}

int64_t padded(int64_t rows, int tensor_size) { return round_up(rows, std::lcm(tile_rows, tensor_size)); }

}  // namespace

TopTokens top_tokens_of(const Softmax& softmax, int64_t rows, int32_t eos, int64_t count) {
  TopTokens top{std::vector(rows * count, Candidate{-1, 0}), std::vector<LogitSummary>(rows),
                softmax.log_sums};
  in_parallel(rows, [&](Range part, int) {
    for (int64_t r = part.begin; r < part.end; ++r) {
      const std::span row = softmax.row(r);
      const std::span best = std::span(top.best).subspan(r * count, count);
      for (int32_t id = 0; id < std::ssize(row); ++id) insert_candidate({row[id], id}, best);
      for (Candidate& candidate : best) candidate.logit = log_of(candidate.logit);
      top.summaries[r] = {
          .max = 0, .sum_exp = 1, .sum = std::reduce(row.begin(), row.end()), .label = log_of(row[eos])};
    }
  });
  return top;
}

InferenceSession::InferenceSession(std::span<const ModelView> models) {
  for (const ModelView& model : models) members_.push_back({ModelRunner(model)});
}

int64_t InferenceSession::max_bytes(std::span<const ModelChunk> chunks, const EngineShape& shape,
                                    bool has_source, std::span<const Prompt> prompts, SessionLimits limits) {
  const std::vector<Batch> batches = prefill_batches(prompts, has_source, limits.prefill_tokens);
  KvCache cache;
  const int64_t sequences = std::ssize(prompts) * limits.beam;
  const ArenaSizes sizes = with_key_rows(dry_run_decoding(chunks, shape, batches, sequences, limits, cache),
                                         sequences * usual_positions(prompts));
  return ModelRunner::with_spare(sizes.kept + sizes.scratch) +
         max_cache_rows(prompts, has_source, limits.beam) * cache.row_bytes(Side::target) +
         padded(std::ssize(batches.front().source), shape.tensor_size) * cache.row_bytes(Side::source);
}

/// The worst case can be fifty times what a batch uses, and a GPU pays for memory that is never touched. So
/// the cache starts with at most four rows for each row of activations, and `advance` enlarges it if it must.
void InferenceSession::prefill(std::span<const Prompt> prompts, SessionLimits limits) {
  constexpr int64_t rows_for_any_batch = 1024;
  const bool has_source = model().config.has_source();
  const std::vector<Batch> batches = prefill_batches(prompts, has_source, limits.prefill_tokens);
  sequences_.clear();
  int64_t tokens = 0;
  for (const Prompt& prompt : prompts) {
    const Range rows{tokens, tokens + prefill_length(prompt)};
    std::vector<int32_t> cached(has_source ? 0 : rows.size());
    std::iota(cached.begin(), cached.end(), static_cast<int32_t>(rows.begin));
    sequences_.push_back({has_source ? rows : Range{}, std::move(cached)});
    tokens = rows.end;
  }

  const int64_t sequences = std::ssize(prompts) * limits.beam;
  const int64_t positions = usual_positions(prompts);
  limits.probabilities |= members_.size() > 1;
  max_cache_rows_ = max_cache_rows(prompts, has_source, limits.beam);
  cache_rows_ = std::min(max_cache_rows_, std::max(rows_for_any_batch, 4 * (tokens + sequences)));
  for (auto& [runner, cache, activations] : members_) {
    const Engine& engine = runner.model().engine;
    activations =
        dry_run_decoding(runner.model().chunks, shape_of(engine), batches, sequences, limits, cache);
    runner.reserve(with_key_rows(activations, sequences * positions), positions);
    cache.reserve(engine.device, Side::source, padded(has_source ? tokens : 0, engine.tensor.size()));
    cache.reserve(engine.device, Side::target, cache_rows_);
    for (const Batch& batch : batches) {
      if (tokens > 0) runner.fill_cache(batch, cache);
    }
  }
}

/// Replaces the sequences by those of the step, and returns its batch. Each new token takes the lowest free
/// row, so that a CPU touches no more pages than it must.
Batch InferenceSession::advance(std::span<const NextToken> step) {
  std::vector<Sequence> children;
  std::vector<bool> in_use(cache_rows_);
  for (const NextToken& next : step) {
    for (const int32_t row : children.emplace_back(sequences_[next.parent]).cache_rows) in_use[row] = true;
  }
  sequences_ = std::move(children);

  Batch batch;
  int32_t free_row = 0;
  int64_t longest = 0;
  for (int64_t i = 0; i < std::ssize(step); ++i) {
    auto& [source_rows, cache_rows] = sequences_[i];
    batch.target.push_back({.id = step[i].token,
                            .label = model().vocabulary.eos(),
                            .position = static_cast<int32_t>(cache_rows.size())});
    while (free_row < std::ssize(in_use) && in_use[free_row]) ++free_row;
    batch.cache_rows.push_back(free_row);
    cache_rows.push_back(free_row++);
    longest = std::max(longest, std::ssize(cache_rows));
    batch.target_spans.push_back(
        span_of({i, i + 1}, Range{0, std::ssize(cache_rows)}.shifted(std::ssize(batch.key_rows))));
    batch.key_rows.insert(batch.key_rows.end(), cache_rows.begin(), cache_rows.end());
    if (i > 0 && source_rows == sequences_[i - 1].source_rows) {
      ++batch.cross_spans.back().queries;
    } else {
      batch.cross_spans.push_back(span_of({i, i + 1}, source_rows));
    }
  }

  // Only sequences that outgrow what the prefill reserved cause an allocation here.
  const int64_t rows_before = cache_rows_;
  if (free_row > cache_rows_)
    cache_rows_ = std::clamp<int64_t>(max_cache_rows_, free_row, free_row + free_row / 2);
  for (auto& [runner, cache, activations] : members_) {
    runner.reserve(with_key_rows(activations, std::ssize(batch.key_rows)), longest);
    cache.reserve(runner.model().engine.device, Side::target, cache_rows_, rows_before);
  }
  return batch;
}

TopTokens InferenceSession::decode(std::span<const NextToken> step, int64_t candidates) {
  if (members_.size() == 1) return runner().top_tokens(advance(step), candidates, &members_.front().cache);
  return top_tokens_of(decode_softmax(step), std::ssize(step), model().vocabulary.eos(), candidates);
}

std::vector<Sampled> InferenceSession::decode_samples(std::span<const NextToken> step,
                                                      const SampleRequest& request) {
  return runner().sample(advance(step), request, members_.front().cache);
}

Softmax InferenceSession::decode_softmax(std::span<const NextToken> step) {
  const Batch batch = advance(step);
  Softmax mean = runner().softmax(batch, members_.front().cache);
  for (size_t i = 1; i < members_.size(); ++i) {
    const Softmax more = members_[i].runner.softmax(batch, members_[i].cache);
    const auto add = [share = 1 / static_cast<float>(i + 1)](float a, float b) {
      return a + share * (b - a);
    };
    std::ranges::transform(mean.probabilities, more.probabilities, mean.probabilities.begin(), add);
    std::ranges::transform(mean.log_sums, more.log_sums, mean.log_sums.begin(), add);
  }
  return mean;
}

}  // namespace heddle
