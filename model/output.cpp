#include "model/output.hpp"

#include "model/linear.hpp"

namespace heddle {

namespace {

constexpr int64_t summary_floats = sizeof(LogitSummary) / sizeof(float);

/// Rows of logits start on aligned addresses, whatever the size of the vocabulary.
constexpr int64_t row_multiple = 64;

}  // namespace

void Output::for_logits(Tensor x, Pass& pass, const std::function<void(Range, SummarizeLogits)>& use) const {
  const Range ids = table_.shards.front().rows;
  const int64_t chunk = pass.preferences().logit_rows;
  for (int64_t first = 0; first < x.rows; first += chunk) {
    const Arena::Scope scope = pass.scope();
    const Range rows{first, std::min(first + chunk, x.rows)};
    const Tensor logits =
        pass.scratch(rows.size(), round_up(ids.size(), row_multiple)).slice_cols({0, ids.size()});
    pass.run(Product{.a = x.slice_rows(rows), .b = table_.value, .out = logits, .transpose_b = true});
    use(rows, {logits, ids, pass.tokens(Side::target).subspan(rows.begin, rows.size())});
  }
}

Output::Loss Output::loss(Tensor states, Objective objective, Pass& pass) const {
  const Group& group = pass.tensor_group();
  const Tensor x = pass.gather_tokens(states);
  const Tensor losses = pass.keep(x.rows, 2, DType::fp32);
  const Tensor d_x = pass.keep(pass.training() ? x.rows : 0, x.cols);
  for_logits(x, pass, [&](Range rows, SummarizeLogits share) {
    const Tensor summaries = pass.scratch(group.size() * rows.size(), summary_floats, DType::fp32);
    share.summaries = summaries.slice_rows(group.share(summaries.rows));
    pass.run(share);
    pass.gather_rows(summaries);
    pass.run(CrossEntropy{share, summaries, vocabulary_, objective.smoothing, objective.weight,
                          losses.slice_rows(rows)});
    if (pass.training()) {
      product_backward(table_, x.slice_rows(rows), share.logits, d_x.slice_rows(rows), false, pass);
    }
  });
  return {losses, pass.sum_and_scatter_tokens(d_x)};
}

Output::Prediction Output::predict(Tensor states, int64_t count, Pass& pass) const {
  const Tensor x = pass.gather_tokens(states);
  const std::span<Candidate> best = pass.keep_array<Candidate>(x.rows * count);
  const Tensor summaries = pass.keep(x.rows, summary_floats, DType::fp32);
  for_logits(x, pass, [&](Range rows, SummarizeLogits share) {
    pass.run(
        TopLogits{share.logits, share.ids, count, best.subspan(rows.begin * count, rows.size() * count)});
    share.summaries = summaries.slice_rows(rows);
    pass.run(share);
  });
  return {best, std::span(summaries.row<LogitSummary>(0), x.rows)};
}

}  // namespace heddle
