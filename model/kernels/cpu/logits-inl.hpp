/// Cross-entropy with its gradient, top-k and sampling, over a chunk of logits.

namespace heddle::HWY_NAMESPACE {

/// Leaves exp(logit - max) in place of the logits, so that the gradient needs no second exponential. R-Drop's
/// needs the logits themselves.
template <class T, bool two_copies>
void summarize_logits(const SummarizeLogits& op) {
  // In one long sum, the many unlikely tokens would be rounded away beside a likely one.
  static constexpr int64_t summed_apart = 128 * lanes;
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
      Floats difference = all(0);
      for (int64_t start = 0; start < width; start += summed_apart) {
        Floats powers = all(0);
        Floats differences = all(0);
        for (int64_t i = start; i < std::min<int64_t>(start + summed_apart, width); i += lanes) {
          const Floats power = logits.trim(i, exp_nonpositive(hn::Sub(logits[i], all(max))));
          if constexpr (two_copies) {
            differences = hn::MulAdd(power, hn::Sub(logits[i], Row<T>(op.logits, r ^ 1)[i]), differences);
          } else {
            logits.set(i, power);
          }
          prefetch_far(op.logits.row<T>(r + 1) + i);
          powers = hn::Add(powers, power);
        }
        sum_exp = hn::Add(sum_exp, powers);
        difference = hn::Add(difference, differences);
      }
      op.summaries.row<LogitSummary>(0)[r] = {max, sum_of(sum_exp), sum_of(sum), label_logit,
                                              sum_of(difference)};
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
      const LogitSummary whole = op.summary_of(r);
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

/// With h = r_drop / 2, and d a copy's logits less the other's, its gradient is
/// p - q + h (p - p′ + p (d - Σ p d)).
template <class T>
void r_drop_cross_entropy(const CrossEntropy& op) {
  const SummarizeLogits& local = op.local;
  in_parallel(local.logits.rows / 2, [&](Range tokens, int) HWY_ATTR {
    for (int64_t r = 2 * tokens.begin; r < 2 * tokens.end; r += 2) {
      const int32_t label = local.tokens[r].label;
      const std::array wholes{op.summary_of(r), op.summary_of(r + 1)};
      for (int copy = 0; copy < 2; ++copy) {
        float* const losses = op.losses.row<float>(r + copy);
        losses[0] = label == no_token ? 0 : op.r_drop_loss(wholes[copy], wholes[1 - copy]);
        losses[1] = label == no_token ? 0 : wholes[copy].nll();
      }
      if (op.weight == 0) continue;

      const Floats weight = all(label == no_token ? 0 : op.weight);
      const Floats h = all(op.r_drop / 2);
      const Floats even_mass = all(op.even_mass());
      const Floats label_mass = all(1 - op.smoothing);
      const Words place = hn::Set(words, static_cast<uint32_t>(label - local.ids.begin));
      const Row<T> rows[]{{local.logits, r}, {local.logits, r + 1}};
      const Floats log_sum_exp[]{all(wholes[0].log_sum_exp()), all(wholes[1].log_sum_exp())};
      const Floats offset[]{all(1 - wholes[0].mean_difference()), all(1 - wholes[1].mean_difference())};
      for (int64_t i = 0; i < local.logits.cols; i += lanes) {
        const Floats logits[]{rows[0][i], rows[1][i]};
        const Floats p[]{exp_nonpositive(hn::Sub(logits[0], log_sum_exp[0])),
                         exp_nonpositive(hn::Sub(logits[1], log_sum_exp[1]))};
        const auto is_label =
            hn::RebindMask(floats, hn::Eq(hn::Iota(words, static_cast<uint32_t>(i)), place));
        const Floats q = hn::Add(even_mass, hn::IfThenElseZero(is_label, label_mass));
        HWY_UNROLL(2)
        for (int copy = 0; copy < 2; ++copy) {
          const Floats factor = hn::Add(hn::Sub(logits[copy], logits[1 - copy]), offset[copy]);
          const Floats of_divergence = hn::MulSub(p[copy], factor, p[1 - copy]);
          rows[copy].set(i, hn::Mul(weight, hn::MulAdd(h, of_divergence, hn::Sub(p[copy], q))));
        }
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

inline void sample(const Sample& op) {
  in_parallel(std::ssize(op.draws), [&](Range rows, int) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const float* const probabilities = op.probabilities.row<float>(r);
      const std::span weights(op.weights.row<float>(r), op.kinds.size());
      for (size_t id = 0; id < weights.size(); ++id)
        weights[id] = Sample::weight(op.draws[r], op.kinds[id], probabilities[id]);
      const int32_t id = sample_index(weights, op.sampling, op.draws[r].random);
      op.sampled[r] = {probabilities[id], id};
    }
  });
}

}  // namespace heddle::HWY_NAMESPACE
