/// How likely a model finds given translations, or a decoder given texts.
#pragma once

#include "io/data/corpus.hpp"
#include "model/inference/inference_session.hpp"

namespace heddle {

/// All ranks make each call together, with the same pairs.
class Scorer {
 public:
  /// A batch has about `batch_tokens` a side.
  Scorer(const ModelView& model, int64_t batch_tokens)
      : model_(model), replica_(model), batch_tokens_(batch_tokens) {}

  /// ln P(target | source) for each pair, EOS included. For a decoder alone, each source is empty.
  std::vector<double> score(const Sentences& sources, const Sentences& targets);

 private:
  std::vector<double> score_in_batches(const Sentences& sources, const Sentences& targets,
                                       std::span<const int64_t> assignment);

  ModelView model_;
  InferenceSession replica_;
  int64_t batch_tokens_;
};

}  // namespace heddle
