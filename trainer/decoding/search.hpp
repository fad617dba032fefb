/// Beam search over a batch of sentences. A step is a batch of one token per live hypothesis, which goes
/// through the same layers as in training and finds the earlier tokens' keys and values in the cache.
#pragma once

#include "trainer/decoding/beam.hpp"
#include "trainer/decoding/replica.hpp"

namespace heddle {

/// The defaults are the paper's.
struct SearchSettings {
  int64_t beam = 4;
  LengthPenalty length_penalty;
  int64_t extra_length = 50;  ///< pieces that a translation may have beyond its source's
};

/// The ranks of a replica search together, and each keeps the same beams.
class Search {
 public:
  /// All ranks of the job make theirs together.
  Search(const ModelView& model, SearchSettings settings);

  /// For each source, which ends in EOS, its finished hypotheses, the best first.
  std::vector<std::vector<Hypothesis>> run(std::span<const std::vector<int32_t>> sources);

 private:
  struct Sentence {
    Range source_rows;
    Beam beam;
  };

  void add_live_tokens(std::span<Sentence> sentences, Batch& batch, int64_t first_cache_row) const;
  void advance(std::span<Sentence> sentences, const Prediction& prediction) const;

  Replica replica_;
  SearchSettings settings_;
  int64_t candidates_;  ///< for each hypothesis: enough to fill the beam with visible pieces alone
  Cache cache_;
};

}  // namespace heddle
