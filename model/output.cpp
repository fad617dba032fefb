#include "model/output.hpp"

namespace heddle {

namespace {

constexpr int64_t summary_floats = sizeof(LogitSummary) / sizeof(float);

/// Rows of logits start on aligned addresses, whatever the size of the vocabulary.
constexpr int64_t row_multiple = 64;

}  // namespace

Output::Output(Parameters& parameters, const ModelConfig& config, const Parameter& table)
    : vocabulary_(config.vocabulary), table_(table) {
  if (config.output_bias)
    bias_ = &parameters.declare({{{"output/bias", {vocabulary_}, table.shards.front().rows}}});
  if (config.kind == ModelKind::encoder) head_.emplace(parameters, config);
}

Asked Output::ask(Tensor states, Pass& pass) const {
  const Tensor all = pass.gather_tokens(states);
  return head_ ? head_->forward(all, pass) : Asked{all, pass.tokens(Side::target)};
}

void Output::for_logits(Asked asked, Pass& pass,
                        const std::function<void(Range, SummarizeLogits)>& use) const {
  const auto& [x, tokens] = asked;
  const Range ids = table_.shards.front().rows;
  const int64_t chunk = pass.preferences().logit_rows;
  for (int64_t first = 0; first < x.rows; first += chunk) {
    const Arena::Scope scope = pass.scope();
    const Range rows{first, std::min(first + chunk, x.rows)};
    const Tensor logits =
        pass.scratch(rows.size(), round_up(ids.size(), row_multiple)).slice_cols({0, ids.size()});
    pass.run(Product{.a = x.slice_rows(rows),
                     .b = table_.value,
                     .out = logits,
                     .transpose_b = true,
                     .bias = bias_ != nullptr ? bias_->value : Tensor()});
    use(rows, {logits, ids, tokens.subspan(rows.begin, rows.size())});
  }
}

void Output::cross_entropy(SummarizeLogits share, Objective objective, Tensor losses, Pass& pass) const {
  const Group& group = pass.tensor_group();
  const Tensor summaries = pass.scratch(group.size() * losses.rows, summary_floats, DType::fp32);
  share.summaries = summaries.slice_rows(group.share(summaries.rows));
  pass.run(share);
  pass.gather_rows(summaries);
  pass.run(CrossEntropy{share, summaries, vocabulary_, objective.smoothing, objective.weight, losses});
}

Output::Loss Output::loss(Tensor states, Objective objective, Pass& pass) const {
  const Asked asked = ask(states, pass);
  const Tensor& x = asked.states;
  const Tensor losses = pass.keep(x.rows, 2, DType::fp32);
  const Tensor d_x = pass.keep(pass.training() ? x.rows : 0, x.cols);
  for_logits(asked, pass, [&](Range rows, SummarizeLogits share) {
    cross_entropy(share, objective, losses.slice_rows(rows), pass);
    if (!pass.training()) return;
    if (bias_ != nullptr) pass.run(ColumnSums{share.logits, bias_->gradient});
    product_backward(table_, x.slice_rows(rows), share.logits, d_x.slice_rows(rows), false, pass);
  });
  return {losses, pass.sum_and_scatter_tokens(head_ && pass.training() ? head_->backward(d_x, pass) : d_x)};
}

/// The logits' gradient is the softmax less the label, and so the softmax itself where no column is the
/// label.
Tensor Output::probabilities(Tensor states, Pass& pass) const {
  const Asked asked = ask(states, pass);
  const Tensor& x = asked.states;
  const Tensor all = pass.keep(x.rows, table_.value.rows, DType::fp32);
  for_logits(asked, pass, [&](Range rows, SummarizeLogits share) {
    cross_entropy(share, {.weight = 1}, pass.scratch(rows.size(), 2, DType::fp32), pass);
    pass.widen(share.logits, all.slice_rows(rows));
  });
  return all;
}

Output::Prediction Output::predict(Tensor states, int64_t count, Pass& pass) const {
  const Asked asked = ask(states, pass);
  const Tensor& x = asked.states;
  const std::span<Candidate> best = pass.keep_array<Candidate>(x.rows * count);
  const Tensor summaries = pass.keep(x.rows, summary_floats, DType::fp32);
  for_logits(asked, pass, [&](Range rows, SummarizeLogits share) {
    pass.run(
        TopLogits{share.logits, share.ids, count, best.subspan(rows.begin * count, rows.size() * count)});
    share.summaries = summaries.slice_rows(rows);
    pass.run(share);
  });
  return {best, std::span(summaries.row<LogitSummary>(0), x.rows)};
}

}  // namespace heddle
