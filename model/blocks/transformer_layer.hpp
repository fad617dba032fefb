/// A layer of the encoder or the decoder: sub-layers, each inside its Add & Norm.
#pragma once

#include <memory>

#include "model/layers/norm.hpp"
#include "model/layers/sublayer.hpp"

namespace heddle {

/// norm(x + dropout(f(x))) or, pre-norm, x + dropout(f(norm(x))).
class Residual {
 public:
  Residual(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side,
           std::unique_ptr<Sublayer> f);

  Tensor forward(Tensor x, LayerContext& context) const;
  void backward(Tensor d, LayerContext& context) const;

 private:
  NormPlace place_;
  Side side_;
  DropoutSite dropout_;
  std::unique_ptr<Sublayer> f_;
  Norm norm_;
};

/// Takes and gives this rank's slice of the tokens. Its input must be kept.
class TransformerLayer {
 public:
  TransformerLayer(Parameters& parameters, const ModelConfig& config, Side side, int64_t index);

  Tensor forward(Tensor x, LayerContext& context) const;

  /// Turns the output's gradient into the input's, in place.
  void backward(Tensor d, LayerContext& context) const;

 private:
  Tensor through_sublayers(Tensor x, LayerContext& context) const;
  void back_through_sublayers(Tensor d, LayerContext& context) const;

  int64_t block_;
  std::vector<Residual> sublayers_;
  std::optional<Norm> final_norm_;  ///< ends a pre-norm stack
};

}  // namespace heddle
