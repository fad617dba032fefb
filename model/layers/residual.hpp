/// A sub-layer inside its residual connection and layer norm: the paper's "Add & Norm".
#pragma once

#include "model/layers/norm.hpp"
#include "model/layers/sublayer.hpp"

namespace heddle {

/// norm(x + dropout(f(x))) or, pre-norm, x + dropout(f(norm(x))).
class Residual {
 public:
  Residual(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side,
           std::unique_ptr<Sublayer> f);

  Tensor forward(Tensor x, LayerContext& context) const;
  /// Turns the output's gradient into the input's, in place.
  void backward(Tensor d, LayerContext& context) const;

 private:
  AddNormGradient sum_gradient(Tensor d, LayerContext& context) const;

  NormPlace place_;
  Side side_;
  DropoutSite dropout_;
  std::unique_ptr<Sublayer> f_;
  Norm norm_;
};

}  // namespace heddle
