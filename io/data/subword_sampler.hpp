/// Subword regularisation: splits a sentence into smaller tokens at random, by undoing some of BPE's merges.
#pragma once

#include "io/text/merges.hpp"
#include "parallel/core/random.hpp"

namespace heddle {

class SubwordSampler {
 public:
  /// One that splits nothing.
  SubwordSampler() = default;
  SubwordSampler(std::vector<std::optional<Parents>> parents, double probability)
      : parents_(std::move(parents)), probability_(probability) {}

  bool splits() const { return probability_ > 0; }

  /// Replaces each token by its two parents with that probability, and then those likewise. Splitting ends
  /// once the sentence has `most` tokens.
  std::vector<int32_t> split(std::span<const int32_t> tokens, Random key, int64_t most) const;

 private:
  std::vector<std::optional<Parents>> parents_;  ///< of each token id
  double probability_ = 0;
};

}  // namespace heddle
