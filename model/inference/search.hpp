/// Beam search or sampling, over a batch of sentences. Each step gives the session one token for each live
/// hypothesis, with the index of its parent.
#pragma once

#include "model/inference/beam.hpp"
#include "model/inference/inference_session.hpp"
#include "model/inference/sampling.hpp"

namespace heddle {

/// The defaults are the paper's.
struct SearchSettings {
  int64_t beam = 4;
  LengthPenalty length_penalty;
  std::optional<Sampling> sampling;  ///< in place of the search, with a beam of one

  /// The random numbers for a line's samples, by its number from 0.
  Random random_for_line(int64_t line) const {
    return Random(sampling.value_or(Sampling()).seed).at("samples").at(line);
  }
};

struct SearchInput {
  std::vector<int32_t> tokens;  ///< a source with EOS, or a decoder's prompt, which the hypotheses begin with
  int64_t max_length = 0;       ///< of a hypothesis, without EOS
  Random random = {};           ///< for sampling
  std::string forced_text = {};  ///< that the new tokens must begin with, which needs a beam of one
};

/// The ranks of a replica search together, and each keeps the same beams.
class Search {
 public:
  /// All ranks of the job make theirs together.
  explicit Search(std::span<const ModelView> models);

  InferenceSession& session() { return session_; }

  /// For each input its finished hypotheses, the best first.
  std::vector<std::vector<Hypothesis>> run(std::span<const SearchInput> inputs,
                                           const SearchSettings& settings);

 private:
  struct Sentence {
    Beam beam;
    int64_t first_row;  ///< of its hypotheses, in the latest step
    Random random;
    std::string forced_text;  ///< what is left of it
  };

  std::string detokenize(const Hypothesis& finished) const;
  static std::vector<NextToken> next_step(std::span<Sentence> sentences);
  void extend_beams(std::span<Sentence> sentences, const TopTokens& top, int64_t candidates) const;
  void sample(std::span<Sentence> sentences, std::span<const float> probabilities,
              const Sampling& sampling) const;
  Continuation sample_token(Sentence& sentence, std::span<const float> probabilities,
                            const Sampling& sampling) const;

  InferenceSession session_;
  Vocabulary vocabulary_;
  std::vector<std::optional<TokenKind>> kinds_;  ///< of each token that may be generated
};

}  // namespace heddle
