/// Cross-entropy with its gradient, and top-k, over a chunk of logits.

namespace heddle::HWY_NAMESPACE {

/// Leaves exp(logit - max) in place of the logits, so that the gradient needs no second exponential.
template <class T>
void summarize_logits(const SummarizeLogits& op) {
  in_parallel(op.logits.rows, [&](Range rows, int) HWY_ATTR {
    const int64_t width = op.logits.cols;
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Row<T> logits(op.logits, r);
      const int32_t label = op.tokens[r].label;
      const float label_logit =
          op.ids.contains(label) ? static_cast<float>(op.logits.row<T>(r)[label - op.ids.begin]) : 0;
      Floats most = all(lowest);
      Floats sum = all(0);
      for (int64_t i = 0; i < width; i += lanes) {
        const Floats v = logits[i];
        most = hn::Max(most, logits.trim(i, v, lowest));
        sum = hn::Add(sum, v);
      }
      const float max = max_of(most);
      Floats sum_exp = all(0);
      for (int64_t i = 0; i < width; i += lanes) {
        const Floats power = logits.trim(i, exp_nonpositive(hn::Sub(logits[i], all(max))));
        logits.set(i, power);
        prefetch_far(op.logits.row<T>(r + 1) + i);
        sum_exp = hn::Add(sum_exp, power);
      }
      op.summaries.row<LogitSummary>(0)[r] = {max, sum_of(sum_exp), sum_of(sum), label_logit};
    }
  });
}

template <class T>
void cross_entropy(const CrossEntropy& op) {
  const SummarizeLogits& local = op.local;
  const float even_mass = op.even_mass();
  constexpr int64_t far_ahead = 1024;
  in_parallel(local.logits.rows, [&](Range rows, int) HWY_ATTR {
    const int64_t width = local.logits.cols;
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const int32_t label = local.tokens[r].label;
      const LogitSummary whole = LogitSummary::merge(
          op.summaries.row<LogitSummary>(0) + r, op.summaries.rows / local.logits.rows, local.logits.rows);
      const float nll = whole.nll();
      op.losses.row<float>(r)[0] = label == no_token ? 0 : op.smoothed_loss(whole);
      op.losses.row<float>(r)[1] = label == no_token ? 0 : nll;
      if (op.weight == 0) continue;

      const float weight = label == no_token ? 0 : op.weight;
      const float scale =
          weight * std::exp(local.summaries.row<LogitSummary>(0)[r].max - whole.max) / whole.sum_exp;
      const Row<T> powers(local.logits, r);
      for (int64_t i = 0; i < width; i += lanes) {
        prefetch_far(local.logits.row<T>(r) + i + far_ahead);
        powers.set(i, hn::MulAdd(powers[i], all(scale), all(-weight * even_mass)));
      }
      if (local.ids.contains(label)) {
        local.logits.row<T>(r)[label - local.ids.begin] =
            T(weight * (std::exp(-nll) - even_mass - (1 - op.smoothing)));
      }
    }
  });
}

template <class T>
void top_logits(const TopLogits& op) {
  in_parallel(op.logits.rows, [&](Range rows, int) HWY_ATTR {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Row<T> logits(op.logits, r);
      const std::span<Candidate> best = op.best.subspan(r * op.count, op.count);
      std::ranges::fill(
          best, Candidate{-std::numeric_limits<float>::infinity(), static_cast<int32_t>(op.ids.begin)});
      for (int64_t start = 0; start < op.logits.cols; start += lanes) {
        if (hn::AllFalse(floats, hn::Gt(logits[start], all(best.back().logit)))) continue;
        for (int64_t i = start; i < std::min(start + lanes, op.logits.cols); ++i) {
          insert_candidate(
              {static_cast<float>(op.logits.row<T>(r)[i]), static_cast<int32_t>(op.ids.begin + i)}, best);
        }
      }
    }
  });
}

}  // namespace heddle::HWY_NAMESPACE
