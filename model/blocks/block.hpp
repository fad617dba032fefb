/// One layer of the encoder or the decoder, as the rest of heddle sees it. A new architecture implements
/// this.
#pragma once

#include "model/core/config.hpp"
#include "model/core/layer_context.hpp"
#include "parallel/data/parameters.hpp"

namespace heddle {

/// Its constructor declares its weights. Their initial values, sharding, optimizer state and checkpoints
/// follow from that, and Stack adds activation checkpointing and the final norm.
/// Each tensor is [this rank's range of the tokens, d_model].
class Block {
 public:
  virtual ~Block() = default;

  /// `x` stays valid until the backward, and the result must too: allocate it with `context.memory.keep`.
  virtual Tensor forward(Tensor x, LayerContext& context) const = 0;
  /// Turns the output's gradient into the input's, in place, and adds to the weights' gradients.
  virtual void backward(Tensor d, LayerContext& context) const = 0;
};

/// The one place that chooses the block for layer `index` of a stack.
std::unique_ptr<Block> make_block(Parameters& parameters, const ModelConfig& config, Side side,
                                  int64_t index);

}  // namespace heddle
