/// A classifier: logits = dropout(activation(x Wpᵀ + bp)) Wcᵀ + bc, of the one token in each text that has a
/// label. A decoder-only model has only logits = x Wcᵀ.
#pragma once

#include <optional>

#include "model/heads/head.hpp"
#include "model/heads/labelled_rows.hpp"
#include "model/layers/linear.hpp"

namespace heddle {

/// The classes may be fewer than the ranks of the tensor group, so each rank runs the whole head, and takes
/// an equal part of the gradient through it.
class ClassifierHead final : public Head {
 public:
  static constexpr const char* pooler_name = "output/pooler";
  static constexpr const char* classifier_name = "output/classifier";

  ClassifierHead(Parameters& parameters, const ModelConfig& config);

  Loss loss(Tensor states, LossOptions options, LayerContext& context) const override;
  Prediction predict(Tensor states, int64_t count, LayerContext& context) const override;
  Probabilities probabilities(Tensor states, LayerContext& context) const override;

 private:
  struct Forward {
    Tensor x;
    Tensor pre_activation;
    Tensor pooled;
    SummarizeLogits logits;  ///< in scratch memory, and not yet summarised
  };

  Forward forward(Tensor states, LayerContext& context) const;
  /// Gives the losses and, unless the weight is 0, turns the logits into their gradient.
  Tensor cross_entropy(const SummarizeLogits& logits, LossOptions options, LayerContext& context) const;

  int64_t classes_;
  Activation activation_;
  DropoutSite dropout_;
  std::optional<ColumnParallelLinear> pooler_;
  const Parameter& weight_;
  const Parameter& bias_;
};

}  // namespace heddle
