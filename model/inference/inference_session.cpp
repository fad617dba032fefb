#include "model/inference/inference_session.hpp"

#include <numeric>

#include "model/kernels/top_candidates.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// A decoder's prompt is shifted right, like any target, which leaves its last token for the first step.
Batch prefill_batch(std::span<const Prompt> prompts, bool has_source) {
  Batch batch;
  for (const Prompt& prompt : prompts) {
    if (has_source) {
      batch.add_source(prompt.tokens, 0);
    } else if (!prompt.tokens.empty()) {
      batch.add_pair({}, prompt.tokens, 0);
    }
  }
  batch.cache_rows.resize(batch.target.size());
  std::iota(batch.cache_rows.begin(), batch.cache_rows.end(), 0);
  return batch;
}

/// The activations of the prefill or of the widest step, whichever are larger. The cache learns its layers.
ArenaSizes dry_run_decoding(std::span<const ModelChunk> chunks, const EngineShape& shape, Batch prefill,
                            int64_t sequences, SessionLimits limits, KvCache& cache) {
  DryRun dry_run(shape);
  prefill.pad(shape.tensor_size);
  dry_run_forward(dry_run, chunks, shape, prefill, &cache, {});
  Batch step = Batch::of_size(0, sequences, sequences, shape.tensor_size);
  step.cache_rows.resize(sequences);
  dry_run_forward(dry_run, chunks, shape, step, &cache,
                  [&](const Head& head, Tensor states, LayerContext& context) {
                    head.predict(states, limits.candidates, context);
                    if (limits.probabilities) head.probabilities(states, context);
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
  for (const auto& [tokens, max_steps] : prompts)
    positions = std::max(positions, std::ssize(tokens) + std::min<int64_t>(max_steps, 256));
  return positions;
}

/// If no sequence ends early or shares a prefix.
int64_t max_cache_rows(const Batch& prefill, std::span<const Prompt> prompts, int64_t beam) {
  int64_t rows = std::ssize(prefill.target);
  for (const Prompt& prompt : prompts) rows += beam * prompt.max_steps;
  return rows;
}

int64_t padded(int64_t rows, int tensor_size) { return round_up(rows, std::lcm(tile_rows, tensor_size)); }

/// For an ensemble, whose logits are the logarithms of its mean probabilities. Ties go to the lower id.
TopTokens top_tokens_of(std::span<const float> probabilities, int64_t rows, const Vocabulary& vocabulary,
                        int64_t count) {
  TopTokens top{std::vector(rows * count, Candidate{-1, 0}), std::vector<LogitSummary>(rows)};
  in_parallel(rows, [&](Range part, int) {
    for (int64_t r = part.begin; r < part.end; ++r) {
      const std::span row = probabilities.subspan(r * vocabulary.size(), vocabulary.size());
      const std::span best = std::span(top.best).subspan(r * count, count);
      for (int32_t id = 0; id < std::ssize(row); ++id) insert_candidate({row[id], id}, best);
      for (Candidate& candidate : best) candidate.logit = log_of(candidate.logit);
      top.summaries[r] = {.max = 0,
                          .sum_exp = 1,
                          .sum = std::reduce(row.begin(), row.end()),
                          .label = log_of(row[vocabulary.eos()])};
    }
  });
  return top;
}

}  // namespace

InferenceSession::InferenceSession(std::span<const ModelView> models) {
  for (const ModelView& model : models) members_.push_back({ModelRunner(model)});
}

int64_t InferenceSession::max_bytes(std::span<const ModelChunk> chunks, const EngineShape& shape,
                                    bool has_source, std::span<const Prompt> prompts, SessionLimits limits) {
  const Batch batch = prefill_batch(prompts, has_source);
  KvCache cache;
  const int64_t sequences = std::ssize(prompts) * limits.beam;
  const ArenaSizes sizes = with_key_rows(dry_run_decoding(chunks, shape, batch, sequences, limits, cache),
                                         sequences * usual_positions(prompts));
  return ModelRunner::with_spare(sizes.kept + sizes.scratch) +
         max_cache_rows(batch, prompts, limits.beam) * cache.row_bytes(Side::target) +
         padded(std::ssize(batch.source), shape.tensor_size) * cache.row_bytes(Side::source);
}

/// The worst case can be fifty times what a batch uses, and a GPU pays for memory that is never touched. So
/// the cache starts with at most four rows for each row of activations, and `advance` enlarges it if it must.
void InferenceSession::prefill(std::span<const Prompt> prompts, SessionLimits limits) {
  constexpr int64_t rows_for_any_batch = 1024;
  const bool has_source = model().config.has_source();
  const Batch batch = prefill_batch(prompts, has_source);
  sequences_.clear();
  int64_t tokens = 0;
  for (const Prompt& prompt : prompts) {
    const Range rows{tokens, tokens + std::ssize(prompt.tokens)};
    const auto cached = batch.cache_rows.begin();
    sequences_.push_back(has_source ? Sequence{rows}
                                    : Sequence{{}, {cached + rows.begin, cached + rows.end}});
    tokens = rows.end;
  }

  const int64_t sequences = std::ssize(prompts) * limits.beam;
  const int64_t positions = usual_positions(prompts);
  limits.probabilities |= members_.size() > 1;
  candidates_ = limits.candidates;
  max_cache_rows_ = max_cache_rows(batch, prompts, limits.beam);
  cache_rows_ = std::min(max_cache_rows_, std::max(rows_for_any_batch, 4 * (tokens + sequences)));
  for (auto& [runner, cache, activations] : members_) {
    const Engine& engine = runner.model().engine;
    activations = dry_run_decoding(runner.model().chunks, shape_of(engine), batch, sequences, limits, cache);
    runner.reserve(with_key_rows(activations, sequences * positions), positions);
    cache.reserve(engine.device, Side::source, padded(std::ssize(batch.source), engine.tensor.size()));
    cache.reserve(engine.device, Side::target, cache_rows_);
    if (tokens > 0) runner.fill_cache(batch, cache);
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

TopTokens InferenceSession::decode(std::span<const NextToken> step) {
  if (members_.size() == 1) return runner().top_tokens(advance(step), candidates_, &members_.front().cache);
  return top_tokens_of(decode_probabilities(step), std::ssize(step), model().vocabulary, candidates_);
}

std::vector<float> InferenceSession::decode_probabilities(std::span<const NextToken> step) {
  const Batch batch = advance(step);
  std::vector<float> mean = runner().probabilities(batch, members_.front().cache);
  for (size_t i = 1; i < members_.size(); ++i) {
    const std::vector<float> more = members_[i].runner.probabilities(batch, members_[i].cache);
    const float share = 1 / static_cast<float>(i + 1);
    std::ranges::transform(mean, more, mean.begin(),
                           [share](float a, float b) { return a + share * (b - a); });
  }
  return mean;
}

}  // namespace heddle
