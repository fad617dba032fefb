#include "model/blocks/block_list.hpp"

#include <fmt/ranges.h>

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

}  // namespace heddle
