#include "model/layers/norm.hpp"

namespace heddle {

Norm::Norm(Parameters& parameters, const ModelConfig& config, const std::string& name)
    : gain_(parameters.declare_replicated(name + "/norm/weight", {config.d_model}, {.mean = 1})),
      shift_(config.norm_type == NormType::rms
                 ? Parameters::absent()
                 : parameters.declare_replicated(name + "/norm/bias", {config.d_model}, {})),
      epsilon_(static_cast<float>(config.norm_epsilon)) {}

Tensor Norm::forward(AddNorm call, LayerContext& context) const {
  const Tensor& x = call.x;
  call.norm = {gain_.value, shift_.value, call.branch ? context.memory.keep(x.rows, x.cols) : x,
               context.memory.keep(x.rows, 2, DType::fp32), epsilon_};
  call.out = context.memory.keep(x.rows, x.cols);
  context.run(call);
  context.tape.save(call.norm);
  return call.out;
}

void Norm::backward(AddNormGradient call, LayerContext& context) const {
  call.norm = context.tape.restore<Normalization>();
  call.d_gain = gain_.gradient;
  call.d_shift = shift_.gradient;
  context.run(call);
}

}  // namespace heddle
