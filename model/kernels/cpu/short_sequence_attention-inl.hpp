/// Attention for short spans, one sentence and head at a time, in the first-level cache.
///
/// The scores are kept transposed, a vector of queries for each key, so that the softmax needs no sums across
/// lanes. The backward computes the weights again: for sentences that is cheaper than fetching them.

namespace heddle::HWY_NAMESPACE {

/// Rows of the result that a small GEMM keeps in registers.
constexpr int64_t register_rows = 8;

/// An fp32 matrix with room for whole tiles and vectors. What lies in that room never reaches a result.
struct Panel {
  float* data;
  int64_t row_step;
  int64_t col_step = 1;

  HWY_INLINE float* row(int64_t index) const { return data + index * row_step; }
  HWY_INLINE Panel transposed() const { return {data, col_step, row_step}; }
};

/// out[rows, cols] = a[rows, depth] b[depth, cols], or += with `accumulate`. Only `a` may be transposed.
inline void multiply(Panel a, Panel b, Panel out, int64_t rows, int64_t depth, int64_t cols,
                     bool accumulate = false) {
  for (int64_t top = 0; top < rows; top += register_rows) {
    for (int64_t left = 0; left < cols; left += lanes) {
      Floats sums[register_rows];
      HWY_UNROLL(8)
      for (int64_t i = 0; i < register_rows; ++i)
        sums[i] = accumulate ? load(out.row(top + i) + left) : all(0);
      for (int64_t k = 0; k < depth; ++k) {
        const Floats factor = load(b.row(k) + left);
        const float* column = a.row(top) + k * a.col_step;
        HWY_UNROLL(8)
        for (int64_t i = 0; i < register_rows; ++i) {
          sums[i] = hn::MulAdd(all(column[i * a.row_step]), factor, sums[i]);
        }
      }
      HWY_UNROLL(8)
      for (int64_t i = 0; i < register_rows; ++i) store(sums[i], out.row(top + i) + left);
    }
  }
}

/// One thread's attention, for a head of a span at a time.
template <class T>
class ShortSequenceAttention {
 public:
  static int64_t floats_needed(const Attention& op) {
    return 4 * (key_room(op) + query_room) * pitch(op) + 2 * (key_room(op) + pitch(op)) * query_room +
           2 * distance_room(op);
  }

  ShortSequenceAttention(const Attention& op, float* memory)
      : op_(op), d_k_(op.d_k()), d_v_(op.d_v()), scale_(op.scale()) {
    const auto lay_out = [&](std::initializer_list<Panel*> panels, int64_t rows, int64_t cols) {
      for (Panel* panel : panels) *panel = {std::exchange(memory, memory + rows * cols), cols};
    };
    lay_out({&keys_, &values_, &d_keys_, &d_values_}, key_room(op), pitch(op));
    lay_out({&queries_, &out_, &d_queries_, &d_out_}, query_room, pitch(op));
    lay_out({&weights_, &d_weights_}, key_room(op), query_room);
    lay_out({&queries_across_, &d_out_across_}, pitch(op), query_room);
    lay_out({&biases_, &d_biases_}, 1, distance_room(op));
  }

  void forward(const Span& span, int head) {
    take_keys(span, op_.key_head_of(head));
    begin_head(head);
    for (int64_t first = 0; first < span.queries; first += lanes) {
      const Tile tile = weigh(first);
      if (op_.dropout.threshold != 0) drop(tile, weights_);
      multiply(weights_.transposed(), values_, out_, tile.rows.size(), tile.keys, d_v_);
      put(out_, op_.out, tile.rows, head_, d_v_);
    }
  }

  /// For all the heads that share a key head. It adds to `d_table`, which is this thread's.
  void backward(const AttentionGradient& gradient, const Span& span, int key_head, float* d_table) {
    take_keys(span, key_head);
    std::fill(d_keys_.data, d_keys_.row(span.keys), 0.0F);
    std::fill(d_values_.data, d_values_.row(span.keys), 0.0F);
    const Range heads = op_.heads_sharing(key_head);
    for (int64_t head = heads.begin; head < heads.end; ++head) {
      begin_head(head);
      for (int64_t first = 0; first < span.queries; first += lanes) backward_of(weigh(first), gradient);
      for_biases(op_, whole_head(),
                 [&](int64_t diagonal, int64_t cell) { d_table[cell] += d_biases_.data[diagonal]; });
    }
    const Range key_rows = Range{0, span.keys}.shifted(span.first_key);
    put(d_keys_, gradient.d_keys, key_rows, key_head, d_k_);
    put(d_values_, gradient.d_values, key_rows, key_head, d_v_);
  }

 private:
  /// Up to a vector of queries, and the keys that any of them sees. Those are all the span's or whole tiles,
  /// since sums over a tile's spare rows must not reach a real key.
  struct Tile {
    Range rows;
    int64_t keys;
  };

