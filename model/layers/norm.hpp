/// LayerNorm or RMSNorm, over each token's features.
#pragma once

#include "model/core/config.hpp"
#include "model/core/layer_context.hpp"
#include "parallel/data/parameters.hpp"

namespace heddle {

/// The kernels fuse the norm with the residual sum before it. So the caller describes that sum, if there is
/// one, and these methods add the norm's arguments and run the kernel.
class Norm {
 public:
  Norm(Parameters& parameters, const ModelConfig& config, const std::string& name);

  /// Without a branch, `x` must be kept.
  Tensor forward(AddNorm call, LayerContext& context) const;
  void backward(AddNormGradient call, LayerContext& context) const;

 private:
  const Parameter& gain_;
  const Parameter& shift_;
  float epsilon_;
};

}  // namespace heddle
