/// The language-model head: logits from the embedding matrix or one like it, and the label-smoothed
/// cross-entropy loss. The vocabulary is split over the tensor group and the tokens go in chunks, so whole
/// logits never exist.
#pragma once

#include "model/heads/head.hpp"
#include "model/heads/labelled_rows.hpp"

namespace heddle {

class LmHead : public Head {
 public:
  LmHead(Parameters& parameters, const ModelConfig& config, const Parameter& matrix);

  Loss loss(Tensor states, LossOptions options, LayerContext& context) const final;
  Prediction predict(Tensor states, int64_t count, LayerContext& context) const final;
  Probabilities probabilities(Tensor states, LayerContext& context) const final;

 protected:
  /// What comes between the states of all tokens and the logits. Here it only brings each token's copies
  /// together.
  virtual LogitInputs transform(Tensor all, LayerContext& context) const {
    return context.batch().copies > 1 ? gather_labelled(all, context)
                                      : LogitInputs{all, context.tokens(Side::target)};
  }
  /// From the gradient of `x`, which it may overwrite, to that of `all`.
  virtual Tensor transform_backward(Tensor d_x, LayerContext& context) const {
    return context.batch().copies > 1 ? scatter_labelled(d_x, context) : d_x;
  }

 private:
  /// The inputs for this rank's `states`, with the logits' scale.
  LogitInputs inputs_for(Tensor states, LayerContext& context) const;
  /// Calls `use` with each chunk's rows, and with the kernel call that would summarise its logits.
  void for_logits(LogitInputs inputs, LayerContext& context,
                  const std::function<void(Range, SummarizeLogits)>& use) const;
  /// Fills a chunk's losses and, unless the weight is 0, turns its logits into their gradient.
  void cross_entropy(SummarizeLogits local, LossOptions options, Tensor losses, LayerContext& context) const;

  int64_t vocabulary_;
  const Parameter& matrix_;
  const Parameter& bias_;
  float scale_;
};

}  // namespace heddle
