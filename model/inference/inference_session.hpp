/// Incremental decoding. `prefill` reads a batch of prompts, and each `decode` then adds a token to each
/// sequence, in one forward pass through the same layers as in training. The session owns the KV cache:
/// sequences share the rows of their common prefix, and rows that no sequence reads any more are reused.
#pragma once

#include "model/inference/model_runner.hpp"

namespace heddle {

struct Prompt {
  std::vector<int32_t> tokens;  ///< the source or, for a model that has none, the start of the text
  int64_t max_steps = 0;        ///< calls of `decode` that its sequences take part in
  bool behind_start = true;     ///< whether the start token comes before that text, which else is not empty
};

/// What the steps after a prefill may ask for.
struct SessionLimits {
  int64_t beam = 1;            ///< sequences for each prompt
  int64_t candidates = 1;      ///< the most that `decode` returns for each sequence
  bool probabilities = false;  ///< whether `decode_softmax` or `decode_samples` is called
  /// A decoder reads its prompts in batches of about so many tokens.
  int64_t prefill_tokens = std::numeric_limits<int32_t>::max();
};

/// A sequence of a step: a sequence of the step before, and one more token.
struct NextToken {
  int32_t token;   ///< at the first step the last token of a decoder's prompt, or no_token
  int64_t parent;  ///< its index in the step before; at the first step, the prompt's
};

/// Several models are an ensemble, whose probabilities are averaged. They lie on the same ranks and have one
/// vocabulary, but their shapes may differ. The ranks of a replica make each call together.
class InferenceSession {
 public:
  /// All ranks of the job make theirs together.
  explicit InferenceSession(std::span<const ModelView> models);

  /// Of the first model, for batches of whole sequences.
  ModelRunner& runner() { return members_.front().runner; }
  const ModelView& model() const { return members_.front().runner.model(); }

  /// Forgets all sequences, sizes the memory for this batch from a dry run, and reads the prompts, of which
  /// there is at least one.
  void prefill(std::span<const Prompt> prompts, SessionLimits limits);

  /// A row for each sequence, perhaps followed by padding. The label in each summary is EOS.
  TopTokens decode(std::span<const NextToken> step, int64_t candidates);

  /// The same step, with the whole softmax as its result. An ensemble's `log_sums` are its models' mean.
  Softmax decode_softmax(std::span<const NextToken> step);

  /// The same step, with a sample for each sequence. One device must hold the whole softmax.
  std::vector<Sampled> decode_samples(std::span<const NextToken> step, const SampleRequest& request);
  bool can_decode_samples() const { return members_.size() == 1 && model().engine.tensor.size() == 1; }

  /// The device memory that a rank with these chunks needs, if no sequence ends early or shares a prefix.
  static int64_t max_bytes(std::span<const ModelChunk> chunks, const EngineShape& shape, bool has_source,
                           std::span<const Prompt> prompts, SessionLimits limits);

 private:
  struct Member {
    ModelRunner runner;
    KvCache cache;
    ArenaSizes activations;  ///< from the dry run
  };

  struct Sequence {
    Range source_rows;
    std::vector<int32_t> cache_rows;  ///< of its tokens, in order
  };

  Batch advance(std::span<const NextToken> step);

  std::vector<Member> members_;
  int64_t cache_rows_ = 0;  ///< that are reserved
  int64_t max_cache_rows_ = 0;
  std::vector<Sequence> sequences_;
};

/// Of the first rows, with ln P in place of the logits. Ties go to the lower id.
TopTokens top_tokens_of(const Softmax& softmax, int64_t rows, int32_t eos, int64_t count);

/// Finite even for a probability that has been rounded to 0.
inline float log_of(float probability) {
  return std::log(std::max(probability, std::numeric_limits<float>::min()));
}

}  // namespace heddle
