#include "model/blocks/model_chunk.hpp"

#include "model/blocks/parametrization.hpp"
#include "model/layers/attention.hpp"

namespace heddle {

ParameterCounts::ParameterCounts(const ModelConfig& config)
    : output(config.head == HeadKind::language_model ? config.vocabulary * config.d_model : 0) {
  Parameters parameters(1, 0, DType::fp32);
  const ModelChunk model(parameters, config, {0, block_count(config)});
  for (const Parameter& parameter : parameters.all()) {
    int64_t& stack = parameter.shards.front().name.starts_with("encoder/") ? encoder : decoder;
    const bool in_a_layer = parameter.block > 0 && parameter.block < block_count(config) - 1;
    (in_a_layer ? stack : embedding) += parameter.value.size();
  }
}

std::vector<TensorShard> weights_of(const ModelConfig& config) {
  Parameters parameters(1, 0, DType::fp32);
  const ModelChunk model(parameters, config, {0, block_count(config)});
  std::vector<TensorShard> weights;
  for (const Parameter& parameter : parameters.all()) {
    weights.insert(weights.end(), parameter.shards.begin(), parameter.shards.end());
  }
  return weights;
}

ModelChunk::ModelChunk(Parameters& parameters, const ModelConfig& config, Range blocks)
    : blocks_(blocks),
      d_model_(config.d_model),
      has_source_(config.has_source()),
      positions_(config, first()) {
  if (config.is_mup()) parameters.scale_by(std::bind_front(mup_scaling, config));
  const bool has_head = blocks.contains(block_count(config) - 1);
  // Every stage holds the relative biases, whichever layers it has.
  parameters.begin_block(blocks.begin);
  for (const Side side : {Side::source, Side::target}) declare_relative_bias(parameters, config, side);
  parameters.begin_block(first() ? 0 : blocks.end - 1);
  const Parameter* matrix =
      first() || (has_head && config.ties_output()) ? &declare_embedding_matrix(parameters, config) : nullptr;
  if (first() && has_source_) source_embedding_.emplace(parameters, config, *matrix, Side::source);
  if (first()) target_embedding_.emplace(parameters, config, *matrix, Side::target);
  parameters.begin_block(blocks.end - 1);
  if (has_head) head_ = make_head(parameters, config, matrix);
  source_stack_ = Stack(parameters, config, Side::source, blocks);
  target_stack_ = Stack(parameters, config, Side::target, blocks);
}

States ModelChunk::empty_states(const Batch& batch, const EngineShape& shape, Arena& arena) const {
  return {arena.tensor(std::ssize(batch.source) / shape.tensor_size, d_model_, shape.type),
          arena.tensor(std::ssize(batch.target) / shape.tensor_size, d_model_, shape.type)};
}

States ModelChunk::forward(States states, LayerContext& context) const {
  context.positions = positions_.rows();
  if (first()) context.await_weights(0);
  if (source_embedding_) states.source = source_embedding_->forward(context);
  if (target_embedding_) states.target = target_embedding_->forward(context);
  states.source = source_stack_.forward(states.source, context);
  if (cross_attends()) context.encoder_output = context.tensor_parallel.all_gather(states.source);
  states.target = target_stack_.forward(states.target, context);
  if (last()) context.await_weights(blocks_.end - 1);
  return states;
}

void ModelChunk::backward(States gradients, LayerContext& context) const {
  // The head has added to its gradients as it computed the loss.
  if (last()) {
    context.begin_backward(blocks_.end - 1);
    context.end_backward(blocks_.end - 1);
  }
  if (cross_attends()) {
    // The decoder's blocks all add to the gradient of the encoder's output, which is then reduced once.
    const Arena::Scope scope = context.memory.scope();
    context.d_encoder_output = context.tensor_parallel.accumulator({gradients.source});
    target_stack_.backward(gradients.target, context);
    context.tensor_parallel.reduce_scatter(context.d_encoder_output.sum, gradients.source);
  } else {
    target_stack_.backward(gradients.target, context);
  }
  source_stack_.backward(gradients.source, context);
  if (first()) context.begin_backward(0);
  if (target_embedding_) target_embedding_->backward(gradients.target, context);
  if (source_embedding_) source_embedding_->backward(gradients.source, context);
  if (first()) context.end_backward(0);
}

}  // namespace heddle
