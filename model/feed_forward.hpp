/// The position-wise feed-forward network, with its hidden features split over the tensor group.
#pragma once

#include "model/config.hpp"
#include "model/linear.hpp"
#include "model/sublayer.hpp"

namespace heddle {

class FeedForward final : public Sublayer {
 public:
  FeedForward(Parameters& parameters, const ModelConfig& config, const std::string& name, Side side);

  Tensor forward(Tensor x, Pass& pass) const override;
  void backward(Tensor d_y, Tensor d_x, Pass& pass) const override;
  const Parameter& last_bias() const override { return down_.bias(); }

 private:
  Activation activation_;
  Features hidden_;
  ColumnLinear up_;
  std::optional<ColumnLinear> gate_;
  RowLinear down_;
};

}  // namespace heddle
