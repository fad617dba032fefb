/// What flash attention's forward and backward share: a tile of scores, on the GEMM's innermost loops.
///
/// The scores are kept transposed, a row of queries for each key, so that the softmax needs no sums across
/// lanes. A block of queries is packed once, and meets the keys block by block, a tile at a time.

namespace heddle::HWY_NAMESPACE {

/// A tile of scores stays in the first-level cache. Both sizes are whole strips.
constexpr int64_t tile_queries = 3 * tile_width;
constexpr int64_t tile_keys = 96;

/// Shorter spans fill too little of their tiles.
inline bool suits_flash_attention(const Attention& op, const Span& span) {
  constexpr int64_t shortest = 64;
  return std::min(span.queries, span.keys) >= shortest && op.mask.key_rows.empty() &&
         std::max(op.d_k(), op.d_v()) <= block_depth;
}

inline float* take_floats(Arena& memory, int64_t count) { return memory.array<float>(count).data(); }

/// For a packed operand with so many columns.
inline Panels take_panels(Arena& memory, int64_t words_deep, int64_t cols) {
  const int64_t count = divide_up(cols, tile_width) * Panels::pitch_of(words_deep, tile_width);
  return {take_floats(memory, count), words_deep, tile_width};
}

inline void zero(const Tensor& dense) { std::fill_n(dense.row<float>(0), dense.size(), 0.0F); }

/// Words `along` of the depth.
inline Panels slice_depth(Panels panels, Range along) {
  panels.data += along.begin * tile_width;
  panels.depth = along.size();
  return panels;
}

/// The first `rows` of out = a b, or += with `accumulate`. `out` has room for whole strips and panels, and
/// `a` lies as Tile::multiply takes it.
template <class T, int64_t row_step, int64_t word_step>
HWY_INLINE void multiply_packed(const float* a, const Panels& b, const Tensor& out, int64_t rows,
                                bool accumulate) {
  const Epilogue to{out, accumulate ? out : Tensor()};
  for (int64_t top = 0; top < rows; top += tile_height)
    strip_multiplier<T, row_step, word_step>(rows - top)(a + top * row_step, b, to, top, Prefetcher({}));
}

/// Stores `value(key)` for a tile's keys in turn, as a column of words whose depth runs along the keys.
template <class T, class Value>
HWY_INLINE void store_along_keys(float* column, int64_t keys, Value value) {
  for (int64_t key = 0; key < keys; key += numbers_in_a_word<T>, column += tile_queries) {
    Floats v = value(key);
    if constexpr (numbers_in_a_word<T> == 2) v = rounded_pair(v, key + 1 < keys ? value(key + 1) : all(0));
    store(v, column);
  }
}

/// One thread's scores.
template <class T>
class FlashScores {
 public:
  /// Some queries of the block, and those keys of the key block that any of them sees.
  struct Tile {
    Range queries;  ///< from the block's first
    Range keys;     ///< from the span's first

    int64_t padded_queries() const { return round_up(queries.size(), tile_width); }
  };

  FlashScores(const Attention& op, int64_t most_queries, Arena& memory)
      : op_(op),
        queries_(take_panels(memory, words_for<T>(op.d_k()), most_queries)),
        keys_(take_floats(memory, tile_keys * strip_pitch)),
        scores_(memory.tensor(tile_keys, tile_queries, DType::fp32)),
        biases_(take_floats(memory, op.bias.table ? diagonal_room() : 0)) {
    masks_.reserve(most_queries / lanes);
  }

  /// This head's columns, in the block's rows of a tensor like the queries or the result.
  Tensor of_block(const Tensor& all_heads) const {
    const int64_t width = all_heads.cols / op_.heads.size();
    return all_heads.slice_rows(block_.queries.shifted(block_.span.first_query))
        .slice_cols(Range{0, width}.shifted(block_.head * width));
  }

  /// Its key head's columns, in these rows of the span's keys or values.
  Tensor of_keys(const Tensor& all_heads, Range keys, int64_t width) const {
    return all_heads.slice_rows(keys.shifted(block_.span.first_key))
        .slice_cols(Range{0, width}.shifted(op_.key_head_of(block_.head) * width));
  }

  void begin_block(const AttentionPart& block) {
    block_ = block;
    pack_rows<T, tile_width>(of_block(op_.queries), queries_);
    masks_.clear();
    const Range rows = block.queries.shifted(block.span.first_query);
    for (int64_t first = 0; first < round_up(rows.size(), tile_width); first += lanes) {
      const Range some = intersect(Range{0, lanes}.shifted(std::min(rows.begin + first, rows.end)), rows);
      masks_.push_back(Mask::along_tokens(op_.dropout, op_.dropout.threshold != 0
                                                           ? op_.tokens.subspan(some.begin, some.size())
                                                           : op_.tokens));
    }
    for_biases(op_, block_, [&, scale = op_.scale()](int64_t diagonal, int64_t cell) {
      biases_[diagonal] = op_.bias.table.row<float>(0)[cell] / scale;
    });
  }

