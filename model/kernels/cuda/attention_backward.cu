/// Flash attention's backward on tensor cores, in one launch, with every gradient summed by one warp.
///
/// For a tile of queries and a tile of keys, the warps recompute the weights, a fragment each, along with the
/// scores' gradients. Then each warp takes 16 features of the three gradients. A span with one tile of keys
/// is one item. A longer one has an item for each tile of keys, which goes through the queries, and an item
/// for each tile of queries, which goes through the keys.

#include "model/kernels/cuda/tiles.cuh"

namespace heddle::gpu {

namespace {

template <int D>
struct Shared {
  static constexpr int warps = D / fragment_size;
  static constexpr int threads = warps * warp_size;

  Tile<D> queries;
  Tile<D> d_out;
  Tile<D> keys;
  Tile<D> values;
  Tile<tile_rows> weights;  ///< [queries, keys]
  Tile<tile_rows> d_scores;
  union {
    QueryStats stats[tile_rows];
    float diagonals[2 * tile_rows];  ///< sums of d_scores, once the weights are known
  };
  StripBuffer strip_buffers[warps];
};

/// The part of a span's queries or keys that is in a tile.
struct Rows {
  int first;
  int count;

  __device__ Rows(int start, int end) : first(start), count(min(end - start, tile_rows)) {}
  __device__ int fragments() const { return fragments_in(count); }
};

/// A warp's 16 features of a tile's gradient.
using Column = Fragments<tile_fragments>;

template <int D>
class Backward {
 public:
  __device__ Backward(const AttentionGradient& op, const Head& head, Shared<D>& shared)
      : op_(op), head_(head), shared_(shared) {}

  /// The gradients of a tile of keys and values, which the first of the heads that share them sums. If they
  /// are the `only` ones, then also those of the queries. `d_table` is the block's sum for the relative bias,
  /// or null.
  __device__ void for_keys(Rows keys, bool only, float* d_table) {
    Column d_keys;
    Column d_values;
    const int start = only ? 0 : head_.first_query_to_see(keys.first);
    const bool summed = head_.for_group([&](const Head& head) {
      Backward one(op_, head, shared_);
      for (int first = start; first < head.span.queries; first += tile_rows) {
        const Rows queries(first, head.span.queries);
        __syncthreads();
        if (first == start && head.index == head_.index) start_keys(keys);
        one.start_queries(queries);
        one.weigh(queries, keys);
        add<wmma::col_major>(d_values, shared_.weights, keys, shared_.d_out, queries);
        add<wmma::col_major>(d_keys, shared_.d_scores, keys, shared_.queries, queries);
        if (d_table != nullptr) one.add_bias_gradients(queries, keys, d_table);
        if (!only) continue;
        Column d_queries;
        add<wmma::row_major>(d_queries, shared_.d_scores, queries, shared_.keys, keys);
        write(d_queries, op_.d_queries, head.span.first_query, queries, head.index);
      }
    });
    if (!summed) return;
    write(d_keys, op_.d_keys, head_.span.first_key, keys, head_.key_index());
    write(d_values, op_.d_values, head_.span.first_key, keys, head_.key_index());
  }

  __device__ void for_queries(Rows queries) {
    Column d_queries;
    const int seen = head_.keys_seen_by(queries.first, queries.count);
    for (int first = 0; first < seen; first += tile_rows) {
      const Rows keys(first, seen);
      __syncthreads();
      start_keys(keys);
      if (first == 0) start_queries(queries);
      weigh(queries, keys);
      add<wmma::row_major>(d_queries, shared_.d_scores, queries, shared_.keys, keys);
    }
    write(d_queries, op_.d_queries, head_.span.first_query, queries, head_.index);
  }

 private:
  __device__ Strip to_strip(const Fragment& fragment) const {
    return shared_.strip_buffers[warp_index()](fragment);
  }

  __device__ void start_keys(Rows keys) {
    shared_.keys.start_keys(op_.forward.keys, head_, keys.first, keys.count);
    shared_.values.start_keys(op_.forward.values, head_, keys.first, keys.count);
  }

  /// While the copies are under way, it computes the queries' statistics: a strip to a thread, a fragment at
  /// a time.
  __device__ void start_queries(Rows queries) {
    shared_.queries.start_queries(op_.forward.queries, head_, queries.first, queries.count);
    shared_.d_out.start_queries(op_.d_out, head_, queries.first, queries.count);

    struct Terms {
      Vec<BFloat16, strip_size> out;
      Vec<BFloat16, strip_size> d_out;
      float log_sum_exp;
    };
    constexpr int strips = D / strip_size;
    const int col = head_.index * D + threadIdx.x % strips * strip_size;
    const auto place = [](int64_t fragment) {
      return static_cast<int>(fragment * fragment_size + threadIdx.x / strips);
    };
    pipelined_loop<tile_fragments>(
        0, queries.fragments(), 1,
        [&](int64_t fragment) {
          const int query = queries.first + min(place(fragment), queries.count - 1);
          return Terms{fetch<strip_size>(at<BFloat16>(op_.forward.out, head_.query_row(query), col)),
                       fetch<strip_size>(at<BFloat16>(op_.d_out, head_.query_row(query), col)),
                       head_.log_sum_exp(query)};
        },
        [&](int64_t fragment, const Terms& terms) {
          const float mean = warp_reduce<strips>(sum_of(widen(terms.out) * widen(terms.d_out)), Plus());
          if (threadIdx.x % strips == 0) {
            shared_.stats[place(fragment)] = {head_.draws_of(queries.first + place(fragment)),
                                              terms.log_sum_exp, mean};
          }
        });
  }

