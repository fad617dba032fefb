/// Flash attention's backward. It computes each tile's weights again, from the forward's log-sum-exp.
///
/// A thread sums the gradients of a span's key head over its own queries. If other threads have some of those
/// queries too, their sums are added at the end, in the threads' order.

namespace heddle::HWY_NAMESPACE {

/// One thread's sums for a key head of a span.
struct KeyGradients {
  Span span;
  int key_head;
  Tensor d_keys;  ///< fp32, with room for whole strips and panels
  Tensor d_values;

  bool is_of(const Span& other, int other_key_head) const {
    return span.first_query == other.first_query && key_head == other_key_head;
  }
};

/// Writes the sum of the terms, for some of their span's keys.
template <class T>
void write_key_gradients(const AttentionGradient& op, std::span<const KeyGradients> terms, Range keys) {
  const KeyGradients& first = terms.front();
  const auto write = [&](Tensor KeyGradients::*term, const Tensor& matrix, int64_t width) HWY_ATTR {
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      const Row<T> to(matrix.row<T>(first.span.first_key + key) + first.key_head * width, width);
      for (int64_t i = 0; i < width; i += lanes) {
        Floats sum = all(0);
        for (const KeyGradients& one : terms) sum = hn::Add(sum, load((one.*term).row<float>(key) + i));
        to.set(i, sum);
      }
    }
  };
  write(&KeyGradients::d_keys, op.d_keys, op.forward.d_k());
  write(&KeyGradients::d_values, op.d_values, op.forward.d_v());
}

template <class T>
class FlashBackward {
 public:
  static constexpr int64_t block_queries = 4 * tile_queries;

  FlashBackward(const AttentionGradient& gradient, Arena& memory)
      : gradient_(gradient),
        op_(gradient.forward),
        scores_(op_, block_queries, memory),
        queries_(take_panels(memory, words_for<T>(block_queries), op_.d_k())),
        d_out_(take_panels(memory, words_for<T>(block_queries), op_.d_v())),
        d_out_across_(take_panels(memory, words_for<T>(op_.d_v()), block_queries)),
        d_queries_(memory.tensor(block_queries, round_up(op_.d_k(), tile_width), DType::fp32)),
        log_sum_exp_(take_floats(memory, block_queries)),
        delta_(take_floats(memory, block_queries)),
        keys_(take_panels(memory, words_for<T>(tile_keys), op_.d_k())),
        values_(take_floats(memory, tile_keys * strip_pitch)),
        d_scores_(memory.tensor(tile_keys, tile_queries, DType::fp32)),
        d_scores_along_keys_(
            numbers_in_a_word<T> == 1 ? d_scores_ : memory.tensor(tile_keys / 2, tile_queries, DType::fp32)),
        d_biases_(memory.tensor(1, op_.bias.table ? scores_.diagonal_room() : 0, DType::fp32)) {
    for (KeyGradients& sums : sums_) {
      sums.d_keys = memory.tensor(round_up(op_.mask.most_keys, tile_height), round_up(op_.d_k(), tile_width),
                                  DType::fp32);
      sums.d_values = memory.tensor(sums.d_keys.rows, round_up(op_.d_v(), tile_width), DType::fp32);
    }
  }

  /// Adds to `d_table`, which is this thread's. Returns the sums of the key heads that it shares with other
  /// threads, which can be only its first and its last.
  std::vector<KeyGradients> run(std::span<const AttentionPart> parts, float* d_table) {
    std::vector<KeyGradients> shared;
    for (size_t next = 0; next < parts.size();) {
      KeyGradients& sums = sums_.at(shared.size());
      sums.span = parts[next].span;
      sums.key_head = op_.key_head_of(parts[next].head);
      const Range keys{0, sums.span.keys};
      zero(sums.d_keys.slice_rows(keys));
      zero(sums.d_values.slice_rows(keys));
      int64_t missing = sums.span.queries * op_.heads_sharing(sums.key_head).size();
      for (; next < parts.size() && sums.is_of(parts[next].span, op_.key_head_of(parts[next].head)); ++next) {
        for_blocks(parts[next], block_queries,
                   [&](const AttentionPart& block) HWY_ATTR { run_block(block, sums, d_table); });
        missing -= parts[next].queries.size();
      }
      missing > 0 ? shared.push_back(sums) : write_key_gradients<T>(gradient_, {&sums, 1}, keys);
    }
    return shared;
  }

