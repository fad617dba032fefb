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

AddNormGradient Residual::sum_gradient(Tensor d, LayerContext& context) const {
  return {.d_out = d,
          .tokens = context.own_tokens(side_),
          .dropout = context.dropout(dropout_),
          .d_branch = context.memory.gradient(d.rows, d.cols),
          .d_bias = f_->last_bias().gradient,
          .d_x = d};
}

void Residual::backward(Tensor d, LayerContext& context) const {
  const Arena::Scope scope = context.memory.scope();
  if (place_ == NormPlace::post) {
    const AddNormGradient add = sum_gradient(d, context);
    norm_.backward(add, context);
    return f_->backward(add.d_branch, {d}, context);
  }
  // Without dropout the branch's gradient is `d` itself, unless it must last until a deferred GEMM.
  Tensor d_branch = d;
  if (dropout_.rate > 0 || context.memory.keeps_gradients()) {
    const AddNormGradient add = sum_gradient(d, context);
    context.run(add);
    d_branch = add.d_branch;
  } else if (!f_->last_bias().frozen) {
    context.run(ColumnSums{d, f_->last_bias().gradient});
  }
  const Tensor d_normed = context.memory.scratch(d.rows, d.cols);
  f_->backward(d_branch, {d_normed, /*empty=*/true}, context);
  norm_.backward({.d_out = d_normed, .d_x = d, .accumulate = true}, context);
}

}  // namespace heddle
