#include "model/blocks/transformer_block.hpp"

#include "model/layers/attention.hpp"
#include "model/layers/feed_forward.hpp"

namespace heddle {

TransformerBlock::TransformerBlock(Parameters& parameters, const ModelConfig& config, Side side,
                                   int64_t index) {
  const std::string stack = config.stack(side);
  const auto add = [&]<class F>(std::type_identity<F>, const std::string& kind, auto... more) {
    const std::string name = stack + '/' + std::to_string(index) + '/' + kind;
    sublayers_.emplace_back(parameters, config, name, side,
                            std::make_unique<F>(parameters, config, name, more...));
  };
  add(std::type_identity<SelfAttention>(), "self_attention", side);
  if (side == Side::target && config.has_source())
    add(std::type_identity<CrossAttention>(), "cross_attention");
  add(std::type_identity<FeedForward>(), "feed_forward", side);

  const bool last = index == config.layers(side) - 1;
  if (last && config.norm == NormPlace::pre) final_norm_.emplace(parameters, config, stack);
}

Tensor TransformerBlock::forward(Tensor x, LayerContext& context) const {
  for (const Residual& sublayer : sublayers_) x = sublayer.forward(x, context);
  return final_norm_ ? final_norm_->forward({x}, context) : x;
}

void TransformerBlock::backward(Tensor d, LayerContext& context) const {
  if (final_norm_) final_norm_->backward({.d_out = d, .d_x = d}, context);
  for (auto sublayer = sublayers_.rbegin(); sublayer != sublayers_.rend(); ++sublayer) {
    sublayer->backward(d, context);
  }
}

}  // namespace heddle