 private:
  using Tile = typename FlashScores<T>::Tile;
  /// What a word is made of.
  using Number = std::conditional_t<numbers_in_a_word<T> == 2, T, float>;

  void run_block(const AttentionPart& block, const KeyGradients& sums, float* d_table) {
    begin_block(block);
    scores_.for_tiles(
        [&](Range keys) HWY_ATTR {
          pack_columns<T, tile_width>(scores_.of_keys(op_.keys, keys, op_.d_k()), keys_);
          copy_rows<T, strip_pitch>(scores_.of_keys(op_.values, keys, op_.d_v()), values_);
        },
        [&](const Tile& tile) HWY_ATTR { run_tile(tile, sums); });
    const Tensor d_queries = scores_.of_block(gradient_.d_queries);
    for (int64_t r = 0; r < d_queries.rows; ++r)
      Row<float>(d_queries_.row<float>(r), d_queries.cols).copy_to(Row<T>(d_queries, r));
    for_biases(op_, scores_.block(), [&, scale = op_.scale()](int64_t diagonal, int64_t cell) {
      d_table[cell] += d_biases_.row<float>(0)[diagonal] / scale;
    });
  }

  void begin_block(const AttentionPart& block) {
    scores_.begin_block(block);
    const Tensor out = scores_.of_block(op_.out);
    const Tensor d_out = scores_.of_block(gradient_.d_out);
    const Tensor log_sum_exp = scores_.of_block(op_.softmax_stats);
    pack_columns<T, tile_width>(scores_.of_block(op_.queries), queries_);
    pack_columns<T, tile_width>(d_out, d_out_);
    pack_rows<T, tile_width>(d_out, d_out_across_);
    const int64_t padded = round_up(out.rows, tile_queries);
    zero(d_queries_.slice_rows({0, padded}));
    zero(d_biases_);
    // The queries that fill up a tile get weights of 0.
    std::fill(log_sum_exp_ + out.rows, log_sum_exp_ + padded, -lowest);
    std::fill(delta_ + out.rows, delta_ + padded, 0.0F);
    for (int64_t r = 0; r < out.rows; ++r) {
      Floats delta = all(0);
      for (int64_t i = 0; i < out.cols; i += lanes)
        delta = hn::MulAdd(Row<T>(out, r)[i], Row<T>(d_out, r)[i], delta);
      delta_[r] = sum_of(delta);
      log_sum_exp_[r] = *log_sum_exp.row<float>(r);
    }
  }

  void run_tile(const Tile& tile, const KeyGradients& sums) const {
    FlashScores<T>::multiply(values_, d_out_across_, d_scores_, tile);
    for (int64_t query = 0; query < tile.padded_queries(); query += lanes) softmax_gradient(tile, query);

    const Range queries{words_for<T>(tile.queries.begin), words_for<T>(tile.queries.end)};
    const Range keys{tile.keys.begin, sums.d_keys.rows};
    multiply_packed<T, tile_queries, 1>(scores_.column(0), slice_depth(d_out_, queries),
                                        sums.d_values.slice_rows(keys), tile.keys.size(), true);
    multiply_packed<T, tile_queries, 1>(d_scores_.row<float>(0), slice_depth(queries_, queries),
                                        sums.d_keys.slice_rows(keys), tile.keys.size(), true);
    multiply_packed<T, 1, tile_queries>(
        d_scores_along_keys_.row<float>(0), slice_depth(keys_, {0, words_for<T>(tile.keys.size())}),
        d_queries_.slice_rows({tile.queries.begin, d_queries_.rows}), tile.queries.size(), true);
  }

