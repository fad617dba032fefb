/// What stands between an encoder and its logits, as in BERT: norm(activation(x Wᵀ + b)). Few tokens have a
/// label, and only their rows go on, which spares most of the logits.
#pragma once

#include "model/layers/linear.hpp"
#include "model/layers/norm.hpp"

namespace heddle {

/// States that logits are wanted of, with a token for each row.
struct Asked {
  Tensor states;
  std::span<const Token> tokens;
};

/// Each member of the tensor group runs all of it. The backward is linear in the gradient, so a member can
/// take the term of its own share of the vocabulary through, and the group needs no word more.
class MlmTransform {
 public:
  MlmTransform(Parameters& parameters, const ModelConfig& config);

  /// From all tokens to those with a label, in order, and then padding.
  Asked forward(Tensor all, LayerContext& context) const;

  /// From the gradient of those rows, which it overwrites, to that of all tokens.
  Tensor backward(Tensor d, LayerContext& context) const;

 private:
  Activation activation_;
  ColumnLinear dense_;
  Norm norm_;
};

}  // namespace heddle
