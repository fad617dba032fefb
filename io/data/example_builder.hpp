/// Makes training examples from monolingual text, as the objective says.
#pragma once

#include "io/data/corpus.hpp"
#include "io/data/objective.hpp"
#include "io/text/vocabulary.hpp"
#include "parallel/core/random.hpp"

namespace heddle {

/// A pair that owns its ids.
struct Example {
  std::vector<int32_t> source;
  std::vector<int32_t> target;
  std::vector<int32_t> masked_input = {};

  Pair pair() const { return {source, target, masked_input}; }
};

class ExampleBuilder {
 public:
  /// Leaves pairs as they are.
  ExampleBuilder() = default;

  /// For a model that reads a source or does not. It masks this share of each text's tokens, and at least
  /// one. Refuses a vocabulary that lacks the special tokens for that; `origin` is its path.
  ExampleBuilder(Objective objective, bool has_source, double fraction, const Vocabulary& vocabulary,
                 const std::string& origin);

  Objective objective() const { return objective_; }
  /// Whether each target is as long as the stored one.
  bool keeps_target_length() const { return objective_ != Objective::span_corruption && !is_prefix_lm(); }

  /// A pure function of its arguments. The text must have a token before its EOS, which is never masked.
  Example build(Example stored, Random key) const;

  /// An example for each text, the same in every run.
  Corpus build_all(const Corpus& stored) const;

 private:
  bool is_prefix_lm() const { return objective_ == Objective::next_token && has_source_; }
  int64_t count_to_mask(int64_t tokens, Random key) const;
  Example mask_tokens(std::vector<int32_t> text, Random key) const;
  Example corrupt_spans(std::span<const int32_t> text, Random key) const;

  Objective objective_ = Objective::translation;
  bool has_source_ = true;
  double fraction_ = 0;
  std::vector<int32_t> mask_ids_;  ///< the mask, or the sentinels
  std::vector<int32_t> text_ids_;
};

}  // namespace heddle
