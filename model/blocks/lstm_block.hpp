/// A recurrent model's layer: an LSTM and, in the decoder of model.block lstm-attention, additive attention.
#pragma once

#include "model/blocks/residual_block.hpp"

namespace heddle {

class LstmBlock final : public ResidualBlock {
 public:
  LstmBlock(Parameters& parameters, const ModelConfig& config, Side side, int64_t index);
};

}  // namespace heddle
