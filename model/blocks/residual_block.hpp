/// A block that is a sequence of sub-layers, each inside a residual connection and a norm.
#pragma once

#include "model/blocks/block.hpp"
#include "model/layers/residual.hpp"

namespace heddle {

class ResidualBlock : public Block {
 public:
  Tensor forward(Tensor x, LayerContext& context) const final;
  void backward(Tensor d, LayerContext& context) const final;

 protected:
  std::vector<Residual> sublayers_;
};

}  // namespace heddle
