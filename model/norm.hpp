/// A layer norm over each token's features.
#pragma once

#include "model/config.hpp"
#include "model/parameters.hpp"
#include "model/pass.hpp"

namespace heddle {

/// Its two methods fill in the norm's part of a call, and run it.
class Norm {
 public:
  Norm(Parameters& parameters, const ModelConfig& config, const std::string& name);

  Tensor forward(AddNorm call, Pass& pass) const;
  void backward(AddNormGradient call, Pass& pass) const;

 private:
  const Parameter& gain_;
  const Parameter& shift_;
};

}  // namespace heddle
