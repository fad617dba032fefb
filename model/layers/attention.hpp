/// Multi-head attention, with the heads split over the tensor group.
#pragma once

#include "model/core/config.hpp"
#include "model/layers/linear.hpp"
#include "model/layers/sublayer.hpp"

namespace heddle {

/// T5's table of biases, which all the self-attention of a stack shares. It is absent with other positions.
const Parameter& declare_relative_bias(Parameters& parameters, const ModelConfig& config, Side side);

/// What self- and cross-attention share: everything that follows the projections to queries, keys and values.
class MultiHeadAttention : public Sublayer {
 public:
  const Parameter& last_bias() const final { return output_.bias(); }

 protected:
  MultiHeadAttention(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side);

  /// `keys_values` has this rank's keys, and then its values, side by side.
  Tensor attend(Tensor queries, Tensor keys_values, const AttentionMask& mask, LayerContext& context,
                const RelativeBias& bias = {}) const;
  void attend_backward(Tensor d_y, Tensor d_queries, Tensor d_keys_values, LayerContext& context,
                       Tensor d_bias = {}) const;
  int64_t key_value_width() const { return key_.outputs.own.size() + value_.outputs.own.size(); }

  std::string name_;
  Side side_;  ///< of the queries
  int64_t all_heads_;
  Range heads_;
  ColumnParallelLinear::Part query_, key_, value_;

 private:
  int32_t group_;  ///< heads for each key head
  float scale_;
  DropoutSite dropout_;
  RowParallelLinear output_;
};

/// A sentence attends to itself; in the decoder, each token only to those up to it.
class SelfAttention final : public MultiHeadAttention {
 public:
  SelfAttention(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side);

  Tensor forward(Tensor x, LayerContext& context) const override;
  void backward(Tensor d_y, Accumulator d_x, LayerContext& context) const override;

 private:
  /// RoPE on the queries and keys, which come first in `projected`.
  void rotate(Tensor projected, bool back, LayerContext& context) const;

  bool causal_;
  bool rotary_;
  const Parameter& relative_bias_;
  std::vector<int32_t> buckets_;
  ColumnParallelLinear query_key_value_;
};

/// A target attends to the encoder's output.
class CrossAttention final : public MultiHeadAttention {
 public:
  CrossAttention(Parameters& parameters, const ModelConfig& config, const std::string& name);

  Tensor forward(Tensor x, LayerContext& context) const override;
  void backward(Tensor d_y, Accumulator d_x, LayerContext& context) const override;

 private:
  ColumnParallelLinear to_queries_;
  ColumnParallelLinear to_keys_values_;
};

}  // namespace heddle
