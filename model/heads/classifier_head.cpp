#include "model/heads/classifier_head.hpp"

namespace heddle {

namespace {

/// Of the initial weights, as in BERT: a new classifier finds all classes about as likely.
constexpr double initial_deviation = 0.02;

}  // namespace

ClassifierHead::ClassifierHead(Parameters& parameters, const ModelConfig& config)
    : classes_(std::ssize(config.labels)),
      activation_(config.pooler_activation),
      dropout_(pooler_name, config.dropout),
      weight_(
          parameters.declare({{whole(classifier_name + std::string("/weight"), {classes_, config.d_model})},
                              {0, initial_deviation},
                              Replication::tensor_parallel,
                              parameters.matrix_type()})),
      bias_(config.kind == ModelKind::decoder
                ? Parameters::absent()
                : parameters.declare_replicated(classifier_name + std::string("/bias"), {classes_}, {})) {
  if (config.kind == ModelKind::decoder) return;
  // Glorot's deviation for a square matrix is 1 / √d_model.
  const ColumnParallelLinear::Part part{pooler_name,
                                        {config.d_model, {0, config.d_model}, /*overlaps=*/true},
                                        initial_deviation * std::sqrt(config.reference_d_model())};
  pooler_.emplace(parameters, std::vector{part}, config.d_model);
}

ClassifierHead::Forward ClassifierHead::forward(Tensor states, LayerContext& context) const {
  const auto [x, tokens] = gather_labelled(context.tensor_parallel.all_gather(states), context);
  Forward result{.x = x, .pooled = x};
  if (pooler_) {
    result.pre_activation = pooler_->forward(x, context, activation_ == Activation::relu);
    result.pooled = activate(activation_, result.pre_activation, context);
    context.drop(result.pooled, dropout_, tokens);
  }
  const Tensor logits = scratch_logits(x.rows, classes_, context);
  context.run(
      Gemm{.a = result.pooled, .b = weight_.value, .out = logits, .transpose_b = true, .bias = bias_.value});
  result.logits = {logits,
                   {0, classes_},
                   tokens,
                   context.memory.keep(x.rows, summary_floats, DType::fp32),
                   context.batch().copies > 1};
  return result;
}

Tensor ClassifierHead::cross_entropy(const SummarizeLogits& logits, LossOptions options,
                                     LayerContext& context) const {
  const Tensor losses = context.memory.keep(logits.logits.rows, 2, DType::fp32);
  context.run(CrossEntropy{logits, {}, classes_, options.smoothing, options.weight, losses, options.r_drop});
  return losses;
}

Head::Loss ClassifierHead::loss(Tensor states, LossOptions options, LayerContext& context) const {
  const Arena::Scope scope = context.memory.scope();
  const auto [x, pre_activation, pooled, logits] = forward(states, context);
  options.weight /= static_cast<float>(context.tensor_parallel.size());
  const Tensor losses = cross_entropy(logits, options, context);
  if (!context.training()) return {losses, {}};

  Tensor d = context.memory.keep(x.rows, x.cols);
  if (!bias_.frozen) context.run(ColumnSums{logits.logits, bias_.gradient});
  linear_backward(weight_, pooled, logits.logits, d, false, context);
  if (pooler_) {
    context.drop(d, dropout_, logits.tokens);
    Accumulator d_x{context.memory.keep(x.rows, x.cols), /*empty=*/true};
    pooler_->backward(x, d, d_x, context, activation_, pre_activation);
    d = d_x.sum;
  }
  return {losses, context.tensor_parallel.reduce_scatter(scatter_labelled(d, context))};
}

Prediction ClassifierHead::predict(Tensor states, int64_t count, LayerContext& context) const {
  const Arena::Scope scope = context.memory.scope();
  const SummarizeLogits logits = forward(states, context).logits;
  const Prediction prediction(logits.logits.rows, count, context);
  prediction.fill({0, logits.logits.rows}, logits, context);
  return prediction;
}

Head::Probabilities ClassifierHead::probabilities(Tensor states, LayerContext& context) const {
  const Arena::Scope scope = context.memory.scope();
  const SummarizeLogits logits = forward(states, context).logits;
  const Tensor losses = cross_entropy(logits, {.weight = 1}, context);
  const Tensor all = context.memory.keep(logits.logits.rows, classes_, DType::fp32);
  context.widen(logits.logits, all);
  return {all, losses};
}

}  // namespace heddle