  static constexpr int64_t query_room = std::max(lanes, register_rows);
  static int64_t key_room(const Attention& op) { return round_up(op.mask.most_keys, register_rows); }
  static int64_t pitch(const Attention& op) { return round_up(std::max(op.d_k(), op.d_v()), lanes); }

  static int64_t distance_room(const Attention& op) {
    return op.bias.table ? round_up(op.mask.most_keys + op.mask.most_queries, lanes) + lanes : 0;
  }

  HWY_INLINE static void take(const Tensor& matrix, int64_t row, int64_t head, int64_t width, float* to) {
    const Row<T> from(matrix.row<T>(row) + head * width, width);
    for (int64_t i = 0; i < width; i += lanes) {
      prefetch(matrix.row<T>(row) + (head + 1) * width + i);
      store(from[i], to + i);
    }
  }

  void take_both_ways(const Tensor& matrix, Range rows, int64_t width, Panel plain, Panel across) const {
    for (int64_t r = 0; r < rows.size(); ++r) take(matrix, rows.begin + r, head_, width, plain.row(r));
    for (int64_t left = 0; left < width; left += lanes) {
      Floats square[lanes];
      HWY_UNROLL(16)
      for (int64_t i = 0; i < lanes; ++i) square[i] = load(plain.row(i) + left);
      transpose(square);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < lanes; ++i) store(square[i], across.row(left + i));
    }
  }

  static void put(Panel from, const Tensor& matrix, Range rows, int64_t head, int64_t width) {
    for (int64_t r = 0; r < rows.size(); ++r) {
      const Row<T> to(matrix.row<T>(rows.begin + r) + head * width, width);
      for (int64_t i = 0; i < width; i += lanes) to.set(i, load(from.row(r) + i));
    }
  }

  /// With their values, unless the head before had the same.
  void take_keys(const Span& span, int key_head) {
    if (span_ == &span && key_head_ == key_head) return;
    span_ = &span;
    key_head_ = key_head;
    const std::span<const int32_t> index = op_.mask.key_rows;
    for (int64_t j = 0; j < span.keys; ++j) {
      const int64_t row = index.empty() ? span.first_key + j : index[span.first_key + j];
      take(op_.keys, row, key_head, d_k_, keys_.row(j));
      take(op_.values, row, key_head, d_v_, values_.row(j));
    }
  }

  HWY_INLINE int64_t first_diagonal(const Tile& tile, int64_t key) const {
    return diagonal_of(*span_, tile.rows.begin - span_->first_query, key);
  }

  HWY_INLINE AttentionPart whole_head() const {
    return {*span_, static_cast<int>(head_), {0, span_->queries}};
  }

  void begin_head(int64_t head) {
    head_ = head;
    for_biases(op_, whole_head(), [&](int64_t diagonal, int64_t cell) {
      biases_.data[diagonal] = op_.bias.table.row<float>(0)[cell];
      d_biases_.data[diagonal] = 0;
    });
  }

  /// weights = softmax(scale · k qᵀ + bias) over the keys, for the span's queries from `first` on.
  Tile weigh(int64_t first) {
    const int64_t count = std::min(lanes, span_->queries - first);
    const int64_t seen_by_all = op_.mask.causal ? first + span_->keys - span_->queries + 1 : span_->keys;
    const Tile tile{Range{0, count}.shifted(span_->first_query + first),
                    std::clamp<int64_t>(round_up(seen_by_all + count - 1, register_rows), 0, span_->keys)};
    take_both_ways(op_.queries, tile.rows, d_k_, queries_, queries_across_);
    const Panel weights = weights_;
    multiply(keys_, queries_across_, weights, tile.keys, d_k_, lanes);

    Floats most = all(lowest);
    for (int64_t j = 0; j < tile.keys; ++j) {
      Floats score = hn::Mul(load(weights.row(j)), all(scale_));
      if (op_.bias.table) score = hn::Add(score, load(biases_.data + first_diagonal(tile, j)));
      if (j >= seen_by_all) {
        score = hn::IfThenElse(hn::FirstN(floats, j - seen_by_all + 1), all(lowest), score);
      }
      store(score, weights.row(j));
      most = hn::Max(most, score);
    }
    Floats total = all(0);
    for (int64_t j = 0; j < tile.keys; ++j) {
      const Floats weight = exp_nonpositive(hn::Sub(load(weights.row(j)), most));
      store(weight, weights.row(j));
      total = hn::Add(total, weight);
    }
    const Floats inverse = hn::Div(all(1), total);
    for (int64_t j = 0; j < tile.keys; ++j) store(hn::Mul(load(weights.row(j)), inverse), weights.row(j));
    return tile;
  }

