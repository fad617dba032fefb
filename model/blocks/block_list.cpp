#include "model/blocks/block_list.hpp"

#include <fmt/ranges.h>

#include <numeric>

namespace heddle {

int64_t block_count(const ModelConfig& config) {
  return 1 + config.layers(Side::source) + config.layers(Side::target) + 1;
}

int64_t first_block(const ModelConfig& config, Side side) {
  return side == Side::source ? 1 : 1 + config.layers(Side::source);
}

Range layers_in(Range blocks, const ModelConfig& config, Side side) {
  return intersect(blocks.shifted(-first_block(config, side)), {0, config.layers(side)});
}

std::string block_name(const ModelConfig& config, int64_t block) {
  for (const Side side : {Side::source, Side::target}) {
    const Range layer = layers_in({block, block + 1}, config, side);
    if (!layer.empty()) return fmt::format("{}/{}", config.stack(side), layer.begin);
  }
  return block == 0 ? "embedding" : "loss";
}

std::string describe_blocks(const ModelConfig& config, Range blocks) {
  std::vector<std::string> parts;
  if (blocks.contains(0)) parts.emplace_back("embedding");
  for (const Side side : {Side::source, Side::target}) {
    const std::string stack = config.stack(side);
    const Range layers = layers_in(blocks, config, side);
    if (layers.size() == 1) parts.push_back(fmt::format("{} {}", stack, layers.begin));
    if (layers.size() > 1) parts.push_back(fmt::format("{} {}-{}", stack, layers.begin, layers.end - 1));
  }
  if (blocks.contains(block_count(config) - 1)) parts.emplace_back("loss");
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::vector<double> block_costs(const ModelConfig& config, double source_share) {
  const auto d_model = static_cast<double>(config.d_model);
  // Queries and output are half of an attention's products, and keys and values the other half.
  const double half_attention = d_model * static_cast<double>(config.heads * (config.d_k + config.d_v));
  const double feed_forward = (config.gated ? 3 : 2) * d_model * static_cast<double>(config.d_ff);
  const double encoder_layer = 2 * half_attention + feed_forward;
  const double cross_attention = config.has_source() ? (1 + source_share) * half_attention : 0;
  const int64_t outputs = config.vocabulary + (config.kind == ModelKind::encoder ? config.d_model : 0);
  std::vector<double> costs{0};
  costs.insert(costs.end(), config.layers(Side::source), source_share * encoder_layer);
  costs.insert(costs.end(), config.layers(Side::target), encoder_layer + cross_attention);
  costs.push_back(config.label_share() * d_model * static_cast<double>(outputs));
  return costs;
}

/// A multiplication comes with an addition, and with two more of each in the backward.
ModelFlops::ModelFlops(const ModelConfig& config) : causal_(config.decodes(Side::target)) {
  const auto per_target_with = [&](double source_share) {
    const std::vector<double> costs = block_costs(config, source_share);
    return 6 * std::reduce(costs.begin(), costs.end());
  };
  per_target_token_ = per_target_with(0);
  per_source_token_ = per_target_with(1) - per_target_token_;
  const auto features = static_cast<double>(config.heads * (config.d_k + config.d_v));
  per_source_weight_ = 6 * features * static_cast<double>(config.layers(Side::source));
  per_target_weight_ = 6 * features * static_cast<double>(config.layers(Side::target));
}

double ModelFlops::of_pair(double source_tokens, double target_tokens) const {
  const double seen = causal_ ? (target_tokens + 1) / 2 : target_tokens;
  return source_tokens * (per_source_token_ + per_source_weight_ * source_tokens) +
         target_tokens * (per_target_token_ + per_target_weight_ * (seen + source_tokens));
}

}  // namespace heddle
