/// What a model is asked to do with text in one language: the pair that it is given for each.
#pragma once

#include "io/data/corpus.hpp"
#include "io/text/vocabulary.hpp"
#include "parallel/core/random.hpp"

namespace heddle {

/// A pair that owns its ids.
struct Example {
  std::vector<int32_t> source;
  std::vector<int32_t> target;
  std::vector<int32_t> shown = {};

  Pair pair() const { return {source, target, shown}; }
};

class Task {
 public:
  enum class Kind {
    translation,    ///< the pair as it is
    next_token,     ///< GPT's: the text, with no source
    masked_tokens,  ///< BERT's: of the hidden pieces 80% show the mask, 10% any piece, and 10% themselves
    spans,          ///< T5's: a sentinel stands for each hidden span, and the target lists them
  };

  Task() = default;
  /// Hides this share of each text's pieces, and at least one. Refuses a vocabulary that lacks the pieces for
  /// that; `origin` is where it lies.
  Task(Kind kind, double share, const Vocabulary& vocabulary, const std::string& origin);

  Kind kind() const { return kind_; }

  /// A pure function of its arguments. The text must have a piece before its EOS, which is never hidden.
  Example pose(Example stored, Random key) const;

  /// All the pairs, the same in every run.
  Corpus pose_for_good(const Corpus& stored) const;

 private:
  int64_t count_to_hide(int64_t pieces, Random key) const;
  Example hide_tokens(std::vector<int32_t> text, Random key) const;
  Example hide_spans(std::span<const int32_t> text, Random key) const;

  Kind kind_ = Kind::translation;
  double share_ = 0;
  std::vector<int32_t> marks_;  ///< the mask, or the sentinels
  std::vector<int32_t> text_pieces_;
};

}  // namespace heddle
