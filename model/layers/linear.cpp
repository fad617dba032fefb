#include "model/layers/linear.hpp"

namespace heddle {

namespace {

Initializer glorot(int64_t outputs, int64_t inputs, double gain) {
  return {0, gain * std::sqrt(2 / static_cast<double>(outputs + inputs))};
}

using Part = ColumnParallelLinear::Part;

/// The weights of the parts or, without `inputs`, their biases.
Parameter stacked(std::span<const Part> parts, std::optional<int64_t> inputs) {
  const bool overlaps = parts.front().outputs.overlaps;
  Parameter parameter{.replication = overlaps ? Replication::tensor_parallel : Replication::none};
  for (const auto& [name, outputs, gain] : parts) {
    TensorShard& shard = parameter.shards.emplace_back(
        inputs ? whole(name + "/weight", {outputs.all, *inputs}) : whole(name + "/bias", {outputs.all}));
    if (!overlaps) shard.rows = outputs.own;
    parameter.gains.push_back(gain);
  }
  return parameter;
}

bool fit_one_gemm(const std::vector<Part>& parts, const Parameters& parameters) {
  const auto frozen = [&](const Part& part) {
    return std::pair(parameters.is_frozen(part.name + "/weight"), parameters.is_frozen(part.name + "/bias"));
  };
  return std::ranges::all_of(parts, [&](const Part& part) {
    return !part.outputs.overlaps && frozen(part) == frozen(parts.front());
  });
}

Tensor rows_if_given(Tensor tensor, Range rows) { return tensor ? tensor.slice_rows(rows) : tensor; }

}  // namespace

Tensor activate(Activation activation, Tensor pre_activation, LayerContext& context) {
  if (activation == Activation::relu) return pre_activation;
  const Tensor activated = context.memory.keep(pre_activation.rows, pre_activation.cols);
  context.run(Activate{activation, pre_activation, activated});
  return activated;
}

void linear_backward(const Parameter& weight, Tensor x, Tensor d_y, Tensor d_x, bool accumulate,
                     LayerContext& context, int64_t first_row) {
  const Range rows{first_row, first_row + d_y.cols};
  context.run(Gemm{.a = d_y, .b = weight.value.slice_rows(rows), .out = d_x, .accumulate = accumulate});
  if (weight.frozen) return;
  context.add_weight_gradient(
      {.a = d_y, .b = x, .out = weight.gradient.slice_rows(rows), .transpose_a = true, .accumulate = true});
}

ColumnParallelLinear::ColumnParallelLinear(Parameters& parameters, const std::vector<Part>& parts,
                                           int64_t inputs, bool biased) {
  const size_t together = fit_one_gemm(parts, parameters) ? parts.size() : 1;
  Range columns;
  for (size_t i = 0; i < parts.size(); i += together) {
    const std::span some = std::span(parts).subspan(i, together);
    Parameter matrix = stacked(some, inputs);
    matrix.initial = glorot(parts.front().outputs.all, inputs, 1);
    matrix.type = parameters.matrix_type();
    matrix.linear = true;
    const Parameter& weight = parameters.declare(std::move(matrix));
    const Parameter& bias = biased ? parameters.declare(stacked(some, std::nullopt)) : Parameters::absent();
    const Range rows = parts[i].outputs.overlaps ? parts[i].outputs.own : Range{0, weight.value.rows};
    columns = {columns.end, columns.end + rows.size()};
    stacks_.push_back({&weight, &bias, rows, columns});
  }
}

Tensor ColumnParallelLinear::forward(Tensor x, LayerContext& context, bool relu) const {
  const Tensor y = context.memory.keep(x.rows, stacks_.back().columns.end);
  for (const auto& [weight, bias, rows, columns] : stacks_) {
    context.run(Gemm{.a = x,
                     .b = weight->value.slice_rows(rows),
                     .out = y.slice_cols(columns),
                     .transpose_b = true,
                     .bias = rows_if_given(bias->value, rows),
                     .relu = relu});
  }
  return y;
}

void ColumnParallelLinear::backward(Tensor x, Tensor d_y, Accumulator& d_x, LayerContext& context,
                                    Activation activation, Tensor y) const {
  for (const auto& [weight, bias, rows, columns] : stacks_) {
    const bool activated = activation != Activation::none;
    if (activated || !bias->frozen) {
      context.run(ColumnSums{.x = d_y.slice_cols(columns),
                             .sums = rows_if_given(bias->gradient, rows),
                             .activation = activation,
                             .input = activated ? y.slice_cols(columns) : y});
    }
    linear_backward(*weight, x, d_y.slice_cols(columns), d_x.sum, !std::exchange(d_x.empty, false), context,
                    rows.begin);
  }
}

RowParallelLinear::RowParallelLinear(Parameters& parameters, const std::string& name, int64_t outputs,
                                     Features inputs, double gain, bool biased)
    : weight_(
          parameters.declare({.shards = {{name + "/weight", {outputs, inputs.all}, {0, outputs}, inputs.own}},
                              .initial = glorot(outputs, inputs.all, gain),
                              .type = parameters.matrix_type(),
                              .linear = true})),
      bias_(biased ? parameters.declare_replicated(name + "/bias", {outputs}, {}) : Parameters::absent()) {}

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
