/// Subword sampling: spells a sentence in smaller pieces at random, by undoing some of BPE's merges.
#pragma once

#include "io/text/merges.hpp"
#include "parallel/core/random.hpp"

namespace heddle {

class SubwordSampler {
 public:
  /// One that splits nothing.
  SubwordSampler() = default;
  SubwordSampler(std::vector<std::optional<Parents>> parents, double chance)
      : parents_(std::move(parents)), chance_(chance) {}

  bool splits() const { return chance_ > 0; }

  /// By that chance each piece becomes its parents, and each of those likewise. Splitting ends once the
  /// sentence has `most` pieces.
  std::vector<int32_t> split(std::span<const int32_t> pieces, Random key, int64_t most) const;

 private:
  std::vector<std::optional<Parents>> parents_;  ///< of each piece
  double chance_ = 0;
};

}  // namespace heddle
