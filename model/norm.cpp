#include "model/norm.hpp"

namespace heddle {

Norm::Norm(Parameters& parameters, const ModelConfig& config, const std::string& name)
    : gain_(parameters.declare_copied(name + "/norm/weight", {config.d_model}, {.mean = 1})),
      shift_(parameters.declare_copied(name + "/norm/bias", {config.d_model}, {})) {}

Tensor Norm::forward(AddNorm call, Pass& pass) const {
  const Tensor& x = call.x;
  call.norm = {gain_.value, shift_.value, pass.keep(x.rows, x.cols), pass.keep(x.rows, 1, DType::fp32)};
  call.out = pass.keep(x.rows, x.cols);
  pass.run(call);
  pass.save(call.norm);
  return call.out;
}

void Norm::backward(AddNormGradient call, Pass& pass) const {
  call.norm = pass.restore<Normalization>();
  call.d_gain = gain_.gradient;
  call.d_shift = shift_.gradient;
  pass.run(call);
}

}  // namespace heddle
