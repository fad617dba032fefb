/// What all the attention kernels share: how spans and heads are assigned to blocks, the mask, and the online
/// softmax.
#pragma once

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/dropout.cuh"
#include "model/kernels/cuda/row_groups.cuh"
#include "model/kernels/cuda/shared_memory.cuh"

namespace heddle::gpu {

/// The queries, or the keys, that a block takes at a time. Nearly every sentence is one tile.
constexpr int tile_rows = 64;

inline int64_t tiles_in(int64_t rows) { return divide_up(rows, tile_rows); }

/// The work on one head of a span is divided into items, and most spans need only the first. A block's task
/// is either one first item, or one later item of a group of spans. The latter start first.
struct Tasks {
  int d_k;
  int d_v;
  float scale;
  int64_t group_size;  ///< 1 if the average span is so long that many will have later items
  int64_t groups;
  int64_t later;  ///< tasks of later items, for each head
  int64_t count;

  Tasks(const Attention& op, int64_t most_items)
      : d_k(static_cast<int>(op.d_k())),
        d_v(static_cast<int>(op.d_v())),
        scale(op.scale()),
        group_size(op.queries.rows > std::ssize(op.mask.spans) * tile_rows * 5 / 8 ? 1 : 16),
        groups(divide_up(std::ssize(op.mask.spans), group_size)),
        later(std::max<int64_t>(most_items - 1, 0) * groups),
        count((later + std::ssize(op.mask.spans)) * op.heads.size()) {}
};

/// One head of one span. Queries and keys are counted from the span's first.
struct Head {
  const Attention& op;
  const Tasks& tasks;
  Span span;
  int index;  ///< among this rank's

  __device__ int key_index() const { return op.key_head_of(index); }

  /// Calls `body` with each head that shares this one's keys, if this is the first of them.
  template <class Body>
  __device__ __forceinline__ bool for_group(Body body) const {
    const Range group = op.heads_sharing(key_index());
    if (group.begin != index) return false;
    for (int i = index, end = static_cast<int>(group.end); i < end; ++i) body(Head{op, tasks, span, i});
    return true;
  }

  __device__ int64_t query_row(int query) const { return span.first_query + query; }

  __device__ int64_t key_row(int key) const {
    return op.mask.key_rows.empty() ? span.first_key + key : op.mask.key_rows[span.first_key + key];
  }

  /// A query past the last sees none.
  __device__ int keys_seen_by(int query) const {
    if (query >= span.queries) return 0;
    return op.mask.causal ? max(query + 1 + span.keys - span.queries, 0) : span.keys;
  }

  /// By any of `count` queries.
  __device__ int keys_seen_by(int first, int count) const {
    return first < span.queries ? keys_seen_by(min(first + count, span.queries) - 1) : 0;
  }

  __device__ int first_query_to_see(int key) const {
    return op.mask.causal ? max(key + span.queries - span.keys, 0) : 0;
  }

  __device__ int distance(int query, int key) const { return key - query - (span.keys - span.queries); }

  /// From q · k, for N keys from `key` on. Scores are in units of ln 2, as the hardware's exponential has
  /// base 2.
  template <int N>
  __device__ Floats<N> scores(int query, int key, const Floats<N>& dots) const {
    constexpr float log2_e = 1.4426950409F;
    if (!given(op.bias.table)) return dots * (tasks.scale * log2_e);
    return generate<N>([&](int i) {
      const float bias =
          *at<float>(op.bias.table, op.bias.bucket_of(distance(query, key + i)), op.heads.begin + index);
      return (dots[i] * tasks.scale + bias) * log2_e;
    });
  }

  /// Adds the gradients of q · k at `count` distances from `first` on to `d_table`, which no other block
  /// writes. All the threads along x call it, and each has buckets of its own.
  __device__ void add_bias_gradients(const float* d_dots, int first, int count, float* d_table) const {
    for (int bucket = threadIdx.x; bucket < op.bias.table.rows; bucket += blockDim.x) {
      float sum = 0;
#pragma unroll 1
      for (int i = 0; i < count; ++i) sum += op.bias.bucket_of(first + i) == bucket ? d_dots[i] : 0;
      d_table[bucket * op.all_heads + op.heads.begin + index] += sum / tasks.scale;
    }
  }

  /// From the forward: log₂ Σ 2^score over a query's keys.
  __device__ float& log_sum_exp(int query) const {
    return *at<float>(op.softmax_stats, query_row(query), 2 * index);
  }

  /// From the backward: Σ weight · d_weight over a query's keys, which equals out · d_out.
  __device__ float& mean_gradient(int query) const { return (&log_sum_exp(query))[1]; }

  __device__ Random draws_of(int query) const {
    return op.dropout.threshold != 0 && query < span.queries ? op.dropout.of(op.tokens[query_row(query)])
                                                             : Random();
  }

