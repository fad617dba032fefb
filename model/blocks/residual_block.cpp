#include "model/blocks/residual_block.hpp"

namespace heddle {

Tensor ResidualBlock::forward(Tensor x, LayerContext& context) const {
  for (const Residual& sublayer : sublayers_) x = sublayer.forward(x, context);
  return x;
}

void ResidualBlock::backward(Tensor d, LayerContext& context) const {
  for (auto sublayer = sublayers_.rbegin(); sublayer != sublayers_.rend(); ++sublayer) {
    sublayer->backward(d, context);
  }
}

}  // namespace heddle
