/// Additive attention (Bahdanau et al., 2015) from the target to the encoder's output. No tensor group splits
/// it.
#pragma once

#include "model/layers/linear.hpp"
#include "model/layers/sublayer.hpp"

namespace heddle {

/// Wᴼ Σⱼ softmaxⱼ(v · tanh(W x + U hⱼ + b)) hⱼ, where h is the encoder's output.
class AdditiveCrossAttention final : public Sublayer {
 public:
  AdditiveCrossAttention(Parameters& parameters, const std::string& name, int64_t d_model);

  Tensor forward(Tensor x, LayerContext& context) const override;
  void backward(Tensor d_y, Accumulator d_x, LayerContext& context) const override;
  const Parameter& last_bias() const override { return output_.bias(); }

 private:
  std::string name_;
  ColumnParallelLinear to_queries_;
  ColumnParallelLinear to_keys_;
  const Parameter& scorer_;
  RowParallelLinear output_;
};

}  // namespace heddle
