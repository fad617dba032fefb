/// The Transformer's layer: self-attention, cross-attention if there is a source to attend to, feed-forward.
#pragma once

#include "model/blocks/block.hpp"
#include "model/layers/residual.hpp"

namespace heddle {

class TransformerBlock final : public Block {
 public:
  TransformerBlock(Parameters& parameters, const ModelConfig& config, Side side, int64_t index);

  Tensor forward(Tensor x, LayerContext& context) const override;
  void backward(Tensor d, LayerContext& context) const override;

 private:
  std::vector<Residual> sublayers_;
};

}  // namespace heddle
