#include "model/layer.hpp"

#include "model/attention.hpp"
#include "model/feed_forward.hpp"

namespace heddle {

Residual::Residual(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side,
                   std::unique_ptr<Sublayer> f)
    : place_(config.norm),
      side_(side),
      dropout_(name, config.dropout),
      f_(std::move(f)),
      norm_(parameters, config, name) {}

Tensor Residual::forward(Tensor x, Pass& pass) const {
  const Arena::Scope scope = pass.scope();
  AddNorm add{.x = x,
              .branch = f_->forward(place_ == NormPlace::pre ? norm_.forward({x}, pass) : x, pass),
              .bias = f_->last_bias().value,
              .tokens = pass.own_tokens(side_),
              .dropout = pass.dropout(dropout_)};
  if (place_ == NormPlace::post) return norm_.forward(add, pass);
  add.out = pass.keep(x.rows, x.cols);
  pass.run(add);
  return add.out;
}

void Residual::backward(Tensor d, Pass& pass) const {
  const Arena::Scope scope = pass.scope();
  const AddNormGradient add{.d_out = d,
                            .tokens = pass.own_tokens(side_),
                            .dropout = pass.dropout(dropout_),
                            .d_branch = pass.gradient(d.rows, d.cols),
                            .d_bias = f_->last_bias().gradient,
                            .d_x = d};
  if (place_ == NormPlace::post) {
    norm_.backward(add, pass);
    f_->backward(add.d_branch, d, pass);
  } else {
    pass.run(add);
    const Tensor d_normed = pass.zeroed(pass.scratch(d.rows, d.cols));
    f_->backward(add.d_branch, d_normed, pass);
    norm_.backward({.d_out = d_normed, .d_x = d, .accumulate = true}, pass);
  }
}

Layer::Layer(Parameters& parameters, const ModelConfig& config, Side side, int64_t index)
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
Tensor Layer::forward(Tensor x, Pass& pass) const {
  pass.enter_block(block_);
  if (!pass.recomputes()) return through_sublayers(x, pass);
  const Tensor y = pass.keep(x.rows, x.cols);
  pass.briefly([&] { pass.copy(through_sublayers(x, pass), y); });
  pass.save(x);
  return y;
}

void Layer::backward(Tensor d, Pass& pass) const {
  if (pass.recomputes()) {
    const auto x = pass.restore<Tensor>();
    pass.briefly([&] {
      through_sublayers(x, pass);
      back_through_sublayers(d, pass);
    });
  } else {
    back_through_sublayers(d, pass);
  }
  pass.leave_block(block_);
}

Tensor Layer::through_sublayers(Tensor x, Pass& pass) const {
  for (const Residual& sublayer : sublayers_) x = sublayer.forward(x, pass);
  return final_norm_ ? final_norm_->forward({x}, pass) : x;
}

void Layer::back_through_sublayers(Tensor d, Pass& pass) const {
  if (final_norm_) final_norm_->backward({.d_out = d, .d_x = d}, pass);
  for (auto sublayer = sublayers_.rbegin(); sublayer != sublayers_.rend(); ++sublayer) {
    sublayer->backward(d, pass);
  }
}

}  // namespace heddle
