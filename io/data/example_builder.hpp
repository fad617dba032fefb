/// Makes training examples from stored pairs, as the objective says.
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
  std::vector<int32_t> input = {};
  int32_t second_text = 0;

  Pair pair() const { return {source, target, input, second_text}; }
};

/// In an input, where the decoder reads its start token.
constexpr int32_t start_of_input = -1;

class ExampleBuilder {
 public:
  /// Leaves pairs as they are.
  ExampleBuilder() = default;

  /// For a model that reads a source or does not. It masks this share of each text's tokens, and at least
  /// one. Refuses a vocabulary that lacks the special tokens for that; `origin` is its path.
  ExampleBuilder(Objective objective, bool has_source, double fraction, const Vocabulary& vocabulary,
                 const std::string& origin);

  /// For a decoder-only model, which has a loss on each pair's target alone.
  static ExampleBuilder for_answers(const Vocabulary& vocabulary);
  /// For a model with these stacks. An example has one label, at the token whose state the head reads.
  static ExampleBuilder for_classes(bool has_encoder, bool has_decoder, const Vocabulary& vocabulary);

  Objective objective() const { return objective_; }
  /// Whether each target is as long as the stored one.
  bool keeps_target_length() const;
  /// The most tokens on a side of an example, of stored pairs with these totals.
  int64_t longest(const Totals& stored) const;

  /// A pure function of its arguments. Special tokens are never masked, and a text to mask must have another.
  Example build(Example stored, Random key) const;

  /// An example for each text, the same in every run.
  Corpus build_all(const Corpus& stored) const;

 private:
  ExampleBuilder(Objective objective, bool has_source, const Vocabulary& vocabulary);

  std::vector<int32_t> as_prompt(std::span<const int32_t> source) const;
  Example answer(const Example& stored) const;
  Example classify(std::vector<int32_t> text, int32_t label) const;
  Example split_off_prefix(std::span<const int32_t> text, Random key) const;
  int64_t count_to_mask(int64_t tokens, Random key) const;
  Example mask_tokens(std::vector<int32_t> text, Random key) const;
  Example corrupt_spans(std::span<const int32_t> text, Random key) const;

  Objective objective_ = Objective::translation;
  bool has_source_ = true;
  bool has_decoder_ = true;
  bool starts_prompts_ = true;
  SpecialTokens source_specials_;
  SpecialTokens target_specials_;
  double fraction_ = 0;
  std::vector<int32_t> mask_ids_;  ///< the mask, or the sentinels
  std::vector<int32_t> text_ids_;
};

}  // namespace heddle
