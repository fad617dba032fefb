#include "model/attention.hpp"

#include <numbers>

namespace heddle {

namespace {

/// Queries, keys and values start as if they were one matrix of three times the height, which keeps the
/// early attention soft.
constexpr double projection_gain = 1 / std::numbers::sqrt2;

std::pair<Tensor, Tensor> split_columns(Tensor tensor, int64_t at) {
  return {tensor.slice_cols({0, at}), tensor.slice_cols({at, tensor.cols})};
}

}  // namespace

MultiHead::MultiHead(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side)
    : side_(side),
      all_heads_(config.heads),
      heads_(parameters.share(config.heads)),
      keys_{config.heads * config.d_k, heads_.scaled(config.d_k)},
      values_{config.heads * config.d_v, heads_.scaled(config.d_v)},
      name_(name),
      dropout_(name + "/weights", config.attention_dropout),
      output_(parameters, name + "/output", config.d_model, values_, branch_gain(config, side)) {}

/// Concat(head₁, …, headₕ) Wᴼ, where headᵢ = softmax(Qᵢ Kᵢᵀ / √d_k) Vᵢ. Each rank multiplies its own heads by
/// their columns of Wᴼ, and the group sums the results.
Tensor MultiHead::attend(Tensor queries, Tensor keys_values, const Pattern& pattern, Pass& pass) const {
  const auto [keys, values] = split_columns(keys_values, keys_.own.size());
  const Attention heads{.queries = queries,
                        .keys = keys,
                        .values = values,
                        .heads = heads_,
                        .all_heads = all_heads_,
                        .pattern = pattern,
                        .tokens = pass.tokens(side_),
                        .dropout = pass.dropout(dropout_),
                        .out = pass.keep(queries.rows, values.cols),
                        .notes = pass.keep(queries.rows, 2 * heads_.size(), DType::fp32)};
  pass.run(heads);
  pass.save(heads);
  if (pass.on_attention) pass.on_attention(name_, heads);
  return pass.sum_and_scatter_tokens(output_.multiply(heads.out, pass));
}

void MultiHead::attend_backward(Tensor d_y, Tensor d_queries, Tensor d_keys_values, Pass& pass) const {
  const auto heads = pass.restore<Attention>();
  const Tensor d_heads = output_.backward(heads.out, pass.gather_gradient(d_y), pass);
  const auto [d_keys, d_values] = split_columns(d_keys_values, keys_.own.size());
  pass.run(AttentionGradient{heads, d_heads, d_queries, d_keys, d_values});
}

SelfAttention::SelfAttention(Parameters& parameters, const ModelConfig& config, const std::string& name,
                             Side side)
    : MultiHead(parameters, config, name, side),
      causal_(config.decodes(side)),
      query_key_value_(parameters,
                       {{name + "/query", keys_}, {name + "/key", keys_}, {name + "/value", values_}},
                       config.d_model, projection_gain) {}

Tensor SelfAttention::forward(Tensor x, Pass& pass) const {
  const Tensor input = pass.gather_tokens(x);
  const auto [queries, keys_values] = split_columns(query_key_value_.forward(input, pass), keys_.own.size());
  Pattern pattern = pass.self_pattern(side_);
  pattern.causal = causal_;
  const Tensor y =
      attend(queries, causal_ ? pass.with_cached(this, side_, keys_values) : keys_values, pattern, pass);
  pass.save(input);
  return y;
}

void SelfAttention::backward(Tensor d_y, Tensor d_x, Pass& pass) const {
  const auto input = pass.restore<Tensor>();
  const Tensor d_projected = pass.gradient(input.rows, 2 * keys_.own.size() + values_.own.size());
  const auto [d_queries, d_keys_values] = split_columns(d_projected, keys_.own.size());
  attend_backward(d_y, d_queries, d_keys_values, pass);
  const Tensor d_input = pass.spread(d_x);
  query_key_value_.backward(input, d_projected, d_input, pass);
  pass.collect(d_input, d_x);
}

CrossAttention::CrossAttention(Parameters& parameters, const ModelConfig& config, const std::string& name)
    : MultiHead(parameters, config, name, Side::target),
      query_(parameters, {{name + "/query", keys_}}, config.d_model, projection_gain),
      key_value_(parameters, {{name + "/key", keys_}, {name + "/value", values_}}, config.d_model,
                 projection_gain) {}

/// After the first step of decoding the batch has no source, and every key comes from the cache.
Tensor CrossAttention::forward(Tensor x, Pass& pass) const {
  const Tensor input = pass.gather_tokens(x);
  const Tensor queries = query_.forward(input, pass);
  const Tensor keys_values = pass.with_cached(this, Side::source, key_value_.forward(pass.memory, pass));
  const Tensor y = attend(queries, keys_values, pass.cross_pattern(), pass);
  pass.save(input);
  return y;
}

void CrossAttention::backward(Tensor d_y, Tensor d_x, Pass& pass) const {
  const auto input = pass.restore<Tensor>();
  const Tensor d_queries = pass.gradient(input.rows, keys_.own.size());
  const Tensor d_keys_values = pass.gradient(pass.memory.rows, keys_.own.size() + values_.own.size());
  attend_backward(d_y, d_queries, d_keys_values, pass);
  key_value_.backward(pass.memory, d_keys_values, pass.d_memory, pass);
  const Tensor d_input = pass.spread(d_x);
  query_.backward(input, d_queries, d_input, pass);
  pass.collect(d_input, d_x);
}

}  // namespace heddle
