#include "model/feed_forward.hpp"

namespace heddle {

namespace {

struct Saved {
  Tensor input;
  Tensor raised;  ///< x W1 + b1, after a ReLU but before any other activation
  Tensor activated;
  Tensor gate;
  Tensor hidden;
};

}  // namespace

FeedForward::FeedForward(Parameters& parameters, const ModelConfig& config, const std::string& name,
                         Side side)
    : activation_(config.activation),
      hidden_{config.d_ff, parameters.share(config.d_ff)},
      up_(parameters, {{name + "/up", hidden_}}, config.d_model),
      down_(parameters, name + "/down", config.d_model, hidden_, branch_gain(config, side)) {
  if (config.gated) gate_.emplace(ColumnLinear(parameters, {{name + "/gate", hidden_}}, config.d_model));
}

/// max(0, x W1 + b1) W2 or, gated, (max(0, x W1 + b1) ⊙ (x V + c)) W2. Add & Norm adds b2.
Tensor FeedForward::forward(Tensor x, Pass& pass) const {
  const Tensor input = pass.gather_tokens(x);
  const Tensor raised = up_.forward(input, pass, activation_ == Activation::relu);
  const Tensor activated = activate(activation_, raised, pass);
  Tensor gate;
  Tensor hidden = activated;
  if (gate_) {
    gate = gate_->forward(input, pass);
    hidden = pass.keep(gate.rows, gate.cols);
    pass.run(Multiply{activated, gate, hidden});
  }
  pass.save(Saved{input, raised, activated, gate, hidden});
  return pass.sum_and_scatter_tokens(down_.multiply(hidden, pass));
}

void FeedForward::backward(Tensor d_y, Tensor d_x, Pass& pass) const {
  const auto [input, raised, activated, gate, hidden] = pass.restore<Saved>();
  const Tensor d_hidden = down_.backward(hidden, pass.gather_gradient(d_y), pass);
  const Tensor d_input = pass.spread(d_x);
  if (gate_) {
    const Tensor d_gate = pass.gradient(gate.rows, gate.cols);
    pass.run(Multiply{d_hidden, activated, d_gate});
    gate_->backward(input, d_gate, d_input, pass);
    pass.run(Multiply{d_hidden, gate, d_hidden});
  }
  up_.backward(input, d_hidden, d_input, pass, activation_, raised);
  pass.collect(d_input, d_x);
}

}  // namespace heddle
