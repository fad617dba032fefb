#include "model/heads/lm_head.hpp"

namespace heddle {

namespace {

constexpr int64_t summary_floats = sizeof(LogitSummary) / sizeof(float);

/// Rows of logits start on aligned addresses, whatever the size of the vocabulary.
constexpr int64_t row_multiple = 64;

}  // namespace

LmHead::LmHead(Parameters& parameters, const ModelConfig& config, const Parameter& table)
    : vocabulary_(config.vocabulary), table_(table) {
  if (config.output_bias)
    bias_ = &parameters.declare({{{"output/bias", {vocabulary_}, table.shards.front().rows}}});
  if (config.kind == ModelKind::encoder) head_.emplace(parameters, config);
}

Asked LmHead::ask(Tensor states, LayerContext& context) const {
  const Tensor all = context.gather_tokens(states);
  return head_ ? head_->forward(all, context) : Asked{all, context.tokens(Side::target)};
}

void LmHead::for_logits(Asked asked, LayerContext& context,
                        const std::function<void(Range, SummarizeLogits)>& use) const {
  const auto& [x, tokens] = asked;
  const Range ids = table_.shards.front().rows;
  const int64_t chunk = context.preferences().logit_rows;
  for (int64_t first = 0; first < x.rows; first += chunk) {
    const Arena::Scope scope = context.scope();
    const Range rows{first, std::min(first + chunk, x.rows)};
    const Tensor logits =
        context.scratch(rows.size(), round_up(ids.size(), row_multiple)).slice_cols({0, ids.size()});
    context.run(Gemm{.a = x.slice_rows(rows),
                     .b = table_.value,
                     .out = logits,
                     .transpose_b = true,
                     .bias = bias_ != nullptr ? bias_->value : Tensor()});
    use(rows, {logits, ids, tokens.subspan(rows.begin, rows.size())});
  }
}

void LmHead::cross_entropy(SummarizeLogits share, LossOptions objective, Tensor losses,
                           LayerContext& context) const {
  const Group& group = context.tensor_group();
  const Tensor summaries = context.scratch(group.size() * losses.rows, summary_floats, DType::fp32);
  share.summaries = summaries.slice_rows(group.share(summaries.rows));
  context.run(share);
  context.gather_rows(summaries);
  context.run(CrossEntropy{share, summaries, vocabulary_, objective.smoothing, objective.weight, losses});
}

LmHead::Loss LmHead::loss(Tensor states, LossOptions objective, LayerContext& context) const {
  const Asked asked = ask(states, context);
  const Tensor& x = asked.states;
  const Tensor losses = context.keep(x.rows, 2, DType::fp32);
  const Tensor d_x = context.keep(context.training() ? x.rows : 0, x.cols);
  for_logits(asked, context, [&](Range rows, SummarizeLogits share) {
    cross_entropy(share, objective, losses.slice_rows(rows), context);
    if (!context.training()) return;
    if (bias_ != nullptr) context.run(ColumnSums{share.logits, bias_->gradient});
    linear_backward(table_, x.slice_rows(rows), share.logits, d_x.slice_rows(rows), false, context);
  });
  return {losses,
          context.sum_and_scatter_tokens(head_ && context.training() ? head_->backward(d_x, context) : d_x)};
}

/// The logits' gradient is the softmax less the label, and so the softmax itself where no column is the
/// label.
Tensor LmHead::probabilities(Tensor states, LayerContext& context) const {
  const Asked asked = ask(states, context);
  const Tensor& x = asked.states;
  const Tensor all = context.keep(x.rows, table_.value.rows, DType::fp32);
  for_logits(asked, context, [&](Range rows, SummarizeLogits share) {
    cross_entropy(share, {.weight = 1}, context.scratch(rows.size(), 2, DType::fp32), context);
    context.widen(share.logits, all.slice_rows(rows));
  });
  return all;
}

LmHead::Prediction LmHead::predict(Tensor states, int64_t count, LayerContext& context) const {
  const Asked asked = ask(states, context);
  const Tensor& x = asked.states;
  const std::span<Candidate> best = context.keep_array<Candidate>(x.rows * count);
  const Tensor summaries = context.keep(x.rows, summary_floats, DType::fp32);
  for_logits(asked, context, [&](Range rows, SummarizeLogits share) {
    context.run(
        TopLogits{share.logits, share.ids, count, best.subspan(rows.begin * count, rows.size() * count)});
    share.summaries = summaries.slice_rows(rows);
    context.run(share);
  });
  return {best, std::span(summaries.row<LogitSummary>(0), x.rows)};
}

}  // namespace heddle
