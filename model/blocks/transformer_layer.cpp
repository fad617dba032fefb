#include "model/blocks/transformer_layer.hpp"

#include "model/layers/attention.hpp"
#include "model/layers/feed_forward.hpp"

namespace heddle {

Residual::Residual(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side,
                   std::unique_ptr<Sublayer> f)
    : place_(config.norm),
      side_(side),
      dropout_(name, config.dropout),
      f_(std::move(f)),
      norm_(parameters, config, name) {}

Tensor Residual::forward(Tensor x, LayerContext& context) const {
  const Arena::Scope scope = context.scope();
  AddNorm add{.x = x,
              .branch = f_->forward(place_ == NormPlace::pre ? norm_.forward({x}, context) : x, context),
              .bias = f_->last_bias().value,
              .tokens = context.own_tokens(side_),
              .dropout = context.dropout(dropout_)};
  if (place_ == NormPlace::post) return norm_.forward(add, context);
  add.out = context.keep(x.rows, x.cols);
  context.run(add);
  return add.out;
}

void Residual::backward(Tensor d, LayerContext& context) const {
  const Arena::Scope scope = context.scope();
  const AddNormGradient add{.d_out = d,
                            .tokens = context.own_tokens(side_),
                            .dropout = context.dropout(dropout_),
                            .d_branch = context.gradient(d.rows, d.cols),
                            .d_bias = f_->last_bias().gradient,
                            .d_x = d};
  if (place_ == NormPlace::post) {
    norm_.backward(add, context);
    f_->backward(add.d_branch, d, context);
  } else {
    context.run(add);
    const Tensor d_normed = context.zeroed(context.scratch(d.rows, d.cols));
    f_->backward(add.d_branch, d_normed, context);
    norm_.backward({.d_out = d_normed, .d_x = d, .accumulate = true}, context);
  }
}

TransformerLayer::TransformerLayer(Parameters& parameters, const ModelConfig& config, Side side,
                                   int64_t index)
    : block_(parameters.block()) {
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

/// A pass that recomputes keeps only the layer's input, and its backward runs the forward again.
Tensor TransformerLayer::forward(Tensor x, LayerContext& context) const {
  context.enter_block(block_);
  if (!context.recomputes()) return through_sublayers(x, context);
  const Tensor y = context.keep(x.rows, x.cols);
  context.briefly([&] { context.copy(through_sublayers(x, context), y); });
  context.save(x);
  return y;
}

void TransformerLayer::backward(Tensor d, LayerContext& context) const {
  if (context.recomputes()) {
    const auto x = context.restore<Tensor>();
    context.briefly([&] {
      through_sublayers(x, context);
      back_through_sublayers(d, context);
    });
  } else {
    back_through_sublayers(d, context);
  }
  context.leave_block(block_);
}

Tensor TransformerLayer::through_sublayers(Tensor x, LayerContext& context) const {
  for (const Residual& sublayer : sublayers_) x = sublayer.forward(x, context);
  return final_norm_ ? final_norm_->forward({x}, context) : x;
}

void TransformerLayer::back_through_sublayers(Tensor d, LayerContext& context) const {
  if (final_norm_) final_norm_->backward({.d_out = d, .d_x = d}, context);
  for (auto sublayer = sublayers_.rbegin(); sublayer != sublayers_.rend(); ++sublayer) {
    sublayer->backward(d, context);
  }
}

}  // namespace heddle
