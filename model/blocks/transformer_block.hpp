/// The Transformer's layer: self-attention, cross-attention if there is a source to attend to, feed-forward.
#pragma once

#include "model/blocks/residual_block.hpp"

namespace heddle {

class TransformerBlock final : public ResidualBlock {
 public:
  TransformerBlock(Parameters& parameters, const ModelConfig& config, Side side, int64_t index);
};

}  // namespace heddle