  /// In a column, turns the scores into the weights after dropout, and those weights' gradient into that of
  /// k qᵀ. Both become words along the queries, in place.
  void softmax_gradient(const Tile& tile, int64_t query) const {
    const Floats scale = all(op_.scale());
    const Floats log_sum_exp = load(log_sum_exp_ + tile.queries.begin + query);
    const Floats delta = load(delta_ + tile.queries.begin + query);
    const auto dropout = scores_.dropout(tile, query);
    float* const all_scores = scores_.column(0);
    float* const all_d_scores = d_scores_.row<float>(0);
    float* const d_biases =
        op_.bias.table ? d_biases_.row<float>(0) + scores_.first_diagonal(tile, 0) + query : nullptr;
    store_along_keys<T>(
        d_scores_along_keys_.row<float>(0) + query,
        tile.keys.size(), [&](int64_t key) HWY_ATTR __attribute__((always_inline)) {
          float* const scores = all_scores + key * tile_queries;
          float* const d_scores = all_d_scores + key * tile_queries;
          const Floats weight = exp_nonpositive(hn::MulSub(load(scores + query), scale, log_sum_exp));
          const Floats kept = dropout(key, weight);
          const Floats d = hn::Mul(scale, hn::MulSub(kept, load(d_scores + query), hn::Mul(weight, delta)));
          store(kept, reinterpret_cast<Number*>(scores) + query);
          if constexpr (numbers_in_a_word<T> == 2) store(d, reinterpret_cast<Number*>(d_scores) + query);
          if (d_biases != nullptr) store(hn::Add(load(d_biases - key), d), d_biases - key);
          return d;
        });
  }

  const AttentionGradient& gradient_;
  const Attention& op_;
  FlashScores<T> scores_;
  Panels queries_, d_out_;  ///< [the block's queries, features]
  Panels d_out_across_;     ///< [features, the block's queries]
  Tensor d_queries_;
  float* log_sum_exp_;
  float* delta_;  ///< out · d_out, which is the sum of each weight times its gradient
  Panels keys_;   ///< [keys, features]
  float* values_;
  Tensor d_scores_, d_scores_along_keys_;  ///< [keys, queries]
  Tensor d_biases_;                        ///< [1, diagonals]
  std::array<KeyGradients, 2> sums_{};
};

template <class T>
void flash_attention_gradient(const AttentionGradient& gradient, ThreadMemory& memory) {
  const Attention& op = gradient.forward;
  const auto parts = partition_attention(op.mask.spans, static_cast<int>(op.heads.size()), op.mask.causal,
                                         thread_count(), tile_queries);
  Arena needed;
  const FlashBackward<T> measured(gradient, needed);
  const int64_t working = needed.peak() / size_of(DType::fp32);
  const Tensor own = memory.rows(working + op.bias.table.size());
  const Tensor d_tables = own.slice_cols({working, own.cols});
  std::vector<std::vector<KeyGradients>> shared(thread_count());
  in_parallel(thread_count(), [&](Range, int thread) HWY_ATTR {
    Arena arena(own.slice_rows({thread, thread + 1}));
    std::fill_n(d_tables.row<float>(thread), d_tables.cols, 0.0F);
    shared[thread] = FlashBackward<T>(gradient, arena).run(parts[thread], d_tables.row<float>(thread));
  });
  add_rows(d_tables, gradient.d_bias);

  std::vector<std::vector<KeyGradients>> key_heads;
  for (const std::vector<KeyGradients>& of_thread : shared) {
    for (const KeyGradients& term : of_thread) {
      if (key_heads.empty() || !key_heads.back().front().is_of(term.span, term.key_head))
        key_heads.emplace_back();
      key_heads.back().push_back(term);
    }
  }
  in_parallel(thread_count(), [&](Range, int thread) HWY_ATTR {
    for (const std::vector<KeyGradients>& terms : key_heads)
      write_key_gradients<T>(gradient, terms, split(terms.front().span.keys, thread_count(), thread));
  });
}

}  // namespace heddle::HWY_NAMESPACE
