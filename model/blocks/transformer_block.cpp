#include "model/blocks/transformer_block.hpp"

#include "model/layers/attention.hpp"
#include "model/layers/feed_forward.hpp"

namespace heddle {

TransformerBlock::TransformerBlock(Parameters& parameters, const ModelConfig& config, Side side,
                                   int64_t index) {
  const auto add = [&](const std::string& name, std::unique_ptr<Sublayer> f) {
    sublayers_.emplace_back(parameters, config, name, side, std::move(f));
  };
  const std::string layer = fmt::format("{}/{}/", config.stack(side), index);
  const std::string self = layer + "self_attention";
  const std::string cross = layer + "cross_attention";
  const std::string feed_forward = layer + "feed_forward";
  add(self, std::make_unique<SelfAttention>(parameters, config, self, side));
  if (side == Side::target && config.has_source())
    add(cross, std::make_unique<CrossAttention>(parameters, config, cross));
  add(feed_forward, std::make_unique<FeedForward>(parameters, config, feed_forward, side));
}

}  // namespace heddle
