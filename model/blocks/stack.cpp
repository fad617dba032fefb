#include "model/blocks/stack.hpp"

#include "model/blocks/block_list.hpp"

namespace heddle {

namespace {

/// Whatever `work` keeps or saves is dropped when it returns.
void with_temporary_activations(LayerContext& context, const std::function<void()>& work) {
  const Arena::Scope scope(*context.mode().recompute);
  Arena& kept = context.memory.keep_in(*context.mode().recompute);
  Tape tape = std::exchange(context.tape, Tape(context.training()));
  work();
  context.tape = std::move(tape);
  context.memory.keep_in(kept);
}

/// Activation checkpointing: the forward keeps only the block's input, and the backward runs it again.
Tensor checkpointed_forward(const Block& block, Tensor x, LayerContext& context) {
  const Tensor y = context.memory.keep(x.rows, x.cols);
  with_temporary_activations(context, [&] { context.memory.copy(block.forward(x, context), y); });
  context.tape.save(x);
  return y;
}

void block_backward(const Block& block, Tensor d, LayerContext& context) {
  context.overlap_sublayers(d, [&] { block.backward(d, context); });
}

void checkpointed_backward(const Block& block, Tensor d, LayerContext& context) {
  const auto x = context.tape.restore<Tensor>();
  with_temporary_activations(context, [&] {
    block.forward(x, context);
    block_backward(block, d, context);
  });
}

}  // namespace

Stack::Stack(Parameters& parameters, const ModelConfig& config, Side side, Range blocks) : side_(side) {
  const Range layers = layers_in(blocks, config, side);
  first_ = first_block(config, side) + layers.begin;
  for (int64_t i = 0; i < layers.size(); ++i) {
    parameters.begin_block(first_ + i);
    blocks_.push_back(make_block(parameters, config, side, layers.begin + i));
  }
  if (!layers.contains(config.layers(side) - 1)) return;
  if (config.norm == NormPlace::pre)
    final_norm_ = std::make_unique<Norm>(parameters, config, config.stack(side));
  final_dropout_ = {config.stack(side), config.final_dropout};
}

Tensor Stack::forward(Tensor x, LayerContext& context) const {
  const bool recomputes = context.mode().recompute != nullptr;
  for (int64_t i = 0; i < std::ssize(blocks_); ++i) {
    context.await_weights(first_ + i);
    x = recomputes ? checkpointed_forward(*blocks_[i], x, context) : blocks_[i]->forward(x, context);
  }
  if (final_norm_) x = final_norm_->forward({x}, context);
  context.drop(x, final_dropout_, context.own_tokens(side_));
  return x;
}

void Stack::backward(Tensor d, LayerContext& context) const {
  context.drop(d, final_dropout_, context.own_tokens(side_));
  if (final_norm_) final_norm_->backward({.d_out = d, .d_x = d}, context);
  const bool recomputes = context.mode().recompute != nullptr;
  for (int64_t i = std::ssize(blocks_) - 1; i >= 0; --i) {
    context.begin_backward(first_ + i);
    (recomputes ? checkpointed_backward : block_backward)(*blocks_[i], d, context);
    context.end_backward(first_ + i);
  }
}

}  // namespace heddle
