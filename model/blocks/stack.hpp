/// Consecutive blocks of the encoder or of the decoder, with activation checkpointing around each.
#pragma once

#include "model/blocks/block.hpp"
#include "model/layers/norm.hpp"

namespace heddle {

class Stack {
 public:
  Stack() = default;
  /// Those of the model's `blocks` that belong to this side's stack.
  Stack(Parameters& parameters, const ModelConfig& config, Side side, Range blocks);

  bool empty() const { return blocks_.empty(); }

  /// As a Block's.
  Tensor forward(Tensor x, LayerContext& context) const;
  void backward(Tensor d, LayerContext& context) const;

 private:
  int64_t first_ = 0;  ///< its place in the model's list of blocks
  std::vector<std::unique_ptr<Block>> blocks_;
  std::unique_ptr<Norm> final_norm_;  ///< ends a pre-norm stack; its weights count as the last block's
  Side side_ = Side::target;
  DropoutSite final_dropout_{"", 0};
};

}  // namespace heddle
