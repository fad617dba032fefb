#include "model/stage.hpp"

namespace heddle {

namespace {

void backward_through(const std::vector<Layer>& layers, Tensor d, Pass& pass) {
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) layer->backward(d, pass);
}

}  // namespace

ParameterCounts::ParameterCounts(const ModelConfig& config) {
  Parameters parameters(1, 0, DType::fp32);
  const Stage model(parameters, config, {0, block_count(config)});
  for (const Parameter& parameter : parameters.all()) {
    int64_t& stack = parameter.shards.front().name.starts_with("encoder/") ? encoder : decoder;
    const bool in_a_layer = parameter.block > 0 && parameter.block < block_count(config) - 1;
    (in_a_layer ? stack : embedding) += parameter.value.size();
  }
}

std::vector<Shard> weights_of(const ModelConfig& config) {
  Parameters parameters(1, 0, DType::fp32);
  const Stage model(parameters, config, {0, block_count(config)});
  std::vector<Shard> weights;
  for (const Parameter& parameter : parameters.all()) {
    weights.insert(weights.end(), parameter.shards.begin(), parameter.shards.end());
  }
  return weights;
}

Stage::Stage(Parameters& parameters, const ModelConfig& config, Range blocks)
    : blocks_(blocks), d_model_(config.d_model), has_source_(config.has_source()) {
  const bool embeds = blocks.contains(0);
  const bool outputs = blocks.contains(block_count(config) - 1);
  if (embeds || outputs) {
    parameters.begin_block(embeds ? 0 : blocks.end - 1);
    const Parameter& table = declare_table(parameters, config);
    if (embeds && has_source_) source_embedding_.emplace(parameters, config, table, Side::source);
    if (embeds) target_embedding_.emplace(parameters, config, table, Side::target);
    parameters.begin_block(blocks.end - 1);
    if (outputs) output_.emplace(parameters, config, table);
  }
  for (const Side side : {Side::source, Side::target}) {
    const Range layers = layers_in(blocks, config, side);
    std::vector<Layer>& stack = side == Side::source ? source_layers_ : target_layers_;
    for (int64_t i = layers.begin; i < layers.end; ++i) {
      parameters.begin_block(first_block(config, side) + i);
      stack.emplace_back(parameters, config, side, i);
    }
  }
}

void Stage::cover(int64_t longest, Device& device) {
  if (source_embedding_) source_embedding_->cover(longest, device);
  if (target_embedding_) target_embedding_->cover(longest, device);
}

States Stage::empty_states(const Batch& batch, const EngineShape& shape, Arena& arena) const {
  return {arena.tensor(std::ssize(batch.source) / shape.shards, d_model_, shape.type),
          arena.tensor(std::ssize(batch.target) / shape.shards, d_model_, shape.type)};
}

States Stage::forward(States states, Pass& pass) const {
  if (first()) pass.enter_block(0);
  if (source_embedding_) states.source = source_embedding_->forward(pass);
  if (target_embedding_) states.target = target_embedding_->forward(pass);
  for (const Layer& layer : source_layers_) states.source = layer.forward(states.source, pass);
  if (has_source_ && !target_layers_.empty()) pass.memory = pass.gather_tokens(states.source);
  for (const Layer& layer : target_layers_) states.target = layer.forward(states.target, pass);
  if (last()) pass.enter_block(blocks_.end - 1);
  return states;
}

void Stage::backward(States gradients, Pass& pass) const {
  if (last()) pass.leave_block(blocks_.end - 1);
  if (!has_source_) {
    backward_through(target_layers_, gradients.target, pass);
  } else if (!target_layers_.empty()) {
    // The decoder's layers all add to the memory's gradient, and the group sums it once.
    const Arena::Scope scope = pass.scope();
    pass.d_memory = pass.spread(gradients.source);
    backward_through(target_layers_, gradients.target, pass);
    pass.collect(pass.d_memory, gradients.source);
  }
  backward_through(source_layers_, gradients.source, pass);
  if (target_embedding_) target_embedding_->backward(gradients.target, pass);
  if (source_embedding_) source_embedding_->backward(gradients.source, pass);
  if (first()) pass.leave_block(0);
}

}  // namespace heddle
