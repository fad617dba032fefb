#include "model/linear.hpp"

namespace heddle {

namespace {

Initial glorot(int64_t outputs, int64_t inputs, double gain) {
  return {0, gain * std::sqrt(2 / static_cast<double>(outputs + inputs))};
}

Parameter stacked_weights(std::span<const ColumnLinear::Part> parts, int64_t inputs, double gain,
                          Copies copies, DType type) {
  Parameter weight{
      .initial = glorot(parts.front().outputs.all, inputs, gain), .copies = copies, .type = type};
  for (const auto& [name, outputs] : parts) {
    weight.shards.push_back({name + "/weight", {outputs.all, inputs}, outputs.own, {0, inputs}});
  }
  return weight;
}

Parameter stacked_biases(std::span<const ColumnLinear::Part> parts, Copies copies) {
  Parameter bias{.copies = copies};
  for (const auto& [name, outputs] : parts) {
    bias.shards.push_back({name + "/bias", {outputs.all}, outputs.own});
  }
  return bias;
}

}  // namespace

Tensor activate(Activation activation, Tensor raised, Pass& pass) {
  if (activation == Activation::relu) return raised;
  const Tensor activated = pass.keep(raised.rows, raised.cols);
  pass.run(Activate{activation, raised, activated});
  return activated;
}

void product_backward(const Parameter& weight, Tensor x, Tensor d_y, Tensor d_x, bool accumulate,
                      Pass& pass) {
  pass.run(Product{.a = d_y, .b = weight.value, .out = d_x, .accumulate = accumulate});
  pass.run_weight_gradient(
      {.a = d_y, .b = x, .out = weight.gradient, .transpose_a = true, .accumulate = true});
}

ColumnLinear::ColumnLinear(Parameters& parameters, const std::vector<Part>& parts, int64_t inputs,
                           double gain, Copies copies)
    : weight_(parameters.declare(stacked_weights(parts, inputs, gain, copies, parameters.matrix_type()))),
      bias_(parameters.declare(stacked_biases(parts, copies))) {}

Tensor ColumnLinear::forward(Tensor x, Pass& pass, bool relu) const {
  const Tensor y = pass.keep(x.rows, weight_.value.rows);
  pass.run(
      Product{.a = x, .b = weight_.value, .out = y, .transpose_b = true, .bias = bias_.value, .relu = relu});
  return y;
}

void ColumnLinear::backward(Tensor x, Tensor d_y, Tensor d_x, Pass& pass, Activation activation,
                            Tensor y) const {
  pass.run(ColumnSums{.x = d_y, .sums = bias_.gradient, .activation = activation, .input = y});
  product_backward(weight_, x, d_y, d_x, true, pass);
}

RowLinear::RowLinear(Parameters& parameters, const std::string& name, int64_t outputs, Features inputs,
                     double gain)
    : weight_(
          parameters.declare({.shards = {{name + "/weight", {outputs, inputs.all}, {0, outputs}, inputs.own}},
                              .initial = glorot(outputs, inputs.all, gain),
                              .type = parameters.matrix_type()})),
      bias_(parameters.declare_copied(name + "/bias", {outputs}, {})) {}

Tensor RowLinear::multiply(Tensor x, Pass& pass) const {
  const Tensor y = pass.scratch(x.rows, weight_.value.rows);
  pass.run(Product{.a = x, .b = weight_.value, .out = y, .transpose_b = true});
  return y;
}

Tensor RowLinear::backward(Tensor x, Tensor d_y, Pass& pass) const {
  const Tensor d_x = pass.gradient(x.rows, x.cols);
  product_backward(weight_, x, d_y, d_x, false, pass);
  return d_x;
}

}  // namespace heddle
