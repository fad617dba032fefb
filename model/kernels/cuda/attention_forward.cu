/// Flash attention on tensor cores. A work item is a tile of queries, of which each warp takes a fragment.
///
/// Only the fragments that a sentence fills are copied and multiplied, so a short one costs little. A long
/// one's keys come a tile at a time, under an online softmax.

#include "model/kernels/cuda/tiles.cuh"

namespace heddle::gpu {

namespace {

constexpr int threads = tile_fragments * warp_size;

template <int D>
struct Shared {
  Tile<D> queries;
  Tile<D> keys;
  Tile<D> values;
  Tile<tile_rows> weights;
  StripBuffer strip_buffers[tile_fragments];
};

/// One lane's share of one query: a strip of every fragment of its scores and of its result.
template <int D>
class Query {
 public:
  __device__ Query(const Head& head, int first, Shared<D>& shared)
      : head_(head), shared_(shared), query_(first + strip_row(warp_index())) {}

  /// Takes in the first `fragments` of the tile of keys that starts at `first_key`.
  __device__ void attend(int first_key, int fragments) {
    const float factor = weigh(first_key, fragments);
    __syncwarp();
    Fragments<features> sums;
    for (int j = 0; j < fragments; ++j) {
      const auto weights = shared_.weights.template operand<wmma::matrix_a, wmma::row_major>(warp_index(), j);
#pragma unroll
      for (int f = 0; f < features; ++f) {
        wmma::mma_sync(sums.at[f], weights,
                       shared_.values.template operand<wmma::matrix_b, wmma::row_major>(j, f), sums.at[f]);
      }
    }
#pragma unroll
    for (int f = 0; f < features; ++f) out_[f] = out_[f] * factor + to_strip(sums.at[f]);
  }

  __device__ void finish() const {
    const float factor = softmax_.finish(head_, query_);
    if (query_ >= head_.span.queries) return;
    BFloat16* const out = at<BFloat16>(head_.op.out, head_.query_row(query_), head_.index * D);
#pragma unroll
    for (int f = 0; f < features; ++f) store(out_[f] * factor, out + strip_col(f));
  }

 private:
  static constexpr int features = D / fragment_size;

  __device__ Strip to_strip(const Fragment& fragment) const {
    return shared_.strip_buffers[warp_index()](fragment);
  }

  /// Writes the weights to their tile, and returns the factor for the result so far.
  __device__ float weigh(int first_key, int fragments) {
    const int seen = head_.keys_seen_by(query_) - first_key;
    Strip scores[tile_fragments] = {};
    float best = lowest;
#pragma unroll
    for (int j = 0; j < tile_fragments; ++j) {
      if (j >= fragments) break;
      const Strip raw = head_.scores(query_, first_key + strip_col(j),
                                     to_strip(dots(shared_.queries, warp_index(), shared_.keys, j)));
      scores[j] = generate<strip_size>([&](int i) { return strip_col(j) + i < seen ? raw[i] : -INFINITY; });
      best = fmaxf(best, max_of(scores[j]));
    }
    const float factor = softmax_.update_max(best);
    const Random draws = head_.draws_of(query_);
#pragma unroll
    for (int j = 0; j < tile_fragments; ++j) {
      if (j >= fragments) break;
      const Strip kept = head_.kept<strip_size>(draws, first_key + strip_col(j));
      shared_.weights.set(warp_index(), j, softmax_.weigh(scores[j]) * kept);
    }
    return factor;
  }

  const Head& head_;
  Shared<D>& shared_;
  int query_;
  OnlineSoftmax<fragment_size / strip_size> softmax_;
  Strip out_[features] = {};
};

template <int D>
__global__ void __launch_bounds__(threads, D == 64 ? 4 : 2)
    attention(const __grid_constant__ Attention op, const __grid_constant__ Tasks tasks) {
  static_assert(sizeof(Shared<D>) <= most_shared_bytes);
  auto& shared = *reinterpret_cast<Shared<D>*>(dynamic_shared);
  for_own_items(op, tasks, [&](const Head& head, int item) {
    const int first = item * tile_rows;
    if (first >= head.span.queries) return;
    const int keys = head.keys_seen_by(first, tile_rows);
    const int warp_keys = head.keys_seen_by(first + warp_index() * fragment_size, fragment_size);
    Query<D> query(head, first, shared);
    for (int first_key = 0; first_key < keys; first_key += tile_rows) {
      __syncthreads();
      if (first_key == 0) {
        shared.queries.start_queries(op.queries, head, first, min(head.span.queries - first, tile_rows));
      }
      shared.keys.start_keys(op.keys, head, first_key, min(keys - first_key, tile_rows));
      shared.values.start_keys(op.values, head, first_key, min(keys - first_key, tile_rows));
      finish_copies();
      if (first_key < warp_keys) query.attend(first_key, fragments_in(min(warp_keys - first_key, tile_rows)));
    }
    query.finish();
  });
}

}  // namespace

bool try_on_tensor_cores(const Attention& op, const Launcher& launcher) {
  return with_head_size(op, {}, [&]<int D>(HeadSize<D>) {
    const Tasks tasks(op, tiles_in(op.mask.most_queries));
    launcher.launch(attention<D>, {launcher.blocks(tasks.count), threads, sizeof(Shared<D>)}, op, tasks);
  });
}

}  // namespace heddle::gpu
