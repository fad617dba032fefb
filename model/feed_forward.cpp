#include "model/feed_forward.hpp"

namespace heddle {

namespace {

struct Saved {
  Tensor input;
  Tensor raised;  ///< x W1 + b1, after a ReLU but before a GELU
  Tensor hidden;
};

}  // namespace

FeedForward::FeedForward(Parameters& parameters, const ModelConfig& config, const std::string& name,
                         Side side)
    : activation_(config.activation),
      up_(parameters, {{name + "/up", {config.d_ff, parameters.share(config.d_ff)}}}, config.d_model),
      down_(parameters, name + "/down", config.d_model, {config.d_ff, parameters.share(config.d_ff)},
            branch_gain(config, side)) {}

/// max(0, x W1 + b1) W2. Add & Norm adds b2.
Tensor FeedForward::forward(Tensor x, Pass& pass) const {
  const Tensor input = pass.gather_tokens(x);
  const Tensor raised = up_.forward(input, pass, activation_ == Activation::relu);
  Tensor hidden = raised;
  if (activation_ == Activation::gelu) {
    hidden = pass.keep(raised.rows, raised.cols);
    pass.run(Gelu{raised, hidden});
  }
  pass.save(Saved{input, raised, hidden});
  return pass.sum_and_scatter_tokens(down_.multiply(hidden, pass));
}

void FeedForward::backward(Tensor d_y, Tensor d_x, Pass& pass) const {
  const auto [input, raised, hidden] = pass.restore<Saved>();
  const Tensor d_hidden = down_.backward(hidden, pass.gather_gradient(d_y), pass);
  const Tensor d_input = pass.spread(d_x);
  up_.backward(input, d_hidden, d_input, pass, activation_, raised);
  pass.collect(d_input, d_x);
}

}  // namespace heddle
