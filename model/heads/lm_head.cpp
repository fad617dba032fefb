#include "model/heads/lm_head.hpp"

#include "model/layers/linear.hpp"

namespace heddle {

namespace {

/// cuBLASLt is quickest on whole tiles, so the GEMMs take in the zeros that follow a parameter's rows. Those
/// give logits of 0, which no other kernel reads or changes, and so have no gradient and add to none.
Tensor in_whole_tiles(Tensor rows, const LayerContext& context) {
  return rows ? rows.slice_rows({0, round_up(rows.rows, context.traits().logit_tile)}) : rows;
}

}  // namespace

LmHead::LmHead(Parameters& parameters, const ModelConfig& config, const Parameter& matrix)
    : vocabulary_(config.vocabulary),
      matrix_(matrix),
      bias_(config.output_bias
                ? parameters.declare({.shards = {{"output/bias", {vocabulary_}, matrix.shards.front().rows}},
                                      .row_multiple = matrix.row_multiple})
                : Parameters::absent()),
      scale_(static_cast<float>(config.logit_factor())) {}

LogitInputs LmHead::inputs_for(Tensor states, LayerContext& context) const {
  const auto [x, tokens] = transform(context.tensor_parallel.all_gather(states), context);
  if (scale_ == 1) return {x, tokens};
  const Tensor scaled = context.memory.keep(x.rows, x.cols);
  context.run(ApplyDropout{.x = x, .out = scaled, .scale = scale_});
  return {scaled, tokens};
}

void LmHead::for_logits(LogitInputs inputs, LayerContext& context,
                        const std::function<void(Range, SummarizeLogits)>& use) const {
  const auto& [x, tokens] = inputs;
  const Range ids = matrix_.shards.front().rows;
  const Tensor matrix = in_whole_tiles(matrix_.value, context);
  const int64_t chunk = context.traits().logit_rows;
  for (int64_t first = 0; first < x.rows; first += chunk) {
    const Arena::Scope scope = context.memory.scope();
    const Range rows{first, std::min(first + chunk, x.rows)};
    const Tensor logits = scratch_logits(rows.size(), matrix.rows, context);
    context.run(Gemm{.a = x.slice_rows(rows),
                     .b = matrix,
                     .out = logits,
                     .transpose_b = true,
                     .bias = in_whole_tiles(bias_.value, context)});
    use(rows, {logits.slice_cols({0, ids.size()}), ids, tokens.subspan(rows.begin, rows.size())});
  }
}

/// The ranks exchange five numbers for each token, and no logits.
void LmHead::cross_entropy(SummarizeLogits local, LossOptions options, Tensor losses,
                           LayerContext& context) const {
  TensorParallel& group = context.tensor_parallel;
  const Tensor summaries = context.memory.scratch(group.size() * losses.rows, summary_floats, DType::fp32);
  local.summaries = summaries.slice_rows(group.share(summaries.rows));
  local.two_copies = context.batch().copies > 1;
  CrossEntropy call{local, {}, vocabulary_, options.smoothing, options.weight, losses, options.r_drop};
  if (group.size() > 1) {
    context.run(local);
    group.all_gather_in_place(call.summaries = summaries);
  }
  context.run(call);
}

Head::Loss LmHead::loss(Tensor states, LossOptions options, LayerContext& context) const {
  const LogitInputs inputs = inputs_for(states, context);
  const Tensor& x = inputs.x;
  const Tensor losses = context.memory.keep(x.rows, 2, DType::fp32);
  const Tensor d_x = context.memory.keep(context.training() ? x.rows : 0, x.cols);
  for_logits(inputs, context, [&](Range rows, SummarizeLogits local) {
    cross_entropy(local, options, losses.slice_rows(rows), context);
    if (!context.training()) return;
    if (!bias_.frozen) context.run(ColumnSums{local.logits, bias_.gradient});
    const Tensor d_logits = local.logits.slice_cols({0, in_whole_tiles(matrix_.value, context).rows});
    linear_backward(matrix_, x.slice_rows(rows), d_logits, d_x.slice_rows(rows), false, context);
  });
  if (scale_ != 1) context.run(ApplyDropout{.x = d_x, .out = d_x, .scale = scale_});
  return {losses, context.tensor_parallel.reduce_scatter(context.training() ? transform_backward(d_x, context)
                                                                            : d_x)};
}

Head::Probabilities LmHead::probabilities(Tensor states, LayerContext& context) const {
  const LogitInputs inputs = inputs_for(states, context);
  const Tensor& x = inputs.x;
  const Tensor all = context.memory.keep(x.rows, matrix_.value.rows, DType::fp32);
  const Tensor losses = context.memory.keep(x.rows, 2, DType::fp32);
  for_logits(inputs, context, [&](Range rows, SummarizeLogits local) {
    cross_entropy(local, {.weight = 1}, losses.slice_rows(rows), context);
    context.widen(local.logits, all.slice_rows(rows));
  });
  return {all, losses};
}

Prediction LmHead::predict(Tensor states, int64_t count, LayerContext& context) const {
  const LogitInputs inputs = inputs_for(states, context);
  const Prediction prediction(inputs.x.rows, count, context);
  for_logits(inputs, context,
             [&](Range rows, SummarizeLogits local) { prediction.fill(rows, local, context); });
  return prediction;
}

}  // namespace heddle
