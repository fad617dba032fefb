#include "model/layers/embedding.hpp"

#include <numeric>

namespace heddle {

namespace {

Initializer unit_rows(const ModelConfig& config) {
  return {0, 1 / std::sqrt(static_cast<double>(config.reference_d_model()))};
}

/// The first logits have a variance of 1, or under mup at the base shape.
const Parameter& declare_vocabulary_rows(Parameters& parameters, const ModelConfig& config, std::string name,
                                         Replication replication, bool embeds_tokens) {
  TensorShard rows = whole(std::move(name), {config.vocabulary, config.d_model});
  rows.rows = parameters.share(config.vocabulary);
  return parameters.declare({.shards = {rows},
                             .initial = {0, unit_rows(config).deviation / config.reference_logit_factor()},
                             .replication = replication,
                             .type = parameters.matrix_type(),
                             .row_multiple = largest_logit_tile,
                             .embeds_tokens = embeds_tokens});
}

const Parameter& declare_rows(Parameters& parameters, const ModelConfig& config, std::string name,
                              int64_t rows) {
  if (rows == 0) return Parameters::absent();
  return parameters.declare_replicated(std::move(name), {rows, config.d_model}, unit_rows(config));
}

std::vector<int32_t> order_by(const std::vector<Token>& tokens, int32_t Token::*field) {
  std::vector<int32_t> order(tokens.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int32_t row) { return std::pair(tokens[row].*field, row); });
  return order;
}

}  // namespace

const Parameter& declare_embedding_matrix(Parameters& parameters, const ModelConfig& config) {
  return declare_vocabulary_rows(parameters, config, "embedding",
                                 config.ties_output() ? Replication::tied_embeddings : Replication::none,
                                 parameters.block() == 0);
}

const Parameter& declare_output_matrix(Parameters& parameters, const ModelConfig& config) {
  return declare_vocabulary_rows(parameters, config, "output/weight", Replication::none, false);
}

Embedding::Embedding(Parameters& parameters, const ModelConfig& config, const Parameter& matrix, Side side)
    : side_(side),
      matrix_(matrix),
      scale_(static_cast<float>(config.embedding_factor())),
      start_token_(config.decodes(side) ? static_cast<int32_t>(config.start_token) : no_token),
      positions_(config.positions),
      position_offset_(positions_ == Positions::learned ? config.position_offset : 0),
      dropout_(config.stack(side) + "/positions", config.dropout),
      drops_after_norm_(config.embedding_norm),
      learned_positions_(
          declare_rows(parameters, config, config.stack(side) + "/positions",
                       positions_ == Positions::learned ? position_offset_ + config.max_positions : 0)),
      types_(declare_rows(parameters, config, "encoder/token_types",
                          config.decodes(side) ? 0 : config.token_types)) {
  if (config.has_embedding_norm()) norm_.emplace(parameters, config, config.stack(side) + "/input");
}

/// The trainer's tokens_embedded must name each of these ids.
std::vector<Token> Embedding::tokens_read(const LayerContext& context) const {
  std::vector<Token> tokens = context.batch().tokens(side_);
  for (Token& token : tokens) token.id = token.id == no_token ? start_token_ : token.id;
  return tokens;
}

/// dropout(√d_model · E[id] + PE[position]). Each rank embeds the tokens whose rows it holds, and gives
/// zeros for the others, so the group's sum is exact.
Tensor Embedding::forward(LayerContext& context) const {
  const bool adds_sinusoids = positions_ == Positions::sinusoidal || positions_ == Positions::fairseq;
  const Embed call{.tokens = start_token_ == no_token ? context.tokens(side_)
                                                      : context.memory.upload(tokens_read(context)),
                   .ids = matrix_.shards.front().rows,
                   .matrix = matrix_.value,
                   .scale = scale_,
                   .positions = adds_sinusoids ? context.positions : past_offset(learned_positions_.value),
                   .dropout = drops_after_norm_ ? Dropout() : context.dropout(dropout_),
                   .out = context.memory.keep(std::ssize(context.tokens(side_)), matrix_.value.cols),
                   .types = types_.value};
  context.run(call);
  context.tape.save(call);
  const Tensor own = context.tensor_parallel.reduce_scatter(call.out);
  const Tensor y = norm_ ? norm_->forward({own}, context) : own;
  if (drops_after_norm_) context.drop(y, dropout_, context.own_tokens(side_));
  return y;
}

void Embedding::backward(Tensor d, LayerContext& context) const {
  using Key = EmbedGradient::Key;
  const Arena::Scope scope = context.memory.scope();
  if (drops_after_norm_) context.drop(d, dropout_, context.own_tokens(side_));
  if (norm_) norm_->backward({.d_out = d, .d_x = d}, context);
  const auto call = context.tape.restore<Embed>();
  const std::vector<Token> tokens = tokens_read(context);
  const Tensor d_all = context.tensor_parallel.all_gather_gradient(d);
  const auto add_to = [&](Tensor gradient, Key key, int32_t Token::*field, float scale) {
    context.run(EmbedGradient{call.tokens, key, context.memory.upload(order_by(tokens, field)), call.ids,
                              scale, call.dropout, d_all, gradient});
  };
  if (!matrix_.frozen) add_to(matrix_.gradient, Key::id, &Token::id, scale_);
  if (!learned_positions_.frozen)
    add_to(past_offset(learned_positions_.gradient), Key::position, &Token::position, 1);
  if (!types_.frozen) add_to(types_.gradient, Key::type, &Token::type, 1);
}

}  // namespace heddle
