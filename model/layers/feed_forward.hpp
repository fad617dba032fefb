/// The position-wise feed-forward network, with its hidden features split over the tensor group.
#pragma once

#include "model/core/config.hpp"
#include "model/layers/linear.hpp"
#include "model/layers/sublayer.hpp"

namespace heddle {

class FeedForward final : public Sublayer {
 public:
  FeedForward(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side);

  Tensor forward(Tensor x, LayerContext& context) const override;
  void backward(Tensor d_y, Accumulator d_x, LayerContext& context) const override;
  const Parameter& last_bias() const override { return down_.bias(); }

 private:
  Activation activation_;
  Side side_;
  Features hidden_;
  DropoutSite dropout_;
  ColumnParallelLinear up_;
  std::optional<ColumnParallelLinear> gate_;
  RowParallelLinear down_;
};

}  // namespace heddle
