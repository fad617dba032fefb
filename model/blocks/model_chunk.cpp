#include "model/blocks/model_chunk.hpp"

namespace heddle {

namespace {

void backward_through(const std::vector<TransformerLayer>& layers, Tensor d, LayerContext& context) {
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) layer->backward(d, context);
}

}  // namespace

ParameterCounts::ParameterCounts(const ModelConfig& config) {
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
    : blocks_(blocks), d_model_(config.d_model), has_source_(config.has_source()) {
  const bool embeds = blocks.contains(0);
  const bool outputs = blocks.contains(block_count(config) - 1);
  if (embeds || outputs) {
    parameters.begin_block(embeds ? 0 : blocks.end - 1);
    const Parameter& table = declare_embedding_matrix(parameters, config);
    if (embeds && has_source_) source_embedding_.emplace(parameters, config, table, Side::source);
    if (embeds) target_embedding_.emplace(parameters, config, table, Side::target);
    parameters.begin_block(blocks.end - 1);
    if (outputs) output_.emplace(parameters, config, table);
  }
  for (const Side side : {Side::source, Side::target}) {
    const Range layers = layers_in(blocks, config, side);
    std::vector<TransformerLayer>& stack = side == Side::source ? source_layers_ : target_layers_;
    for (int64_t i = layers.begin; i < layers.end; ++i) {
      parameters.begin_block(first_block(config, side) + i);
      stack.emplace_back(parameters, config, side, i);
    }
  }
}

void ModelChunk::cover(int64_t longest, Device& device) {
  if (source_embedding_) source_embedding_->cover(longest, device);
  if (target_embedding_) target_embedding_->cover(longest, device);
}

States ModelChunk::empty_states(const Batch& batch, const EngineShape& shape, Arena& arena) const {
  return {arena.tensor(std::ssize(batch.source) / shape.tensor_size, d_model_, shape.type),
          arena.tensor(std::ssize(batch.target) / shape.tensor_size, d_model_, shape.type)};
}

States ModelChunk::forward(States states, LayerContext& context) const {
  if (first()) context.enter_block(0);
  if (source_embedding_) states.source = source_embedding_->forward(context);
  if (target_embedding_) states.target = target_embedding_->forward(context);
  for (const TransformerLayer& layer : source_layers_) states.source = layer.forward(states.source, context);
  if (has_source_ && !target_layers_.empty()) context.memory = context.gather_tokens(states.source);
  for (const TransformerLayer& layer : target_layers_) states.target = layer.forward(states.target, context);
  if (last()) context.enter_block(blocks_.end - 1);
  return states;
}

void ModelChunk::backward(States gradients, LayerContext& context) const {
  if (last()) context.leave_block(blocks_.end - 1);
  if (!has_source_) {
    backward_through(target_layers_, gradients.target, context);
  } else if (!target_layers_.empty()) {
    // The decoder's layers all add to the memory's gradient, and the group sums it once.
    const Arena::Scope scope = context.scope();
    context.d_memory = context.spread(gradients.source);
    backward_through(target_layers_, gradients.target, context);
    context.collect(context.d_memory, gradients.source);
  }
  backward_through(source_layers_, gradients.source, context);
  if (target_embedding_) target_embedding_->backward(gradients.target, context);
  if (source_embedding_) source_embedding_->backward(gradients.source, context);
  if (first()) context.leave_block(0);
}

}  // namespace heddle