  /// For each block of keys that the block of queries sees, calls `take_keys(keys)` and then, for each tile
  /// that is not all masked, `use(tile)`. That finds k qᵀ + bias / scale in `column`, and `lowest` where
  /// masked.
  template <class TakeKeys, class Use>
  HWY_INLINE void for_tiles(TakeKeys take_keys, Use use) {
    const int64_t queries = block_.queries.size();
    for (int64_t first_key = 0; first_key < keys_for(queries); first_key += tile_keys) {
      const Range keys = intersect({first_key, first_key + tile_keys}, {0, keys_for(queries)});
      copy_rows<T, strip_pitch>(of_keys(op_.keys, keys, op_.d_k()), keys_);
      take_keys(keys);
      for (int64_t first = 0; first < queries; first += tile_queries) {
        const Range some = intersect({first, first + tile_queries}, {0, queries});
        const Tile tile{some, intersect(keys, {0, keys_for(some.end)})};
        if (tile.keys.empty()) continue;
        multiply(keys_, queries_, scores_, tile);
        add_bias_and_mask(tile);
        use(tile);
      }
    }
  }

  /// out = the tile's rows of keys or values, times its columns of a packed block.
  static void multiply(const float* key_rows, Panels block, const Tensor& out, const Tile& tile) {
    block.data = block[tile.queries.begin / tile_width];
    multiply_packed<T, strip_pitch, 1>(key_rows, block, out.slice_cols({0, tile.padded_queries()}),
                                       tile.keys.size(), false);
  }

  /// A vector of queries, whose keys lie `tile_queries` floats apart.
  HWY_INLINE float* column(int64_t query) const { return scores_.row<float>(0) + query; }

  /// From a key of the tile to what dropout multiplies those queries' weights by.
  HWY_INLINE auto dropout(const Tile& tile, int64_t query) const {
    return [mask = masks_[(tile.queries.begin + query) / lanes], step = op_.all_heads,
            first = tile.keys.begin * op_.all_heads + op_.heads.begin + block_.head](int64_t key, Floats v)
               HWY_ATTR { return mask(first + key * step, v); };
  }

  const AttentionPart& block() const { return block_; }
  int64_t diagonal_room() const { return op_.mask.most_keys + op_.mask.most_queries + tile_width; }
  HWY_INLINE int64_t first_diagonal(const Tile& tile, int64_t key) const {
    return diagonal_of(block_.span, tile.queries.begin, tile.keys.begin + key);
  }

 private:
  /// For the block's queries before `end`. They are all the span's or whole strips, since sums over a strip's
  /// spare rows must not reach a real key.
  int64_t keys_for(int64_t end) const {
    const int64_t seen = keys_seen(block_.span, block_.queries.begin + end, op_.mask.causal);
    return std::min<int64_t>(round_up(seen, tile_height), block_.span.keys);
  }

  void add_bias_and_mask(const Tile& tile) const {
    for (int64_t query = 0; query < tile.padded_queries(); query += lanes) {
      float* const scores = column(query);
      for (int64_t key = 0; op_.bias.table && key < tile.keys.size(); ++key) {
        float* const score = scores + key * tile_queries;
        store(hn::Add(load(score), load(biases_ + first_diagonal(tile, key) + query)), score);
      }
      const int64_t first = block_.queries.begin + tile.queries.begin + query;
      const int64_t seen_by_all = keys_seen(block_.span, first + 1, op_.mask.causal) - tile.keys.begin;
      for (int64_t key = std::max<int64_t>(0, seen_by_all); key < tile.keys.size(); ++key) {
        float* const score = scores + key * tile_queries;
        const auto hidden = hn::FirstN(floats, std::min(lanes, key - seen_by_all + 1));
        store(hn::IfThenElse(hidden, all(lowest), load(score)), score);
      }
    }
  }

  const Attention& op_;
  AttentionPart block_{};
  Panels queries_;  ///< [features, the block's queries]
  float* keys_;     ///< [keys, features]
  Tensor scores_;   ///< [keys, queries]
  float* biases_;   ///< [diagonals]
  std::vector<Mask> masks_;
};

/// Calls `body` with the part's blocks, of at most so many queries and about equal.
template <class Body>
HWY_INLINE void for_blocks(const AttentionPart& part, int64_t most_queries, Body body) {
  const int64_t tiles = divide_up(part.queries.size(), tile_queries);
  const int64_t blocks = divide_up(part.queries.size(), most_queries);
  for (int64_t i = 0; i < blocks; ++i) {
    const Range queries = split(tiles, blocks, i).scaled(tile_queries).shifted(part.queries.begin);
    body(AttentionPart{part.span, part.head, intersect(queries, part.queries)});
  }
}

}  // namespace heddle::HWY_NAMESPACE
