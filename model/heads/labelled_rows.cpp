#include "model/heads/labelled_rows.hpp"

namespace heddle {

namespace {

/// Gathers the rows that the tokens' ids name, with the embedding's kernel.
Tensor gather_rows(std::span<const Token> tokens, Tensor rows, LayerContext& context) {
  const Tensor found = context.memory.keep(std::ssize(tokens), rows.cols);
  context.run(Embed{.tokens = tokens, .ids = {0, rows.rows}, .matrix = rows, .scale = 1, .out = found});
  return found;
}

}  // namespace

LogitInputs gather_labelled(Tensor all, LayerContext& context) {
  std::vector<Token> labelled;
  for (int32_t row = 0; row < all.rows; ++row) {
    if (const Token& token = context.batch().target[row]; token.label != no_token)
      labelled.push_back({row, token.label, token.sentence, token.position});
  }
  labelled.resize(round_up(std::ssize(labelled), tile_rows));
  const std::span<const Token> tokens = context.memory.upload(labelled);
  return {gather_rows(tokens, all, context), tokens};
}

Tensor scatter_labelled(Tensor d_x, LayerContext& context) {
  std::vector<Token> indices;
  int32_t next = 0;
  for (const Token& token : context.batch().target)
    indices.push_back({token.label == no_token ? no_token : next++});
  return gather_rows(context.memory.upload(indices), d_x, context);
}

}  // namespace heddle
