#include "model/layers/linear.hpp"

namespace heddle {

namespace {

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

Initializer glorot(int64_t outputs, int64_t inputs, double gain) {
  return {0, gain * std::sqrt(2 / static_cast<double>(outputs + inputs))};
}

void add_weight_gradient(const Parameter& weight, Range rows, Tensor x, Tensor d_y, LayerContext& context) {
  if (weight.frozen) return;
  context.add_weight_gradient(
      {.a = d_y, .b = x, .out = weight.gradient.slice_rows(rows), .transpose_a = true, .accumulate = true});
}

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
  add_weight_gradient(weight, rows, x, d_y, context);
}

ColumnParallelLinear::ColumnParallelLinear(Parameters& parameters, const std::vector<Part>& parts,
                                           int64_t inputs, bool biased) {
  const size_t together = fit_one_gemm(parts, parameters) ? parts.size() : 1;
  Range columns;
  for (size_t i = 0; i < parts.size(); i += together) {
    const std::span some = std::span(parts).subspan(i, together);
    Parameter matrix = stacked(some, inputs);
    matrix.initial = glorot(parts.front().outputs.all, inputs);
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
  multiply(x, y, relu, context);
  return y;
}

std::pair<Tensor, Tensor> ColumnParallelLinear::gather_and_forward(
    Tensor own, LayerContext& context, bool relu, const TensorParallel::Meanwhile& meanwhile) const {
  const Tensor y = context.memory.keep(own.rows * context.tensor_parallel.size(), stacks_.back().columns.end);
  const Tensor x = context.tensor_parallel.all_gather(
      own, [&](Tensor part, Range rows) { multiply(part, y.slice_rows(rows), relu, context); }, meanwhile);
  return {x, y};
}

void ColumnParallelLinear::multiply(Tensor x, Tensor y, bool relu, LayerContext& context) const {
  for (const auto& [weight, bias, rows, columns] : stacks_) {
    context.run(Gemm{.a = x,
                     .b = weight->value.slice_rows(rows),
                     .out = y.slice_cols(columns),
                     .transpose_b = true,
                     .bias = rows_if_given(bias->value, rows),
                     .relu = relu});
  }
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

Tensor RowParallelLinear::forward_and_scatter(Tensor x, LayerContext& context) const {
  TensorParallel& group = context.tensor_parallel;
  const auto multiply = [&](Tensor out, Range rows) {
    context.run(Gemm{.a = x.slice_rows(rows), .b = weight_.value, .out = out, .transpose_b = true});
  };
  const Tensor y = context.memory.scratch(x.rows, weight_.value.rows);
  if (!group.multiplies_own_tokens_apart()) {
    multiply(y, {0, x.rows});
    return group.reduce_scatter(y);
  }
  // The other ranks' terms are summed while this one computes its own.
  group.for_other_rows(y, multiply);
  const Tensor sum = context.memory.zeroed(y.slice_rows(group.share(y.rows)));
  const Tensor own_term = context.memory.scratch(sum.rows, sum.cols);
  group.reduce_scatter(y, sum, [&] { multiply(own_term, group.share(y.rows)); });
  context.run(Add{own_term, sum});
  return sum;
}

Tensor RowParallelLinear::gather_and_backward(Tensor x, Tensor d_y, LayerContext& context) const {
  const Tensor d_x = context.memory.gradient(x.rows, x.cols);
  context.all_gather_gradient(
      d_y,
      [&](Tensor part, Range rows) {
        context.run(Gemm{.a = part, .b = weight_.value, .out = d_x.slice_rows(rows)});
      },
      [this, x, &context](Tensor d_all) {
        add_weight_gradient(weight_, {0, d_all.cols}, x, d_all, context);
      });
  return d_x;
}

}  // namespace heddle