  void backward_of(const Tile& tile, const AttentionGradient& gradient) {
    const int64_t queries = tile.rows.size();
    take_both_ways(gradient.d_out, tile.rows, d_v_, d_out_, d_out_across_);
    multiply(values_, d_out_across_, d_weights_, tile.keys, d_v_, lanes);
    if (op_.dropout.threshold != 0) drop(tile, d_weights_);
    softmax_gradient(tile);
    if (op_.dropout.threshold != 0) drop(tile, weights_);
    multiply(weights_, d_out_, d_values_, tile.keys, queries, d_v_, true);
    multiply(d_weights_, queries_, d_keys_, tile.keys, queries, d_k_, true);
    multiply(d_weights_.transposed(), keys_, d_queries_, queries, tile.keys, d_k_);
    put(d_queries_, gradient.d_queries, tile.rows, head_, d_k_);
  }

  /// Turns the weights' gradient into that of the unscaled scores, and adds to that of the biases.
  void softmax_gradient(const Tile& tile) const {
    Floats delta = all(0);
    for (int64_t j = 0; j < tile.keys; ++j) {
      delta = hn::MulAdd(load(weights_.row(j)), load(d_weights_.row(j)), delta);
    }
    for (int64_t j = 0; j < tile.keys; ++j) {
      const Floats scaled = hn::Mul(load(weights_.row(j)), all(scale_));
      store(hn::Mul(scaled, hn::Sub(load(d_weights_.row(j)), delta)), d_weights_.row(j));
    }
    for (int64_t j = 0; op_.bias.table && j < tile.keys; ++j) {
      float* const sums = d_biases_.data + first_diagonal(tile, j);
      const Floats d = hn::IfThenElseZero(hn::FirstN(floats, tile.rows.size()), load(d_weights_.row(j)));
      store(hn::MulAdd(d, all(1 / scale_), load(sums)), sums);
    }
  }

  void drop(const Tile& tile, Panel panel) const {
    const Mask dropout =
        Mask::along_tokens(op_.dropout, op_.tokens.subspan(tile.rows.begin, tile.rows.size()));
    for (int64_t j = 0; j < tile.keys; ++j) {
      store(dropout(j * op_.all_heads + op_.heads.begin + head_, load(panel.row(j))), panel.row(j));
    }
  }

  const Attention& op_;
  int64_t d_k_;
  int64_t d_v_;
  float scale_;
  const Span* span_ = nullptr;
  int key_head_ = 0;
  int64_t head_ = 0;
  Panel keys_, values_, d_keys_, d_values_;  ///< [keys, features]
  Panel queries_, out_, d_queries_, d_out_;  ///< [queries, features]
  Panel weights_, d_weights_;                ///< [keys, queries]
  Panel queries_across_, d_out_across_;      ///< [features, queries]
  Panel biases_, d_biases_;                  ///< [1, diagonals]
};

/// One of so many shares of the rows that a span reads and writes, for all its heads.
inline void prefetch_span(const Attention& op, const AttentionGradient* gradient, const Span& span,
                          int64_t shares, int64_t share) {
  const Range queries = split(span.queries, shares, share).shifted(span.first_query);
  const Range keys = split(span.keys, shares, share).shifted(span.first_key);
  prefetch_rows({&op.keys, &op.values}, keys);
  if (gradient == nullptr) return prefetch_rows({&op.queries, &op.out}, queries);
  prefetch_rows({&op.queries, &gradient->d_out, &gradient->d_queries}, queries);
  prefetch_rows({&gradient->d_keys, &gradient->d_values}, keys);
}

/// The backward if there is a `gradient`, else the forward. A task is a span's key head in the one, and its
/// head in the other.
template <class T>
void short_sequence_attention(const Attention& op, const AttentionGradient* gradient, ThreadMemory& memory) {
  const int64_t working = ShortSequenceAttention<T>::floats_needed(op);
  const Tensor own = memory.rows(working + op.bias.table.size());
  const Tensor d_tables = own.slice_cols({working, own.cols});
  for (int64_t thread = 0; thread < own.rows; ++thread)
    std::fill_n(d_tables.row<float>(thread), d_tables.cols, 0.0F);
  const int64_t heads = gradient != nullptr ? op.keys.cols / op.d_k() : op.heads.size();
  in_parallel(std::ssize(op.mask.spans) * heads, [&](Range tasks, int thread) HWY_ATTR {
    ShortSequenceAttention<T> worker(op, own.row<float>(thread));
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const Span& span = op.mask.spans[task / heads];
      const auto head = static_cast<int>(task % heads);
      if (task / heads + 1 < std::ssize(op.mask.spans))
        prefetch_span(op, gradient, op.mask.spans[task / heads + 1], heads, head);
      gradient != nullptr ? worker.backward(*gradient, span, head, d_tables.row<float>(thread))
                          : worker.forward(span, head);
    }
  });
  if (gradient != nullptr) add_rows(d_tables, gradient->d_bias);
}

}  // namespace heddle::HWY_NAMESPACE
