#include "model/layers/linear.hpp"

namespace heddle {

namespace {

Initializer glorot(int64_t outputs, int64_t inputs, double gain) {
  return {0, gain * std::sqrt(2 / static_cast<double>(outputs + inputs))};
}

Parameter stacked_weights(std::span<const ColumnParallelLinear::Part> parts, int64_t inputs, double gain,
                          Replication replication, DType type) {
  Parameter weight{
      .initial = glorot(parts.front().outputs.all, inputs, gain), .replication = replication, .type = type};
  for (const auto& [name, outputs] : parts) {
    weight.shards.push_back({name + "/weight", {outputs.all, inputs}, outputs.own, {0, inputs}});
  }
  return weight;
}

Parameter stacked_biases(std::span<const ColumnParallelLinear::Part> parts, Replication replication) {
  Parameter bias{.replication = replication};
  for (const auto& [name, outputs] : parts) {
    bias.shards.push_back({name + "/bias", {outputs.all}, outputs.own});
  }
  return bias;
}

}  // namespace

Tensor activate(Activation activation, Tensor pre_activation, LayerContext& context) {
  if (activation == Activation::relu) return pre_activation;
  const Tensor activated = context.memory.keep(pre_activation.rows, pre_activation.cols);
  context.run(Activate{activation, pre_activation, activated});
  return activated;
}

void linear_backward(const Parameter& weight, Tensor x, Tensor d_y, Tensor d_x, bool accumulate,
                     LayerContext& context) {
  context.run(Gemm{.a = d_y, .b = weight.value, .out = d_x, .accumulate = accumulate});
  context.add_weight_gradient(
      {.a = d_y, .b = x, .out = weight.gradient, .transpose_a = true, .accumulate = true});
}

ColumnParallelLinear::ColumnParallelLinear(Parameters& parameters, const std::vector<Part>& parts,
                                           int64_t inputs, double gain, Replication replication)
    : weight_(
          parameters.declare(stacked_weights(parts, inputs, gain, replication, parameters.matrix_type()))),
      bias_(parameters.declare(stacked_biases(parts, replication))) {}

Tensor ColumnParallelLinear::forward(Tensor x, LayerContext& context, bool relu) const {
  const Tensor y = context.memory.keep(x.rows, weight_.value.rows);
  context.run(
      Gemm{.a = x, .b = weight_.value, .out = y, .transpose_b = true, .bias = bias_.value, .relu = relu});
  return y;
}

void ColumnParallelLinear::backward(Tensor x, Tensor d_y, Tensor d_x, LayerContext& context,
                                    Activation activation, Tensor y) const {
  context.run(ColumnSums{.x = d_y, .sums = bias_.gradient, .activation = activation, .input = y});
  linear_backward(weight_, x, d_y, d_x, true, context);
}

RowParallelLinear::RowParallelLinear(Parameters& parameters, const std::string& name, int64_t outputs,
                                     Features inputs, double gain)
    : weight_(
          parameters.declare({.shards = {{name + "/weight", {outputs, inputs.all}, {0, outputs}, inputs.own}},
                              .initial = glorot(outputs, inputs.all, gain),
                              .type = parameters.matrix_type()})),
      bias_(parameters.declare_replicated(name + "/bias", {outputs}, {})) {}

Tensor RowParallelLinear::forward(Tensor x, LayerContext& context) const {
  const Tensor y = context.memory.scratch(x.rows, weight_.value.rows);
  context.run(Gemm{.a = x, .b = weight_.value, .out = y, .transpose_b = true});
  return y;
}

Tensor RowParallelLinear::backward(Tensor x, Tensor d_y, LayerContext& context) const {
  const Tensor d_x = context.memory.gradient(x.rows, x.cols);
  linear_backward(weight_, x, d_y, d_x, false, context);
  return d_x;
}

}  // namespace heddle
