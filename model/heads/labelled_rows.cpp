#include "model/heads/labelled_rows.hpp"

namespace heddle {

namespace {

/// Gathers the rows that the tokens' ids name, with the embedding's kernel.
Tensor gather_rows(std::span<const Token> tokens, Tensor rows, LayerContext& context) {
  const Tensor found = context.memory.keep(std::ssize(tokens), rows.cols);
  context.run(Embed{.tokens = tokens, .ids = {0, rows.rows}, .matrix = rows, .scale = 1, .out = found});
  return found;
}

/// The target's rows that have a label, in the order in which a head takes them.
std::vector<int32_t> rows_with_labels(const Batch& batch) {
  std::vector<int32_t> rows;
  for (int32_t row = 0; row < std::ssize(batch.target); ++row) {
    if (batch.target[row].label != no_token) rows.push_back(row);
  }
  std::vector<int32_t> interleaved(rows.size());
  const int64_t in_each = std::ssize(rows) / batch.copies;
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    interleaved[i] = rows[i % batch.copies * in_each + i / batch.copies];
  return interleaved;
}

}  // namespace

LogitInputs gather_labelled(Tensor all, LayerContext& context) {
  std::vector<Token> labelled;
  for (const int32_t row : rows_with_labels(context.batch())) {
    const Token& token = context.batch().target[row];
    labelled.push_back({row, token.label, token.sentence, token.position});
  }
  labelled.resize(round_up(std::ssize(labelled), tile_rows));
  const std::span<const Token> tokens = context.memory.upload(labelled);
  return {gather_rows(tokens, all, context), tokens};
}

Tensor scatter_labelled(Tensor d_x, LayerContext& context) {
  std::vector<Token> indices(context.batch().target.size());
  int32_t next = 0;
  for (const int32_t row : rows_with_labels(context.batch())) indices[row].id = next++;
  return gather_rows(context.memory.upload(indices), d_x, context);
}

}  // namespace heddle