  /// Waits for the copies, and fills the tiles of the weights and of the scores' gradients.
  __device__ void weigh(Rows queries, Rows keys) {
    finish_copies();
    for (int fragment = warp_index(); fragment < queries.fragments() * keys.fragments();
         fragment += shared_.warps) {
      const int i = fragment / keys.fragments();
      const int j = fragment % keys.fragments();
      WeightGradients<strip_size> found{};
      if (keys.first + j * fragment_size <
          head_.keys_seen_by(queries.first + i * fragment_size, fragment_size)) {
        const Fragment scores = dots(shared_.queries, i, shared_.keys, j);
        const Fragment d_weights = dots(shared_.d_out, i, shared_.values, j);
        const Strip own_scores = to_strip(scores);
        found = weight_gradients(head_, queries.first + strip_row(i), shared_.stats[strip_row(i)],
                                 keys.first + strip_col(j), own_scores, to_strip(d_weights));
      }
      shared_.weights.set(i, j, found.weights);
      shared_.d_scores.set(i, j, found.d_scores);
    }
    __syncthreads();
  }

  /// The scores on a diagonal share their relative bias.
  __device__ void add_bias_gradients(Rows queries, Rows keys, float* d_table) const {
    const int count = queries.count + keys.count - 1;
    for (int diagonal = threadIdx.x; diagonal < count; diagonal += blockDim.x) {
      const int shift = diagonal - (queries.count - 1);
      float sum = 0;
#pragma unroll 1
      for (int i = max(-shift, 0); i < min(queries.count, keys.count - shift); ++i) {
        sum += load<1>(&shared_.d_scores.rows[i][i + shift])[0];
      }
      shared_.diagonals[diagonal] = sum;
    }
    __syncthreads();
    head_.add_bias_gradients(shared_.diagonals, head_.distance(queries.first + queries.count - 1, keys.first),
                             count, d_table);
  }

  /// sums[rows] += a[rows, depth] b[depth], where `a` is stored transposed if it is `col_major`.
  template <class Layout>
  __device__ static void add(Column& sums, const Tile<tile_rows>& a, Rows rows, const Tile<D>& b,
                             Rows depth) {
    constexpr bool transposed = std::is_same_v<Layout, wmma::col_major>;
#pragma unroll 1
    for (int k = 0; k < depth.fragments(); ++k) {
      const auto right = b.template operand<wmma::matrix_b, wmma::row_major>(k, warp_index());
#pragma unroll
      for (int i = 0; i < tile_fragments; ++i) {
        if (i >= rows.fragments()) break;
        const auto left = a.operand<wmma::matrix_a, Layout>(transposed ? k : i, transposed ? i : k);
        wmma::mma_sync(sums.at[i], left, right, sums.at[i]);
      }
    }
  }

  __device__ void write(const Column& sums, const Tensor& matrix, int64_t span_start, Rows rows,
                        int head) const {
    const int col = head * D + strip_col(warp_index());
#pragma unroll
    for (int i = 0; i < tile_fragments; ++i) {
      if (i >= rows.fragments()) break;
      const Strip strip = to_strip(sums.at[i]);
      if (strip_row(i) < rows.count) {
        store(strip, at<BFloat16>(matrix, span_start + rows.first + strip_row(i), col));
      }
    }
  }

  const AttentionGradient& op_;
  const Head& head_;
  Shared<D>& shared_;
};

template <int D>
__global__ void __launch_bounds__(Shared<D>::threads, D <= 64 ? 3 : 1)
    attention_gradient(const __grid_constant__ AttentionGradient op, const __grid_constant__ Tasks tasks,
                       const __grid_constant__ Tensor d_tables) {
  static_assert(sizeof(Shared<D>) <= most_shared_bytes);
  for_own_items(op.forward, tasks, [&](const Head& head, int item) {
    Backward<D> backward(op, head, *reinterpret_cast<Shared<D>*>(dynamic_shared));
    const bool one_item = head.span.keys <= tile_rows;
    const int first = item / 2 * tile_rows;
    if (item % 2 == 0) {
      if (item > 0 && first >= head.span.keys) return;
      backward.for_keys({first, head.span.keys}, one_item, at<float>(d_tables, blockIdx.x));
    } else if (!one_item && first < head.span.queries) {
      backward.for_queries({first, head.span.queries});
    }
  });
}

}  // namespace

bool try_on_tensor_cores(const AttentionGradient& op, const Launcher& launcher) {
  const AttentionMask& mask = op.forward.mask;
  const int64_t items =
      mask.most_keys <= tile_rows ? 1 : 2 * tiles_in(std::max(mask.most_keys, mask.most_queries));
  return with_head_size(
      op.forward, {op.d_out, op.d_queries, op.d_keys, op.d_values}, [&]<int D>(HeadSize<D>) {
        const Tasks tasks(op.forward, items);
        launch_with_bias_sums(attention_gradient<D>,
                              {launcher.blocks(tasks.count), Shared<D>::threads, sizeof(Shared<D>)}, op,
                              tasks, launcher);
      });
}

}  // namespace heddle::gpu
