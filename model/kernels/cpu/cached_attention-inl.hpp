/// Self-attention in a decoding step, where each span has one query and its keys lie in the KV cache.
///
/// Fetching the cache is what takes the time, so this copies nothing, and reads each row once for all heads.
/// Its vectors run along the keys. Every sum has the terms and the order of ShortSequenceAttention's.

namespace heddle::HWY_NAMESPACE {

inline bool is_decoding_step(const Attention& op) {
  return !op.mask.key_rows.empty() && op.dropout.threshold == 0 &&
         std::ranges::all_of(op.mask.spans,
                             [](const Span& span) { return span.queries <= 1 || span.keys == 0; });
}

/// One thread's attention, for some heads of a span at a time.
template <class T>
class CachedAttention {
 public:
  static int64_t floats_needed(const Attention& op) { return op.heads.size() * (key_room(op) + pitch(op)); }

  CachedAttention(const Attention& op, float* memory)
      : op_(op), weights_(memory), sums_(memory + op.heads.size() * key_room(op)) {}

  void forward(const Span& span, Range heads) const {
    const std::span rows = op_.mask.key_rows.subspan(span.first_key, span.queries > 0 ? span.keys : 0);
    for (int64_t first = 0; first < std::ssize(rows); first += lanes) {
      for (int64_t head = heads.begin; head < heads.end; ++head)
        store(dot_products(span.first_query, head, rows.subspan(first)), weights(head) + first);
    }
    for (int64_t head = heads.begin; head < heads.end; ++head) softmax(head, std::ssize(rows));
    add_values(rows, heads);
    const int64_t d_v = op_.d_v();
    for (int64_t query = span.first_query; query < span.first_query + span.queries; ++query) {
      for (int64_t head = heads.begin; head < heads.end; ++head)
        Row<float>(sums_ + head * pitch(op_), d_v).copy_to(Row<T>(op_.out.row<T>(query) + head * d_v, d_v));
    }
  }

 private:
  static int64_t key_room(const Attention& op) { return round_up(op.mask.most_keys, lanes); }
  static int64_t pitch(const Attention& op) { return round_up(op.d_v(), lanes); }

  float* weights(int64_t head) const { return weights_ + head * key_room(op_); }

  /// Of the query with the first vector of keys. It prefetches the keys that follow them.
  Floats dot_products(int64_t query_row, int64_t head, std::span<const int32_t> rows) const {
    const int64_t d_k = op_.d_k();
    const T* const query = op_.queries.row<T>(query_row) + head * d_k;
    const int64_t column = op_.key_head_of(static_cast<int>(head)) * d_k;
    const auto key = [&](int64_t j) {
      return op_.keys.row<T>(rows[std::min(j, std::ssize(rows) - 1)]) + column;
    };
    Floats sum = all(0);
    for (int64_t left = 0; left < d_k; left += lanes) {
      Floats square[lanes];
      HWY_UNROLL(16)
      for (int64_t j = 0; j < lanes; ++j) {
        __builtin_prefetch(key(j + lanes) + left, 0, 2);
        square[j] = Row<T>(key(j), d_k)[left];
      }
      transpose(square);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < lanes; ++i) {
        if (left + i < d_k) sum = hn::MulAdd(square[i], all(static_cast<float>(query[left + i])), sum);
      }
    }
    return sum;
  }

  void softmax(int64_t head, int64_t keys) const {
    float* const scores = weights(head);
    const auto for_vectors = [&](auto change) HWY_ATTR {
      for (int64_t j = 0; j < keys; j += lanes) store(change(load(scores + j)), scores + j);
    };
    for_vectors([scale = op_.scale()](Floats v) HWY_ATTR { return hn::Mul(v, all(scale)); });
    for (int j = 0; op_.bias.table && j < keys; ++j) {
      const int64_t bucket = op_.bias.bucket_of(j + 1 - static_cast<int>(keys));
      scores[j] += op_.bias.table.row<float>(bucket)[op_.heads.begin + head];
    }
    float most = lowest;
    for (int64_t j = 0; j < keys; ++j) most = std::max(most, scores[j]);
    for_vectors([&](Floats v) HWY_ATTR { return exp_nonpositive(hn::Sub(v, all(most))); });
    const float total = std::accumulate(scores, scores + keys, 0.0F);
    for_vectors([&](Floats v) HWY_ATTR { return hn::Mul(v, all(1 / total)); });
  }

  void add_values(std::span<const int32_t> rows, Range heads) const {
    constexpr int64_t rows_ahead = 2;
    const int64_t d_v = op_.d_v();
    const int64_t step = pitch(op_);
    std::fill(sums_ + heads.begin * step, sums_ + heads.end * step, 0.0F);
    for (int64_t j = 0; j < std::ssize(rows); ++j) {
      const T* const later = op_.values.row<T>(rows[std::min(j + rows_ahead, std::ssize(rows) - 1)]);
      for (int64_t head = heads.begin; head < heads.end; ++head) {
        const int64_t column = op_.key_head_of(static_cast<int>(head)) * d_v;
        const Row<T> value(op_.values.row<T>(rows[j]) + column, d_v);
        const Floats weight = all(weights(head)[j]);
        float* const sum = sums_ + head * step;
        for (int64_t i = 0; i < d_v; i += lanes) {
          prefetch(later + column + i);
          store(hn::MulAdd(weight, value[i], load(sum + i)), sum + i);
        }
      }
    }
  }

  const Attention& op_;
  float* weights_;  ///< [heads, keys]
  float* sums_;     ///< [heads, features]
};

/// The threads share the heads of the spans that have keys evenly, however many spans only pad the batch.
template <class T>
void cached_attention(const Attention& op, ThreadMemory& memory) {
  const Tensor own = memory.rows(CachedAttention<T>::floats_needed(op));
  const int64_t heads = op.heads.size();
  const int64_t with_keys =
      std::ranges::count_if(op.mask.spans, [](const Span& span) { return span.keys > 0; });
  in_parallel(with_keys * heads, [&](Range tasks, int thread) HWY_ATTR {
    const CachedAttention<T> worker(op, own.row<float>(thread));
    int64_t first_task = 0;
    for (const Span& span : op.mask.spans) {
      if (span.keys == 0) {
        if (thread == 0) worker.forward(span, {0, heads});
        continue;
      }
      const Range own_heads = intersect(tasks.shifted(-first_task), {0, heads});
      if (!own_heads.empty()) worker.forward(span, own_heads);
      first_task += heads;
    }
  });
}

}  // namespace heddle::HWY_NAMESPACE
