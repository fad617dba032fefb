/// From the last states to the loss, or to the likeliest pieces. The vocabulary is split over the
/// tensor group and the tokens go in chunks, so that whole logits never exist.
#pragma once

#include "model/heads/mlm_transform.hpp"

namespace heddle {

struct LossOptions {
  float smoothing = 0;
  float weight = 0;  ///< of each label in the gradient
};

/// Its results have a row for each target token or, in an encoder, for each that has a label. Padding
/// follows.
class LmHead {
 public:
  struct Loss {
    Tensor per_token;  ///< fp32, [rows, 2]: with and without smoothing
    Tensor gradient;   ///< of this rank's slice of the states, in training
  };

  /// Over this rank's share of the vocabulary.
  struct Prediction {
    std::span<const Candidate> best;          ///< [rows, count]
    std::span<const LogitSummary> summaries;  ///< [rows]
  };

  LmHead(Parameters& parameters, const ModelConfig& config, const Parameter& table);

  /// The forward and, in training, the backward too: a chunk's logits are used while they exist.
  Loss loss(Tensor states, LossOptions objective, LayerContext& context) const;

  Prediction predict(Tensor states, int64_t count, LayerContext& context) const;

  /// The softmax, in fp32: [rows, this rank's share of the vocabulary]. Every token's label must lie
  /// past the vocabulary's end.
  Tensor probabilities(Tensor states, LayerContext& context) const;

 private:
  Asked ask(Tensor states, LayerContext& context) const;

  /// Calls `use` with each chunk's rows, and a call that would summarize its logits.
  void for_logits(Asked asked, LayerContext& context,
                  const std::function<void(Range, SummarizeLogits)>& use) const;

  /// Fills a chunk's losses and, unless the objective has no weight, turns its logits into their gradient.
  void cross_entropy(SummarizeLogits share, LossOptions objective, Tensor losses,
                     LayerContext& context) const;

  int64_t vocabulary_;
  const Parameter& table_;
  const Parameter* bias_ = nullptr;
  std::optional<MlmTransform> head_;
};

}  // namespace heddle
