/// The repetition penalty, n-gram blocking and the least length, with the meanings that transformers gives
/// them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace heddle {

struct Penalties {
  /// Divides the positive score of a token that the sequence has already, and multiplies a negative one.
  double repetition = 1;
  int64_t no_repeat_ngram = 0;  ///< no n-gram of this size occurs twice; 0 for no such rule
  int64_t min_new_tokens = 0;   ///< before EOS

  bool any() const { return repetition != 1 || no_repeat_ngram > 0 || min_new_tokens > 0; }
};

/// The tokens whose scores the penalties change after one sequence.
class PenalizedTokens {
 public:
  /// The score of a banned token. It is finite, so that a search goes on where all tokens are banned.
  static constexpr double banned_score = -1e9;

  PenalizedTokens() = default;
  /// The `sequence` is all that the decoder has read, of which the last `new_tokens` were generated.
  PenalizedTokens(const Penalties& penalties, std::span<const int32_t> sequence, int64_t new_tokens,
                  int32_t eos);

  /// In order, each once.
  const std::vector<int32_t>& ids() const { return ids_; }

  /// A token's ln P after the penalties, which are applied to ln P + `offset`. With the logarithm of the
  /// softmax's denominator as the offset, that is the logit. The results are not normalised again.
  double apply(int32_t id, double log_probability, double offset) const;

 private:
  double repetition_ = 1;
  std::optional<int32_t> early_eos_;  ///< while the text is too short
  std::vector<int32_t> banned_;       ///< in order
  std::vector<int32_t> ids_;
};

}  // namespace heddle
