#include "model/layers/attention.hpp"

#include <numbers>

#include "model/layers/positions.hpp"

namespace heddle {

namespace {

/// Gives Q, K and V the Glorot variance of one fused [3 d, d] matrix, which keeps the first logits small.
constexpr double projection_gain = 1 / std::numbers::sqrt2;

std::pair<Tensor, Tensor> split_columns(Tensor tensor, int64_t at) {
  return {tensor.slice_cols({0, at}), tensor.slice_cols({at, tensor.cols})};
}

/// A larger scale on the scores is made up for by smaller queries.
double query_gain(const ModelConfig& config) {
  return projection_gain /
         (config.attention_scale > 0 ? config.attention_scale * std::sqrt(config.reference_d_k()) : 1);
}

/// The key or value heads that this rank's heads read. Ranks share one if its group of heads is split.
Features key_features(const Parameters& parameters, const ModelConfig& config, int64_t width) {
  const int64_t group = config.heads / config.key_heads();
  const Range heads = parameters.share(config.heads);
  Features features{config.key_heads() * width,
                    Range{heads.begin / group, divide_up(heads.end, group)}.scaled(width)};
  for (int rank = 0; rank < parameters.tensor_size(); ++rank) {
    features.overlaps |= split(config.heads, parameters.tensor_size(), rank).begin % group != 0;
  }
  return features;
}

}  // namespace

const Parameter& declare_relative_bias(Parameters& parameters, const ModelConfig& config, Side side) {
  if (config.positions != Positions::relative || config.layers(side) == 0) return Parameters::absent();
  return parameters.declare_shared(config.stack(side) + "/relative_bias",
                                   {config.relative_buckets, config.heads},
                                   {0, 1 / std::sqrt(config.reference_d_model())});
}

MultiHeadAttention::MultiHeadAttention(Parameters& parameters, const ModelConfig& config,
                                       const std::string& name, Side side)
    : name_(name),
      side_(side),
      all_heads_(config.heads),
      heads_(parameters.share(config.heads)),
      query_{name + "/query", {config.heads * config.d_k, heads_.scaled(config.d_k)}, query_gain(config)},
      key_{name + "/key", key_features(parameters, config, config.d_k), projection_gain},
      value_{name + "/value", key_features(parameters, config, config.d_v), projection_gain},
      group_(static_cast<int32_t>(config.heads / config.key_heads())),
      scale_(static_cast<float>(config.attention_factor())),
      dropout_(name + "/weights", config.attention_dropout),
      output_(parameters, name + "/output", config.d_model,
              {config.heads * config.d_v, heads_.scaled(config.d_v)}, branch_gain(config, side),
              config.linear_bias) {}

/// Concat(head₁, …, headₕ) Wᴼ, where headᵢ = softmax(Qᵢ Kᵢᵀ / √d_k) Vᵢ. Each rank multiplies its own heads by
/// their columns of Wᴼ, and the group sums the results.
Tensor MultiHeadAttention::attend(Tensor queries, Tensor keys_values, const AttentionMask& mask,
                                  LayerContext& context, const RelativeBias& bias) const {
  const auto [keys, values] = split_columns(keys_values, key_.outputs.own.size());
  const Attention heads{.queries = queries,
                        .keys = keys,
                        .values = values,
                        .heads = heads_,
                        .all_heads = all_heads_,
                        .mask = mask,
                        .tokens = context.tokens(side_),
                        .dropout = context.dropout(dropout_),
                        .out = context.memory.keep(queries.rows, output_.inputs()),
                        .softmax_stats = context.memory.keep(queries.rows, 2 * heads_.size(), DType::fp32),
                        .group = group_,
                        .given_scale = scale_,
                        .bias = bias};
  context.run(heads);
  context.tape.save(heads);
  if (context.on_attention) context.on_attention(name_, heads);
  return output_.forward_and_scatter(heads.out, context);
}

void MultiHeadAttention::attend_backward(Tensor d_y, Tensor d_queries, Tensor d_keys_values,
                                         LayerContext& context, Tensor d_bias) const {
  const auto heads = context.tape.restore<Attention>();
  const Tensor d_heads = output_.gather_and_backward(heads.out, d_y, context);
  const auto [d_keys, d_values] = split_columns(d_keys_values, key_.outputs.own.size());
  context.run(AttentionGradient{heads, d_heads, d_queries, d_keys, d_values, d_bias});
}

SelfAttention::SelfAttention(Parameters& parameters, const ModelConfig& config, const std::string& name,
                             Side side)
    : MultiHeadAttention(parameters, config, name, side),
      causal_(config.decodes(side)),
      rotary_(config.positions == Positions::rotary),
      relative_bias_(declare_relative_bias(parameters, config, side)),
      query_key_value_(parameters, {query_, key_, value_}, config.d_model, config.linear_bias) {
  if (config.positions == Positions::relative) buckets_ = relative_buckets(config, causal_);
}

void SelfAttention::rotate(Tensor projected, bool back, LayerContext& context) const {
  if (!rotary_) return;
  const Tensor queries_keys = projected.slice_cols({0, projected.cols - value_.outputs.own.size()});
  context.run(Rotate{queries_keys, context.tokens(side_), context.positions, back});
}

Tensor SelfAttention::forward(Tensor x, LayerContext& context) const {
  const auto [input, projected] = query_key_value_.gather_and_forward(x, context);
  rotate(projected, false, context);
  const auto [queries, keys_values] = split_columns(projected, query_.outputs.own.size());
  AttentionMask mask = context.self_mask(side_);
  mask.causal = causal_;
  const RelativeBias bias =
      buckets_.empty() ? RelativeBias() : RelativeBias{relative_bias_.value, context.memory.upload(buckets_)};
  const Tensor y = attend(queries, causal_ ? context.with_cached(name_, side_, keys_values) : keys_values,
                          mask, context, bias);
  context.tape.save(input);
  return y;
}

void SelfAttention::backward(Tensor d_y, Accumulator d_x, LayerContext& context) const {
  const auto input = context.tape.restore<Tensor>();
  const Tensor d_projected =
      context.memory.gradient(input.rows, query_.outputs.own.size() + key_value_width());
  const auto [d_queries, d_keys_values] = split_columns(d_projected, query_.outputs.own.size());
  attend_backward(d_y, d_queries, d_keys_values, context, relative_bias_.gradient);
  rotate(d_projected, true, context);
  context.reduce_scatter_gradient(
      d_x, [&](Accumulator& d_input) { query_key_value_.backward(input, d_projected, d_input, context); });
}

CrossAttention::CrossAttention(Parameters& parameters, const ModelConfig& config, const std::string& name)
    : MultiHeadAttention(parameters, config, name, Side::target),
      to_queries_(parameters, {query_}, config.d_model, config.linear_bias),
      to_keys_values_(parameters, {key_, value_}, config.d_model, config.linear_bias) {}

/// After the prefill a decoding step's batch has no source, and every key comes from the cache.
Tensor CrossAttention::forward(Tensor x, LayerContext& context) const {
  Tensor keys_values;
  const auto [input, queries] = to_queries_.gather_and_forward(x, context, /*relu=*/false, [&] {
    keys_values =
        context.with_cached(name_, Side::source, to_keys_values_.forward(context.encoder_output, context));
  });
  const Tensor y = attend(queries, keys_values, context.cross_mask(), context);
  context.tape.save(input);
  return y;
}

void CrossAttention::backward(Tensor d_y, Accumulator d_x, LayerContext& context) const {
  const auto input = context.tape.restore<Tensor>();
  const Tensor d_queries = context.memory.gradient(input.rows, query_.outputs.own.size());
  const Tensor d_keys_values = context.memory.gradient(context.encoder_output.rows, key_value_width());
  attend_backward(d_y, d_queries, d_keys_values, context);
  context.reduce_scatter_gradient(d_x, [&](Accumulator& d_input) {
    to_keys_values_.backward(context.encoder_output, d_keys_values, context.d_encoder_output, context);
    to_queries_.backward(input, d_queries, d_input, context);
  });
}

}  // namespace heddle
