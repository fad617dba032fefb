#include "model/mask_head.hpp"

namespace heddle {

namespace {

constexpr const char* head_name = "output/transform";

/// Takes the rows that the tokens' ids name, as an embedding would from its table.
Tensor look_up(std::span<const Token> tokens, Tensor rows, Pass& pass) {
  const Tensor found = pass.keep(std::ssize(tokens), rows.cols);
  pass.run(Embed{.tokens = tokens,
                 .ids = {0, rows.rows},
                 .table = rows,
                 .scale = 1,
                 .positions = pass.zeroed(pass.keep(1, rows.cols, DType::fp32)),
                 .out = found});
  return found;
}

}  // namespace

MaskHead::MaskHead(Parameters& parameters, const ModelConfig& config)
    : activation_(config.activation),
      dense_(parameters, {{head_name, {config.d_model, {0, config.d_model}}}}, config.d_model, 1,
             Copies::tensor_group),
      norm_(parameters, config, head_name) {}

Asked MaskHead::forward(Tensor all, Pass& pass) const {
  std::vector<Token> labelled;
  for (int32_t row = 0; row < all.rows; ++row) {
    if (const int32_t label = pass.batch().target[row].label; label != no_token)
      labelled.push_back({row, label});
  }
  labelled.resize(round_up(std::ssize(labelled), tile_rows));
  const std::span<const Token> tokens = pass.upload(labelled);
  const Tensor x = look_up(tokens, all, pass);
  const Tensor raised = dense_.forward(x, pass, activation_ == Activation::relu);
  pass.save(std::pair(x, raised));
  return {norm_.forward({activate(activation_, raised, pass)}, pass), tokens};
}

Tensor MaskHead::backward(Tensor d, Pass& pass) const {
  norm_.backward({.d_out = d, .d_x = d}, pass);
  const auto [x, raised] = pass.restore<std::pair<Tensor, Tensor>>();
  const Tensor d_x = pass.zeroed(pass.keep(x.rows, x.cols));
  dense_.backward(x, d, d_x, pass, activation_, raised);

  std::vector<Token> places;
  int32_t next = 0;
  for (const Token& token : pass.batch().target)
    places.push_back({token.label == no_token ? no_token : next++});
  return look_up(pass.upload(places), d_x, pass);
}

}  // namespace heddle
