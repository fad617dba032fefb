#include "model/layers/attention.hpp"

#include <numbers>

namespace heddle {

namespace {

/// Gives Q, K and V the Glorot variance of one fused [3 d, d] matrix, which keeps the first logits small.
constexpr double projection_gain = 1 / std::numbers::sqrt2;

std::pair<Tensor, Tensor> split_columns(Tensor tensor, int64_t at) {
  return {tensor.slice_cols({0, at}), tensor.slice_cols({at, tensor.cols})};
}

}  // namespace

MultiHeadAttention::MultiHeadAttention(Parameters& parameters, const ModelConfig& config,
                                       const std::string& name, Side side)
    : block_(parameters.block()),
      side_(side),
      all_heads_(config.heads),
      heads_(parameters.share(config.heads)),
      qk_features_{config.heads * config.d_k, heads_.scaled(config.d_k)},
      v_features_{config.heads * config.d_v, heads_.scaled(config.d_v)},
      name_(name),
      dropout_(name + "/weights", config.attention_dropout),
      output_(parameters, name + "/output", config.d_model, v_features_, branch_gain(config, side)) {}

/// Concat(head₁, …, headₕ) Wᴼ, where headᵢ = softmax(Qᵢ Kᵢᵀ / √d_k) Vᵢ. Each rank multiplies its own heads by
/// their columns of Wᴼ, and the group sums the results.
Tensor MultiHeadAttention::attend(Tensor queries, Tensor keys_values, const AttentionMask& mask,
                                  LayerContext& context) const {
  const auto [keys, values] = split_columns(keys_values, qk_features_.own.size());
  const Attention heads{.queries = queries,
                        .keys = keys,
                        .values = values,
                        .heads = heads_,
                        .all_heads = all_heads_,
                        .mask = mask,
                        .tokens = context.tokens(side_),
                        .dropout = context.dropout(dropout_),
                        .out = context.memory.keep(queries.rows, values.cols),
                        .softmax_stats = context.memory.keep(queries.rows, 2 * heads_.size(), DType::fp32)};
  context.run(heads);
  context.tape.save(heads);
  if (context.on_attention) context.on_attention(name_, heads);
  return context.tensor_parallel.reduce_scatter(output_.forward(heads.out, context));
}

void MultiHeadAttention::attend_backward(Tensor d_y, Tensor d_queries, Tensor d_keys_values,
                                         LayerContext& context) const {
  const auto heads = context.tape.restore<Attention>();
  const Tensor d_heads =
      output_.backward(heads.out, context.tensor_parallel.all_gather_gradient(d_y), context);
  const auto [d_keys, d_values] = split_columns(d_keys_values, qk_features_.own.size());
  context.run(AttentionGradient{heads, d_heads, d_queries, d_keys, d_values});
}

SelfAttention::SelfAttention(Parameters& parameters, const ModelConfig& config, const std::string& name,
                             Side side)
    : MultiHeadAttention(parameters, config, name, side),
      causal_(config.decodes(side)),
      query_key_value_(
          parameters,
          {{name + "/query", qk_features_}, {name + "/key", qk_features_}, {name + "/value", v_features_}},
          config.d_model, projection_gain) {}

Tensor SelfAttention::forward(Tensor x, LayerContext& context) const {
  const Tensor input = context.tensor_parallel.all_gather(x);
  const auto [queries, keys_values] =
      split_columns(query_key_value_.forward(input, context), qk_features_.own.size());
  AttentionMask mask = context.self_mask(side_);
  mask.causal = causal_;
  const Tensor y =
      attend(queries, causal_ ? context.with_cached(block_, side_, keys_values) : keys_values, mask, context);
  context.tape.save(input);
  return y;
}

void SelfAttention::backward(Tensor d_y, Tensor d_x, LayerContext& context) const {
  const auto input = context.tape.restore<Tensor>();
  const Tensor d_projected =
      context.memory.gradient(input.rows, 2 * qk_features_.own.size() + v_features_.own.size());
  const auto [d_queries, d_keys_values] = split_columns(d_projected, qk_features_.own.size());
  attend_backward(d_y, d_queries, d_keys_values, context);
  const Tensor d_input = context.tensor_parallel.accumulator(d_x);
  query_key_value_.backward(input, d_projected, d_input, context);
  context.tensor_parallel.reduce_scatter(d_input, d_x);
}

CrossAttention::CrossAttention(Parameters& parameters, const ModelConfig& config, const std::string& name)
    : MultiHeadAttention(parameters, config, name, Side::target),
      query_(parameters, {{name + "/query", qk_features_}}, config.d_model, projection_gain),
      key_value_(parameters, {{name + "/key", qk_features_}, {name + "/value", v_features_}}, config.d_model,
                 projection_gain) {}

/// After the prefill a decoding step's batch has no source, and every key comes from the cache.
Tensor CrossAttention::forward(Tensor x, LayerContext& context) const {
  const Tensor input = context.tensor_parallel.all_gather(x);
  const Tensor queries = query_.forward(input, context);
  const Tensor keys_values =
      context.with_cached(block_, Side::source, key_value_.forward(context.encoder_output, context));
  const Tensor y = attend(queries, keys_values, context.cross_mask(), context);
  context.tape.save(input);
  return y;
}

void CrossAttention::backward(Tensor d_y, Tensor d_x, LayerContext& context) const {
  const auto input = context.tape.restore<Tensor>();
  const Tensor d_queries = context.memory.gradient(input.rows, qk_features_.own.size());
  const Tensor d_keys_values =
      context.memory.gradient(context.encoder_output.rows, qk_features_.own.size() + v_features_.own.size());
  attend_backward(d_y, d_queries, d_keys_values, context);
  key_value_.backward(context.encoder_output, d_keys_values, context.d_encoder_output, context);
  const Tensor d_input = context.tensor_parallel.accumulator(d_x);
  query_.backward(input, d_queries, d_input, context);
  context.tensor_parallel.reduce_scatter(d_input, d_x);
}

}  // namespace heddle
