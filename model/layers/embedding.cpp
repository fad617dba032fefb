#include "model/layers/embedding.hpp"

#include <numeric>

namespace heddle {

namespace {

Initializer unit_rows(const ModelConfig& config) {
  return {0, 1 / std::sqrt(static_cast<double>(config.d_model))};
}

std::vector<int32_t> order_by(const std::vector<Token>& tokens, int32_t Token::*field) {
  std::vector<int32_t> order(tokens.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int32_t row) { return std::pair(tokens[row].*field, row); });
  return order;
}

}  // namespace

/// PE(pos, 2i) = sin(pos / 10000^(2i / d_model)), and PE(pos, 2i + 1) is the cosine.
std::vector<float> sinusoids(int64_t positions, int64_t d_model) {
  std::vector<float> encodings(positions * d_model);
  for (int64_t feature = 0; feature < d_model; ++feature) {
    const double frequency =
        std::pow(1e4, -static_cast<double>(feature - feature % 2) / static_cast<double>(d_model));
    for (int64_t position = 0; position < positions; ++position) {
      const double angle = static_cast<double>(position) * frequency;
      encodings[position * d_model + feature] =
          static_cast<float>(feature % 2 == 0 ? std::sin(angle) : std::cos(angle));
    }
  }
  return encodings;
}

const Parameter& declare_embedding_matrix(Parameters& parameters, const ModelConfig& config) {
  TensorShard rows = whole("embedding", {config.vocabulary, config.d_model});
  rows.rows = parameters.share(config.vocabulary);
  return parameters.declare(
      {{rows}, unit_rows(config), Replication::tied_embeddings, parameters.matrix_type()});
}

Embedding::Embedding(Parameters& parameters, const ModelConfig& config, const Parameter& matrix, Side side)
    : side_(side),
      matrix_(matrix),
      scale_(std::sqrt(static_cast<float>(config.d_model))),
      dropout_(config.stack(side) + "/positions", config.dropout) {
  if (config.positions == Positions::learned) {
    learned_positions_ = &parameters.declare_replicated(
        config.stack(side) + "/positions", {config.max_positions, config.d_model}, unit_rows(config));
  }
  if (config.has_embedding_norm()) norm_.emplace(parameters, config, "encoder/input");
}

void Embedding::extend_positions(int64_t longest, Device& device) {
  if (learned_positions_ != nullptr || longest <= sinusoids_.rows) return;
  sinusoids_ = {nullptr, DType::fp32, 2 * longest, matrix_.value.cols};
  sinusoid_buffer_ = device.allocate(sinusoids_.bytes(), {"the positions", "split the longest sentences"});
  sinusoids_.data = sinusoid_buffer_.get();
  write(device, sinusoids(sinusoids_.rows, sinusoids_.cols), sinusoids_);
}

/// dropout(√d_model · E[id] + PE[position]). Each rank embeds the tokens whose rows it holds, and gives
/// zeros for the others, so the group's sum is exact.
Tensor Embedding::forward(LayerContext& context) const {
  const Tensor all = context.memory.keep(std::ssize(context.tokens(side_)), matrix_.value.cols);
  context.run(Embed{.tokens = context.tokens(side_),
                    .ids = matrix_.shards.front().rows,
                    .matrix = matrix_.value,
                    .scale = scale_,
                    .positions = learned_positions_ != nullptr ? learned_positions_->value : sinusoids_,
                    .dropout = context.dropout(dropout_),
                    .out = all});
  const Tensor own = context.tensor_parallel.reduce_scatter(all);
  return norm_ ? norm_->forward({own}, context) : own;
}

void Embedding::backward(Tensor d, LayerContext& context) const {
  const Arena::Scope scope = context.memory.scope();
  if (norm_) norm_->backward({.d_out = d, .d_x = d}, context);
  const std::vector<Token>& tokens = context.batch().tokens(side_);
  EmbedGradient call{.tokens = context.tokens(side_),
                     .key = EmbedGradient::Key::id,
                     .order = context.memory.upload(order_by(tokens, &Token::id)),
                     .ids = matrix_.shards.front().rows,
                     .scale = scale_,
                     .dropout = context.dropout(dropout_),
                     .d_out = context.tensor_parallel.all_gather_gradient(d),
                     .d_matrix = matrix_.gradient};
  context.run(call);
  if (learned_positions_ == nullptr) return;
  call.key = EmbedGradient::Key::position;
  call.order = context.memory.upload(order_by(tokens, &Token::position));
  call.scale = 1;
  call.d_matrix = learned_positions_->gradient;
  context.run(call);
}

}  // namespace heddle
