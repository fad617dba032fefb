#include "model/heads/masked_lm_head.hpp"

namespace heddle {

namespace {

constexpr const char* head_name = "output/transform";

}  // namespace

MaskedLmHead::MaskedLmHead(Parameters& parameters, const ModelConfig& config, const Parameter& matrix)
    : LmHead(parameters, config, matrix),
      activation_(config.activation),
      dense_(parameters, {{head_name, {config.d_model, {0, config.d_model}, /*overlaps=*/true}}},
             config.d_model),
      norm_(parameters, config, head_name) {}

LogitInputs MaskedLmHead::transform(Tensor all, LayerContext& context) const {
  const auto [x, tokens] = gather_labelled(all, context);
  const Tensor pre_activation = dense_.forward(x, context, activation_ == Activation::relu);
  context.tape.save(std::pair(x, pre_activation));
  return {norm_.forward({activate(activation_, pre_activation, context)}, context), tokens};
}

Tensor MaskedLmHead::transform_backward(Tensor d, LayerContext& context) const {
  norm_.backward({.d_out = d, .d_x = d}, context);
  const auto [x, pre_activation] = context.tape.restore<std::pair<Tensor, Tensor>>();
  Accumulator d_x{context.memory.keep(x.rows, x.cols), /*empty=*/true};
  dense_.backward(x, d, d_x, context, activation_, pre_activation);
  return scatter_labelled(d_x.sum, context);
}

}  // namespace heddle
