/// Beam search or sampling, over a batch of sentences. Each step gives the session one token for each live
/// hypothesis, with the index of its parent.
#pragma once

#include "model/inference/beam.hpp"
#include "model/inference/inference_session.hpp"
#include "model/inference/penalties.hpp"

namespace heddle {

/// The defaults are the paper's.
struct SearchSettings {
  int64_t beam = 4;
  LengthPenalty length_penalty;
  std::optional<Sampling> sampling;  ///< in place of the search, with a beam of one
  Penalties penalties = {};
  bool keeps_line_ends = false;  ///< or else the texts have spaces for them
  /// Whether a hypothesis at the length limit takes one more step to score its EOS. A beam needs that.
  bool scores_last_eos = true;
  int64_t prefill_tokens = SessionLimits().prefill_tokens;

  /// The random numbers for a line's samples, by its number from 0.
  Random random_for_line(int64_t line) const {
    return Random(sampling.value_or(Sampling()).seed).at("samples").at(line);
  }
};

struct SearchInput {
  /// A source with its special tokens, or a decoder's prompt, which the hypotheses begin with.
  std::vector<int32_t> tokens;
  int64_t max_length = 0;        ///< of a hypothesis, without EOS
  Random random = {};            ///< for sampling
  std::string forced_text = {};  ///< that the new tokens must begin with, which needs a beam of one
};

/// The ranks of a replica search together, and each keeps the same beams.
class Search {
 public:
  /// All ranks of the job make theirs together.
  explicit Search(std::span<const ModelView> models) : session_(models) {}

  InferenceSession& session() { return session_; }

  /// For each input its finished hypotheses, the best first. The special tokens that begin a target are
  /// forced, and are left out of the results.
  std::vector<std::vector<Hypothesis>> run(std::span<const SearchInput> inputs,
                                           const SearchSettings& settings);

 private:
  struct Sentence {
    Beam beam;
    int64_t first_row;  ///< of its hypotheses, in the latest step
    Random random;
    std::string forced_text;  ///< what is left of it
    bool behind_start;        ///< whether the decoder reads its start token before the hypotheses
    int64_t prompt_length;

    /// For its next sample.
    Draw draw() const;
  };

  const Vocabulary& vocabulary() const { return session_.model().vocabulary; }
  std::span<const int32_t> forced_tokens() const;
  Sentence start_sentence(const SearchInput& input, int64_t row, const SearchSettings& settings) const;
  int64_t usual_candidates(std::span<const Sentence> sentences, int64_t beam) const;
  std::string detokenize(bool keeps_line_ends, const Hypothesis& finished) const;
  std::vector<NextToken> next_step(std::span<Sentence> sentences, const SearchSettings& settings) const;
  std::vector<PenalizedTokens> penalized_tokens(std::span<const Sentence> sentences,
                                                const Penalties& penalties) const;
  void extend_beams(std::span<Sentence> sentences, const TopTokens& top,
                    std::span<const PenalizedTokens> penalized, bool is_greedy) const;
  static std::vector<Sentence*> live_among(std::span<Sentence> sentences);
  void sample_on_device(std::span<Sentence> sentences, std::span<const NextToken> step,
                        const Sampling& sampling);
  void sample_on_host(std::span<Sentence> sentences, const Softmax& softmax,
                      std::span<const PenalizedTokens> penalized, const Sampling& sampling) const;
  std::vector<float> allowed_weights(Sentence& sentence, std::span<const float> probabilities) const;

  InferenceSession session_;
  std::vector<std::optional<TokenKind>> kinds_;  ///< of each token that may be generated; empty until needed
};

}  // namespace heddle
