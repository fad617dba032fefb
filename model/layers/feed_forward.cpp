#include "model/layers/feed_forward.hpp"

namespace heddle {

namespace {

struct Saved {
  Tensor input;
  Tensor pre_activation;  ///< x W1 + b1, after a ReLU but before any other activation
  Tensor activated;
  Tensor gate;
  Tensor hidden;
};

}  // namespace

FeedForward::FeedForward(Parameters& parameters, const ModelConfig& config, const std::string& name,
                         Side side)
    : activation_(config.activation),
      side_(side),
      hidden_{config.d_ff, parameters.share(config.d_ff)},
      dropout_(name + "/hidden", config.activation_dropout),
      up_(parameters, {{name + "/up", hidden_}}, config.d_model, config.linear_bias),
      down_(parameters, name + "/down", config.d_model, hidden_, branch_gain(config, side),
            config.linear_bias) {
  if (config.gated)
    gate_.emplace(
        ColumnParallelLinear(parameters, {{name + "/gate", hidden_}}, config.d_model, config.linear_bias));
}

/// max(0, x W1 + b1) W2 or, gated, (max(0, x W1 + b1) ⊙ (x V + c)) W2. Add & Norm adds b2.
Tensor FeedForward::forward(Tensor x, LayerContext& context) const {
  const auto [input, pre_activation] = up_.gather_and_forward(x, context, activation_ == Activation::relu);
  const Tensor activated = activate(activation_, pre_activation, context);
  Tensor gate;
  Tensor hidden = activated;
  if (gate_) {
    gate = gate_->forward(input, context);
    hidden = context.memory.keep(gate.rows, gate.cols);
    context.run(Multiply{activated, gate, hidden});
  }
  context.tape.save(Saved{input, pre_activation, activated, gate, hidden});
  context.drop(hidden, dropout_, context.tokens(side_), hidden_.own.begin);
  return down_.forward_and_scatter(hidden, context);
}

void FeedForward::backward(Tensor d_y, Accumulator d_x, LayerContext& context) const {
  const auto saved = context.tape.restore<Saved>();
  const Tensor d_hidden = down_.gather_and_backward(saved.hidden, d_y, context);
  context.drop(d_hidden, dropout_, context.tokens(side_), hidden_.own.begin);
  context.reduce_scatter_gradient(d_x, [&](Accumulator& d_input) {
    if (gate_) {
      const Tensor d_gate = context.memory.gradient(d_hidden.rows, d_hidden.cols);
      context.run(Multiply{d_hidden, saved.activated, d_gate});
      gate_->backward(saved.input, d_gate, d_input, context);
      context.run(Multiply{d_hidden, saved.gate, d_hidden});
    }
    up_.backward(saved.input, d_hidden, d_input, context, activation_, saved.pre_activation);
  });
}

}  // namespace heddle
