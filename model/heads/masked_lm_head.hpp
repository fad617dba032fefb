/// BERT's head: logits of norm(activation(x Wᵀ + b)), for the few tokens that have a label.
#pragma once

#include "model/heads/lm_head.hpp"
#include "model/layers/linear.hpp"
#include "model/layers/norm.hpp"

namespace heddle {

/// Each rank of the tensor group runs the whole transform. Its backward is linear in the gradient, so a rank
/// takes the partial gradient from its share of the vocabulary through it, with no further communication.
class MaskedLmHead final : public LmHead {
 public:
  MaskedLmHead(Parameters& parameters, const ModelConfig& config, const Parameter& matrix);

 private:
  LogitInputs transform(Tensor all, LayerContext& context) const override;
  Tensor transform_backward(Tensor d, LayerContext& context) const override;

  Activation activation_;
  ColumnParallelLinear dense_;
  Norm norm_;
};

}  // namespace heddle
