/// Additive attention, a query at a time. The backward computes the weights again, since keeping the tanh of
/// every query and key would take more memory than all other activations.

namespace heddle::HWY_NAMESPACE {

/// One thread's.
template <class T>
class AdditiveAttender {
 public:
  static int64_t floats_needed(const AdditiveAttention& op, bool backward) {
    return 2 * int64_t{op.most_keys} +
           (op.most_keys + 1) * (backward ? 2 * op.keys.cols + op.values.cols : op.keys.cols);
  }

  AdditiveAttender(const AdditiveAttention& op, float* memory)
      : op_(op),
        width_(op.keys.cols),
        weights_(memory),
        d_scores_(weights_ + op.most_keys),
        hidden_(d_scores_ + op.most_keys) {}

  void forward(const Span& span) const {
    for (int64_t query = span.first_query; query < span.first_query + span.queries; ++query) {
      weigh(query, span);
      const Row<T> out(op_.out, query);
      for (int64_t i = 0; i < op_.out.cols; i += lanes) {
        Floats sum = all(0);
        for (int64_t j = 0; j < span.keys; ++j) sum = hn::MulAdd(all(weights_[j]), value(span, j)[i], sum);
        out.set(i, sum);
      }
    }
  }

  /// Adds to `d_scorer`.
  void backward(const AdditiveAttentionGradient& gradient, const Span& span,
                const Row<float>& d_scorer) const {
    const int64_t both = width_ + op_.values.cols;
    const Tensor sums{reinterpret_cast<std::byte*>(hidden_ + span.keys * width_), DType::fp32, span.keys,
                      both};
    const Tensor d_keys = sums.slice_cols({0, width_});
    const Tensor d_values = sums.slice_cols({width_, both});
    std::fill_n(sums.row<float>(0), sums.size(), 0.0F);
    for (int64_t query = span.first_query; query < span.first_query + span.queries; ++query) {
      weigh(query, span);
      through_softmax(Row<T>(gradient.d_out, query), span, d_values);
      through_tanh(Row<T>(gradient.d_queries, query), d_keys, d_scorer);
    }
    for (int64_t j = 0; j < span.keys; ++j) {
      Row<float>(d_keys, j).copy_to(Row<T>(gradient.d_keys, span.first_key + j));
      Row<float>(d_values, j).copy_to(Row<T>(gradient.d_values, span.first_key + j));
    }
  }

 private:
  HWY_INLINE Row<T> value(const Span& span, int64_t key) const { return {op_.values, span.first_key + key}; }
  HWY_INLINE Row<float> hidden(int64_t key) const { return {hidden_ + key * width_, width_}; }

  /// Sets `hidden_` and `weights_`.
  void weigh(int64_t row, const Span& span) const {
    const int64_t width = width_;
    const Row<T> query(op_.queries, row);
    const Row<float> scorer(op_.scorer);
    float most = lowest;
    for (int64_t j = 0; j < span.keys; ++j) {
      const Row<T> key(op_.keys, span.first_key + j);
      const Row<float> kept = hidden(j);
      Floats score = all(0);
      for (int64_t i = 0; i < width; i += lanes) {
        const Floats squashed = activated(Activation::tanh, hn::Add(query[i], key[i]));
        kept.set(i, squashed);
        score = hn::MulAdd(scorer[i], squashed, score);
      }
      most = std::max(most, weights_[j] = sum_of(score));
    }
    const Row<float> weights(weights_, span.keys);
    Floats sum = all(0);
    for (int64_t j = 0; j < span.keys; j += lanes) {
      const Floats odds = weights.trim(j, exp_nonpositive(weights.trim(j, hn::Sub(weights[j], all(most)))));
      weights.set(j, odds);
      sum = hn::Add(sum, odds);
    }
    const Floats total = all(sum_of(sum));
    for (int64_t j = 0; j < span.keys; j += lanes) weights.set(j, hn::Div(weights[j], total));
  }

  /// Sets `d_scores_`, and adds to `d_values`.
  void through_softmax(const Row<T> d_out, const Span& span, const Tensor d_values) const {
    float mean = 0;
    for (int64_t j = 0; j < span.keys; ++j) {
      const Row<T> values = value(span, j);
      const Row<float> d_value(d_values, j);
      const Floats weight = all(weights_[j]);
      Floats d_weight = all(0);
      for (int64_t i = 0; i < d_values.cols; i += lanes) {
        d_weight = hn::MulAdd(d_out[i], values[i], d_weight);
        d_value.add(i, hn::Mul(weight, d_out[i]));
      }
      d_scores_[j] = sum_of(d_weight);
      mean += weights_[j] * d_scores_[j];
    }
    for (int64_t j = 0; j < span.keys; ++j) d_scores_[j] = weights_[j] * (d_scores_[j] - mean);
  }

  /// Sets `d_query`, and adds to the other two.
  void through_tanh(const Row<T> d_query, const Tensor d_keys, const Row<float> d_scorer) const {
    const Row<float> scorer(op_.scorer);
    for (int64_t i = 0; i < d_keys.cols; i += lanes) {
      const Floats factor = scorer[i];
      Floats for_query = all(0);
      Floats for_scorer = all(0);
      for (int64_t j = 0; j < d_keys.rows; ++j) {
        const Floats d_score = all(d_scores_[j]);
        const Floats squashed = hidden(j)[i];
        const Floats d_sum = hn::Mul(hn::Mul(d_score, factor), tanh_slope(squashed));
        Row<float>(d_keys, j).add(i, d_sum);
        for_query = hn::Add(for_query, d_sum);
        for_scorer = hn::MulAdd(d_score, squashed, for_scorer);
      }
      d_query.set(i, for_query);
      d_scorer.add(i, for_scorer);
    }
  }

  AdditiveAttention op_;
  int64_t width_;
  float* weights_;
  float* d_scores_;
  float* hidden_;  ///< tanh(query + key), for each key; the backward's sums follow it
};

/// Neighbouring spans often have like lengths, so the threads take them in turn.
template <class Body>
void for_spans_in_turn(std::span<const Span> spans, Body body) {
  in_parallel(thread_count(), [&](Range, int thread) HWY_ATTR {
    for (int64_t i = thread; i < std::ssize(spans); i += thread_count()) body(spans[i], thread);
  });
}

template <class T>
void additive_attention(const AdditiveAttention& op, ThreadMemory& memory) {
  const Tensor own = memory.rows(AdditiveAttender<T>::floats_needed(op, /*backward=*/false));
  for_spans_in_turn(op.spans, [&](const Span& span, int thread) HWY_ATTR {
    AdditiveAttender<T>(op, own.row<float>(thread)).forward(span);
  });
}

template <class T>
void additive_attention_gradient(const AdditiveAttentionGradient& op, ThreadMemory& memory) {
  const int64_t width = op.forward.keys.cols;
  const Tensor own =
      memory.zeroed_rows(width + AdditiveAttender<T>::floats_needed(op.forward, /*backward=*/true));
  const Tensor d_scorer = own.slice_cols({0, width});
  for_spans_in_turn(op.forward.spans, [&](const Span& span, int thread) HWY_ATTR {
    AdditiveAttender<T>(op.forward, own.row<float>(thread) + width)
        .backward(op, span, Row<float>(d_scorer, thread));
  });
  add_rows(d_scorer, op.d_scorer);
}

}  // namespace heddle::HWY_NAMESPACE
