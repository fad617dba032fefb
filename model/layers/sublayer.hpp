/// The interface of attention and the feed-forward network: the f in norm(x + dropout(f(x))).
#pragma once

#include "model/core/layer_context.hpp"
#include "parallel/data/parameters.hpp"

namespace heddle {

/// Every tensor here holds this rank's range of the tokens. The caller opens a scratch scope around each
/// call.
class Sublayer {
 public:
  virtual ~Sublayer() = default;

  /// f(x) without its last bias, which Residual adds.
  virtual Tensor forward(Tensor x, LayerContext& context) const = 0;

  /// Adds to `d_x`.
  virtual void backward(Tensor d_y, Accumulator d_x, LayerContext& context) const = 0;

  virtual const Parameter& last_bias() const = 0;
};

}  // namespace heddle
