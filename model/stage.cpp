#include "model/stage.hpp"

#include <fmt/ranges.h>

namespace heddle {

namespace {

/// The layers of one stack that a run of blocks holds.
Range layers_in(Range blocks, const ModelConfig& config, Side side) {
  return side == Side::source
             ? intersect(blocks.shifted(-1), {0, config.encoder_layers})
             : intersect(blocks.shifted(-1 - config.encoder_layers), {0, config.decoder_layers});
}

void backward_through(const std::vector<Layer>& layers, Tensor d, Pass& pass) {
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) layer->backward(d, pass);
}

}  // namespace

int64_t block_count(const ModelConfig& config) {
  return 1 + config.encoder_layers + config.decoder_layers + 1;
}

std::vector<double> block_costs(const ModelConfig& config, double source_share) {
  const auto d_model = static_cast<double>(config.d_model);
  // Queries and output are half of an attention's products, and keys and values the other half.
  const double half_attention = d_model * static_cast<double>(config.heads * (config.d_k + config.d_v));
  const double encoder_layer = 2 * half_attention + 2 * d_model * static_cast<double>(config.d_ff);
  std::vector<double> costs{0};
  costs.insert(costs.end(), config.encoder_layers, source_share * encoder_layer);
  costs.insert(costs.end(), config.decoder_layers, encoder_layer + (1 + source_share) * half_attention);
  costs.push_back(d_model * static_cast<double>(config.vocabulary));
  return costs;
}

std::string describe_blocks(const ModelConfig& config, Range blocks) {
  std::vector<std::string> parts;
  if (blocks.contains(0)) parts.emplace_back("embedding");
  for (const auto& [side, stack] : {std::pair(Side::source, "encoder"), std::pair(Side::target, "decoder")}) {
    const Range layers = layers_in(blocks, config, side);
    if (layers.size() == 1) parts.push_back(fmt::format("{} {}", stack, layers.begin));
    if (layers.size() > 1) parts.push_back(fmt::format("{} {}-{}", stack, layers.begin, layers.end - 1));
  }
  if (blocks.contains(block_count(config) - 1)) parts.emplace_back("loss");
  return fmt::format("{}", fmt::join(parts, ", "));
}

int64_t parameter_count(const ModelConfig& config) {
  Parameters parameters(1, 0, DType::fp32);
  const Stage model(parameters, config, {0, block_count(config)});
  int64_t count = 0;
  for (const Parameter& parameter : parameters.all()) count += parameter.value.size();
  return count;
}

Stage::Stage(Parameters& parameters, const ModelConfig& config, Range blocks) : d_model_(config.d_model) {
  const bool embeds = blocks.contains(0);
  const bool outputs = blocks.contains(block_count(config) - 1);
  if (embeds || outputs) {
    const Parameter& table = declare_table(parameters, config);
    if (embeds) source_embedding_.emplace(parameters, config, table, Side::source);
    if (embeds) target_embedding_.emplace(parameters, config, table, Side::target);
    if (outputs) output_.emplace(config, table);
  }
  for (const Side side : {Side::source, Side::target}) {
    const Range layers = layers_in(blocks, config, side);
    std::vector<Layer>& stack = side == Side::source ? encoder_ : decoder_;
    for (int64_t i = layers.begin; i < layers.end; ++i) stack.emplace_back(parameters, config, side, i);
  }
}

void Stage::cover(int64_t longest, Device& device) {
  if (source_embedding_) source_embedding_->cover(longest, device);
  if (target_embedding_) target_embedding_->cover(longest, device);
}

States Stage::empty_states(Pass& pass) const {
  return {pass.keep(std::ssize(pass.own_tokens(Side::source)), d_model_),
          pass.keep(std::ssize(pass.own_tokens(Side::target)), d_model_)};
}

States Stage::forward(States states, Pass& pass) const {
  if (source_embedding_) states.source = source_embedding_->forward(pass);
  if (target_embedding_) states.target = target_embedding_->forward(pass);
  for (const Layer& layer : encoder_) states.source = layer.forward(states.source, pass);
  if (!decoder_.empty()) pass.memory = pass.gather_tokens(states.source);
  for (const Layer& layer : decoder_) states.target = layer.forward(states.target, pass);
  return states;
}

void Stage::backward(States gradients, Pass& pass) const {
  if (!decoder_.empty()) {
    // The decoder's layers all add to the memory's gradient, and the group sums it once.
    const Arena::Scope scope = pass.scope();
    pass.d_memory = pass.spread(gradients.source);
    backward_through(decoder_, gradients.target, pass);
    pass.collect(pass.d_memory, gradients.source);
  }
  backward_through(encoder_, gradients.source, pass);
  if (target_embedding_) target_embedding_->backward(gradients.target, pass);
  if (source_embedding_) source_embedding_->backward(gradients.source, pass);
}

}  // namespace heddle