  /// 1 for the weights that dropout keeps, of a query's N keys from `key` on, and 0 for the others.
  template <int N>
  __device__ Floats<N> kept(Random draws, int key) const {
    return drop(all<N>(1), {.threshold = op.dropout.threshold}, draws,
                key * op.all_heads + op.heads.begin + index, op.all_heads);
  }
};

/// Calls `body(head, item)` for this block's items, and for some that their spans are too short to have.
template <class Body>
__device__ __forceinline__ void for_own_items(const Attention& op, const Tasks& tasks, Body body) {
  for (int64_t task = blockIdx.x; task < tasks.count; task += gridDim.x) {
    const int64_t place = task / op.heads.size();
    const auto head = static_cast<int>(task - place * op.heads.size());
    int item = 0;
    Range spans{place - tasks.later, place - tasks.later + 1};
    if (place < tasks.later) {
      item = static_cast<int>(1 + place / tasks.groups);
      spans = intersect(Range{0, 1}.shifted(place % tasks.groups).scaled(tasks.group_size),
                        {0, std::ssize(op.mask.spans)});
    }
    for (auto span = static_cast<int>(spans.begin), end = static_cast<int>(spans.end); span < end; ++span) {
      body(Head{op, tasks, op.mask.spans[span], head}, item);
    }
  }
}

/// The online softmax of flash attention, for one query whose keys come in batches, and whose scores are
/// spread over `lanes` lanes.
template <int lanes>
class OnlineSoftmax {
 public:
  /// Begins a batch, given this lane's best score in it. Returns the factor for all that was summed before.
  __device__ float update_max(float best) {
    const float before = most_;
    most_ = fmaxf(most_, warp_reduce<lanes>(best, Max()));
    const float factor = exp2f(before - most_);
    total_ *= factor;
    return factor;
  }

  /// The weights, yet to be divided by the total. A key that is not seen has a score of -∞.
  template <int N>
  __device__ Floats<N> weigh(const Floats<N>& scores) {
    const Floats<N> weights = generate<N>([&](int i) { return exp2f(scores[i] - most_); });
    total_ += sum_of(weights);
    return weights;
  }

  /// Returns the factor for the weighted sum, dropout's scale included, and saves the log-sum-exp for the
  /// backward.
  __device__ float finish(const Head& head, int query) const {
    const float total = warp_reduce<lanes>(total_, Plus());
    if (query < head.span.queries && threadIdx.x % lanes == 0) {
      head.log_sum_exp(query) = total == 0 ? 0 : most_ + log2f(total);
    }
    return total == 0 ? 0 : head.op.dropout.scale / total;
  }

 private:
  float most_ = lowest;
  float total_ = 0;
};

/// What the backward needs to know of a query.
struct QueryStats {
  Random draws;
  float log_sum_exp;
  float mean_gradient;
};

template <int N>
struct WeightGradients {
  Floats<N> weights;   ///< after dropout
  Floats<N> d_scores;  ///< of q · k
};

/// For a query and N keys from `key` on, given q · k and d_out · v. Both are 0 for an unseen key.
template <int N>
__device__ WeightGradients<N> weight_gradients(const Head& head, int query, const QueryStats& stats, int key,
                                               const Floats<N>& dots, const Floats<N>& d_weights) {
  const int seen = head.keys_seen_by(query) - key;
  const Floats<N> scores = head.scores(query, key, dots);
  const Floats<N> weights =
      generate<N>([&](int i) { return exp2f(i < seen ? scores[i] - stats.log_sum_exp : -INFINITY); });
  const Floats<N> mask = head.kept<N>(stats.draws, key) * head.op.dropout.scale;
  return {weights * mask, weights * (d_weights * mask - stats.mean_gradient) * head.tasks.scale};
}

/// Launches a backward kernel that also takes `d_tables`. If the relative bias has a gradient, each block
/// sums its part in a row of those, and fewer blocks are launched.
inline void launch_with_bias_sums(void (*kernel)(AttentionGradient, Tasks, Tensor), Grid grid,
                                  const AttentionGradient& op, const Tasks& tasks, const Launcher& launcher) {
  if (!op.d_bias) return launcher.launch(kernel, grid, op, tasks, Tensor());
  constexpr int warps_per_multiprocessor = 32;
  const int blocks = std::max<int>(1, warps_per_multiprocessor * warp_size / grid.threads.x);
  const Tensor d_tables = launcher.zeroed_workspace(launcher.blocks(tasks.count, blocks), op.d_bias.size());
  grid.blocks.x = static_cast<unsigned>(d_tables.rows);
  grid.threads.y = 1;
  launcher.launch(kernel, grid, op, tasks, d_tables);
  add_partial_sums(d_tables, {op.d_bias}, launcher);
}

}  // namespace heddle::gpu
