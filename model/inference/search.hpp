/// Beam search or sampling, over a batch of sentences. A step is a batch of one token per live hypothesis,
/// which goes through the same layers as in training and finds the earlier tokens' keys and values in the
/// cache.
#pragma once

#include "model/inference/beam.hpp"
#include "model/inference/ensemble.hpp"
#include "model/inference/sampling.hpp"

namespace heddle {

/// The defaults are the paper's.
struct SearchSettings {
  int64_t beam = 4;
  LengthPenalty length_penalty;
  int64_t extra_length = 50;         ///< pieces that a result may have beyond its source's or its prompt's
  std::optional<Sampling> sampling;  ///< in place of the search, with a beam of one
  int64_t longest = std::numeric_limits<int32_t>::max();  ///< pieces of a result, with its prompt
  /// A source counts for so many times its length, but for no more than the longest target.
  double length_ratio = 1;
  int64_t longest_target = 0;
};

/// What the samples for a line are drawn from, by its number from 0.
inline Random stream_of_line(const SearchSettings& settings, int64_t line) {
  return Random(settings.sampling.value_or(Sampling()).seed).at("samples").at(line);
}

/// The ranks of a replica search together, and each keeps the same beams.
class Search {
 public:
  /// All ranks of the job make theirs together.
  Search(std::span<const ModelView> models, SearchSettings settings);

  /// For each source, which ends in EOS, its finished hypotheses, the best first. Sampling needs a stream for
  /// each. For a decoder alone they are prompts, with no EOS, which the hypotheses begin with; what
  /// follows a prompt begins with its `opening`, if it has one, which needs a beam of one.
  std::vector<std::vector<Hypothesis>> run(std::span<const std::vector<int32_t>> sources,
                                           std::span<const Random> streams = {},
                                           std::span<const std::string> openings = {});

  int64_t cache_bytes() const { return models_.cache_bytes(); }

 private:
  struct Sentence {
    Range source_rows;
    Beam beam;
    Random stream = {};
    std::string opening = {};  ///< what is left of it
  };

  /// Each adds what the model reads of it before the first step.
  Sentence begin_translation(std::span<const int32_t> source, Batch& batch) const;
  Sentence begin_continuation(std::span<const int32_t> prompt, Batch& batch) const;
  Beam beam_of(int64_t longest, Hypothesis start) const;
  std::string spell(const Hypothesis& ended) const;
  /// The rows of the KV cache that a live hypothesis reads. The others are free.
  static std::vector<bool> rows_in_use(std::span<Sentence> sentences);
  void add_live_tokens(std::span<Sentence> sentences, Batch& batch) const;
  /// Each takes a step.
  void search(std::span<Sentence> sentences, const Batch& batch);
  void sample(std::span<Sentence> sentences, const Batch& batch);
  Continuation draw_for(Sentence& sentence, std::span<const float> probabilities) const;

  Ensemble models_;
  SearchSettings settings_;
  std::vector<std::optional<Continuation::Kind>> kinds_;  ///< of each piece that may be chosen
  int64_t candidates_;  ///< for each hypothesis: enough to fill the beam with visible pieces alone
};

}  // namespace heddle
