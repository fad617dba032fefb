/// Flash attention's forward, after Dao (2023), "FlashAttention-2": the softmax is taken a tile of keys at a
/// time, with a running maximum and sum for each query. It leaves their log-sum-exp for the backward.

namespace heddle::HWY_NAMESPACE {

template <class T>
class FlashForward {
 public:
  static constexpr int64_t block_queries = 8 * tile_queries;

  FlashForward(const Attention& op, Arena& memory)
      : op_(op),
        scores_(op, block_queries, memory),
        values_(take_panels(memory, words_for<T>(tile_keys), op.d_v())),
        out_(memory.tensor(block_queries, round_up(op.d_v(), tile_width), DType::fp32)),
        most_(take_floats(memory, block_queries)),
        total_(take_floats(memory, block_queries)) {}

  void run(const AttentionPart& block) {
    scores_.begin_block(block);
    const int64_t padded = round_up(block.queries.size(), tile_queries);
    zero(out_.slice_rows({0, padded}));
    std::fill_n(most_, padded, lowest);
    std::fill_n(total_, padded, 0.0F);
    scores_.for_tiles(
        [&](Range keys)
            HWY_ATTR { pack_columns<T, tile_width>(scores_.of_keys(op_.values, keys, op_.d_v()), values_); },
        [&](const Tile& tile) HWY_ATTR {
          for (int64_t query = 0; query < tile.padded_queries(); query += lanes) weigh(tile, query);
          multiply_packed<T, 1, tile_queries>(
              scores_.column(0), slice_depth(values_, {0, words_for<T>(tile.keys.size())}),
              out_.slice_rows({tile.queries.begin, out_.rows}), tile.queries.size(), true);
        });
    finish_block();
  }

 private:
  using Tile = typename FlashScores<T>::Tile;

  /// Turns a column of scores into dropout(exp(score - the maximum so far)).
  void weigh(const Tile& tile, int64_t query) const {
    float* const column = scores_.column(query);
    const int64_t keys = tile.keys.size();
    const int64_t first = tile.queries.begin + query;
    const Floats scale = all(op_.scale());
    const Floats before = load(most_ + first);
    const Floats most = hn::Max(before, hn::Mul(maximum(column, keys), scale));
    const Floats shrink = exp_nonpositive(hn::Sub(before, most));
    if (tile.keys.begin > 0 && !hn::AllTrue(floats, hn::Eq(before, most))) shrink_out(first, shrink);

    Floats total = hn::Mul(load(total_ + first), shrink);
    const auto dropout = scores_.dropout(tile, query);
    store_along_keys<T>(
        column, keys, [&](int64_t key) HWY_ATTR __attribute__((always_inline)) {
          const Floats weight = exp_nonpositive(hn::MulSub(load(column + key * tile_queries), scale, most));
          total = hn::Add(total, weight);
          return dropout(key, weight);
        });
    store(most, most_ + first);
    store(total, total_ + first);
  }

  HWY_INLINE static Floats maximum(const float* column, int64_t keys) {
    Floats even = load(column + (keys - 1) * tile_queries);
    Floats odd = even;
    for (int64_t key = 0; key + 1 < keys; key += 2) {
      even = hn::Max(even, load(column + key * tile_queries));
      odd = hn::Max(odd, load(column + (key + 1) * tile_queries));
    }
    return hn::Max(even, odd);
  }

  void shrink_out(int64_t first, Floats shrink) const {
    float factors[lanes];
    store(shrink, factors);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      float* const row = out_.row<float>(first + lane);
      for (int64_t i = 0; i < out_.cols; i += lanes)
        store(hn::Mul(load(row + i), all(factors[lane])), row + i);
    }
  }

  void finish_block() const {
    const Tensor out = scores_.of_block(op_.out);
    const Tensor log_sum_exp = scores_.of_block(op_.softmax_stats);
    for (int64_t r = 0; r < out.rows; ++r) {
      const Row<T> to(out, r);
      const Floats inverse = all(1 / total_[r]);
      for (int64_t i = 0; i < out.cols; i += lanes) to.set(i, hn::Mul(load(out_.row<float>(r) + i), inverse));
      *log_sum_exp.row<float>(r) = most_[r] + std::log(total_[r]);
    }
  }

  const Attention& op_;
  FlashScores<T> scores_;
  Panels values_;  ///< [keys, features]
  Tensor out_;     ///< [the block's queries, features], not yet divided by `total_`
  float* most_;
  float* total_;
};

template <class T>
void flash_attention(const Attention& op, ThreadMemory& memory) {
  const auto parts = partition_attention(op.mask.spans, static_cast<int>(op.heads.size()), op.mask.causal,
                                         thread_count(), tile_queries);
  Arena needed;
  const FlashForward<T> measured(op, needed);
  const Tensor own = memory.rows(needed.peak() / size_of(DType::fp32));
  in_parallel(thread_count(), [&](Range, int thread) HWY_ATTR {
    Arena arena(own.slice_rows({thread, thread + 1}));
    FlashForward<T> worker(op, arena);
    for (const AttentionPart& part : parts[thread])
      for_blocks(part, worker.block_queries, [&](const AttentionPart& block) HWY_ATTR { worker.run(block); });
  });
}

}  // namespace heddle::HWY_NAMESPACE
