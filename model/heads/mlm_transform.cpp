#include "model/heads/mlm_transform.hpp"

namespace heddle {

namespace {

constexpr const char* head_name = "output/transform";

/// Takes the rows that the tokens' ids name, as an embedding would from its table.
Tensor look_up(std::span<const Token> tokens, Tensor rows, LayerContext& context) {
  const Tensor found = context.keep(std::ssize(tokens), rows.cols);
  context.run(Embed{.tokens = tokens,
                    .ids = {0, rows.rows},
                    .table = rows,
                    .scale = 1,
                    .positions = context.zeroed(context.keep(1, rows.cols, DType::fp32)),
                    .out = found});
  return found;
}

}  // namespace

MlmTransform::MlmTransform(Parameters& parameters, const ModelConfig& config)
    : activation_(config.activation),
      dense_(parameters, {{head_name, {config.d_model, {0, config.d_model}}}}, config.d_model, 1,
             Replication::tensor_group),
      norm_(parameters, config, head_name) {}

Asked MlmTransform::forward(Tensor all, LayerContext& context) const {
  std::vector<Token> labelled;
  for (int32_t row = 0; row < all.rows; ++row) {
    if (const int32_t label = context.batch().target[row].label; label != no_token)
      labelled.push_back({row, label});
  }
  labelled.resize(round_up(std::ssize(labelled), tile_rows));
  const std::span<const Token> tokens = context.upload(labelled);
  const Tensor x = look_up(tokens, all, context);
  const Tensor raised = dense_.forward(x, context, activation_ == Activation::relu);
  context.save(std::pair(x, raised));
  return {norm_.forward({activate(activation_, raised, context)}, context), tokens};
}

Tensor MlmTransform::backward(Tensor d, LayerContext& context) const {
  norm_.backward({.d_out = d, .d_x = d}, context);
  const auto [x, raised] = context.restore<std::pair<Tensor, Tensor>>();
  const Tensor d_x = context.zeroed(context.keep(x.rows, x.cols));
  dense_.backward(x, d, d_x, context, activation_, raised);

  std::vector<Token> places;
  int32_t next = 0;
  for (const Token& token : context.batch().target)
    places.push_back({token.label == no_token ? no_token : next++});
  return look_up(context.upload(places), d_x, context);
}

}  // namespace heddle
