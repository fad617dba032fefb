#include "model/layers/residual.hpp"

namespace heddle {

Residual::Residual(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side,
                   std::unique_ptr<Sublayer> f)
    : place_(config.norm),
      side_(side),
      dropout_(name, config.dropout),
      f_(std::move(f)),
      norm_(parameters, config, name) {}

Tensor Residual::forward(Tensor x, LayerContext& context) const {
  const Arena::Scope scope = context.memory.scope();
  AddNorm add{.x = x,
              .branch = f_->forward(place_ == NormPlace::pre ? norm_.forward({x}, context) : x, context),
              .bias = f_->last_bias().value,
              .tokens = context.own_tokens(side_),
              .dropout = context.dropout(dropout_)};
  if (place_ == NormPlace::post) return norm_.forward(add, context);
  add.out = context.memory.keep(x.rows, x.cols);
  context.run(add);
  return add.out;
}

void Residual::backward(Tensor d, LayerContext& context) const {
  const Arena::Scope scope = context.memory.scope();
  const AddNormGradient add{.d_out = d,
                            .tokens = context.own_tokens(side_),
                            .dropout = context.dropout(dropout_),
                            .d_branch = context.memory.gradient(d.rows, d.cols),
                            .d_bias = f_->last_bias().gradient,
                            .d_x = d};
  if (place_ == NormPlace::post) {
    norm_.backward(add, context);
    f_->backward(add.d_branch, d, context);
  } else {
    context.run(add);
    const Tensor d_normed = context.memory.zeroed(context.memory.scratch(d.rows, d.cols));
    f_->backward(add.d_branch, d_normed, context);
    norm_.backward({.d_out = d_normed, .d_x = d, .accumulate = true}, context);
  }
}

}  // namespace heddle
