#include "model/heads/masked_lm_head.hpp"

namespace heddle {

namespace {

constexpr const char* head_name = "output/transform";

/// Gathers the rows that the tokens' ids name, with the embedding's kernel.
Tensor gather_rows(std::span<const Token> tokens, Tensor rows, LayerContext& context) {
  const Tensor found = context.memory.keep(std::ssize(tokens), rows.cols);
  context.run(Embed{.tokens = tokens, .ids = {0, rows.rows}, .matrix = rows, .scale = 1, .out = found});
  return found;
}

}  // namespace

MaskedLmHead::MaskedLmHead(Parameters& parameters, const ModelConfig& config, const Parameter& matrix)
    : LmHead(parameters, config, matrix),
      activation_(config.activation),
      dense_(parameters, {{head_name, {config.d_model, {0, config.d_model}, /*overlaps=*/true}}},
             config.d_model),
      norm_(parameters, config, head_name) {}

LmHead::LogitInputs MaskedLmHead::transform(Tensor all, LayerContext& context) const {
  std::vector<Token> labelled;
  for (int32_t row = 0; row < all.rows; ++row) {
    if (const int32_t label = context.batch().target[row].label; label != no_token)
      labelled.push_back({row, label});
  }
  labelled.resize(round_up(std::ssize(labelled), tile_rows));
  const std::span<const Token> tokens = context.memory.upload(labelled);
  const Tensor x = gather_rows(tokens, all, context);
  const Tensor pre_activation = dense_.forward(x, context, activation_ == Activation::relu);
  context.tape.save(std::pair(x, pre_activation));
  return {norm_.forward({activate(activation_, pre_activation, context)}, context), tokens};
}

Tensor MaskedLmHead::transform_backward(Tensor d, LayerContext& context) const {
  norm_.backward({.d_out = d, .d_x = d}, context);
  const auto [x, pre_activation] = context.tape.restore<std::pair<Tensor, Tensor>>();
  const Tensor d_x = context.memory.zeroed(context.memory.keep(x.rows, x.cols));
  dense_.backward(x, d, d_x, context, activation_, pre_activation);

  std::vector<Token> indices;
  int32_t next = 0;
  for (const Token& token : context.batch().target)
    indices.push_back({token.label == no_token ? no_token : next++});
  return gather_rows(context.memory.upload(indices), d_x, context);
}

}  // namespace heddle
