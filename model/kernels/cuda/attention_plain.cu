/// Attention for any type, head size and alignment, without tensor cores.
///
/// A warp takes one query, and its keys 32 at a time: first a key to a lane for the weights, and then a
/// feature to a lane for the weighted sum. For the keys' gradients, queries and keys swap roles.

#include "model/kernels/cuda/attention.cuh"

namespace heddle::gpu {

namespace {

template <class T>
__device__ float dot(const T* a, const T* b, int size) {
  constexpr int n = full_vec<T>;
  const int vectorized = aligned(a) && aligned(b) ? size - size % n : 0;
  float sum = 0;
#pragma unroll 4
  for (int i = 0; i < vectorized; i += n) sum += sum_of(load<n>(a + i) * load<n>(b + i));
#pragma unroll 1
  for (int i = vectorized; i < size; ++i) sum += sum_of(load<1>(a + i) * load<1>(b + i));
  return sum;
}

/// A warp's sum of rows, in shared memory.
template <class T>
class WeightedSum {
 public:
  /// This warp's sum number `index` of `count`, set to zero.
  __device__ static WeightedSum& begin(int size, int index = 0, int count = 1) {
    WeightedSum& sum = reinterpret_cast<WeightedSum*>(dynamic_shared)[threadIdx.y * count + index];
    for_own_vecs<1>(size, [&](int64_t i) { sum.sums_[i] = 0; });
    return sum;
  }

  /// sum = factor · sum + Σ weight · row, over the first `lanes` lanes.
  __device__ void add(int size, float weight, const T* row, int lanes, float factor = 1) {
    __syncwarp();
    weights_[threadIdx.x] = weight;
    rows_[threadIdx.x] = row;
    __syncwarp();
    for_own_vecs<1>(size, [&](int64_t i) {
      float sum = sums_[i] * factor;
#pragma unroll 4
      for (int lane = 0; lane < min(lanes, warp_size); ++lane) {
        sum += weights_[lane] * load<1>(rows_[lane] + i)[0];
      }
      sums_[i] = sum;
    });
  }

  /// Those of the last `add`.
  __device__ const float* weights() const { return weights_; }

  __device__ void write(int size, T* to, float factor = 1) const {
    for_own_vecs<1>(size, [&](int64_t i) { store(Floats<1>{sums_[i] * factor}, to + i); });
  }

 private:
  float sums_[largest_head];
  float weights_[warp_size];
  const T* rows_[warp_size];
};

/// A head's features of each query and key.
template <class T>
struct Features {
  const Head& head;

  __device__ T* like_query(const Tensor& matrix, int query) const {
    return at<T>(matrix, head.query_row(query), head.index * d_k());
  }
  __device__ T* like_out(const Tensor& matrix, int query) const {
    return at<T>(matrix, head.query_row(query), head.index * d_v());
  }
  __device__ T* like_key(const Tensor& matrix, int key) const {
    return at<T>(matrix, head.key_row(key), head.key_index() * d_k());
  }
  __device__ T* like_value(const Tensor& matrix, int key) const {
    return at<T>(matrix, head.key_row(key), head.key_index() * d_v());
  }
  __device__ int d_k() const { return head.tasks.d_k; }
  __device__ int d_v() const { return head.tasks.d_v; }

  __device__ float score(int query, int key) const {
    return dot(like_query(head.op.queries, query), like_key(head.op.keys, key), d_k());
  }

  __device__ WeightGradients<1> gradients(const Tensor& d_out, int query, const QueryStats& stats,
                                          int key) const {
    const float d_weight = dot(like_out(d_out, query), like_value(head.op.values, key), d_v());
    return weight_gradients<1>(head, query, stats, key, {score(query, key)}, {d_weight});
  }
};

/// Calls `body(features, i)` for this warp's queries or keys, whichever `side` counts.
template <class T, class Body>
__device__ __forceinline__ void for_own(int32_t Span::*side, const Attention& op, const Tasks& tasks,
                                        Body body) {
  for_own_items(op, tasks, [&](const Head& head, int item) {
    const int end = min(head.span.*side, (item + 1) * tile_rows);
    for (int i = item * tile_rows + threadIdx.y; i < end; i += blockDim.y) body(Features<T>{head}, i);
  });
}

/// Calls `body(i, left)` for each batch of [first, end), where `left` counts from the batch's start to the
/// end. The lanes that are `left` or more repeat the last one, and their results are not used.
template <class Body>
__device__ __forceinline__ void for_batches(int first, int end, Body body) {
  for (; first < end; first += warp_size) {
    body(min(first + static_cast<int>(threadIdx.x), end - 1), end - first);
  }
}

template <class T>
__global__ void __launch_bounds__(block_size, 2)
    plain_attention(const __grid_constant__ Attention op, const __grid_constant__ Tasks tasks) {
  for_own<T>(&Span::queries, op, tasks, [&](Features<T> features, int query) {
    const Head& head = features.head;
    const Random draws = head.draws_of(query);
    OnlineSoftmax<warp_size> softmax;
    auto& out = WeightedSum<T>::begin(tasks.d_v);
    for_batches(0, head.keys_seen_by(query), [&](int key, int left) {
      const float score = static_cast<int>(threadIdx.x) < left
                              ? head.scores<1>(query, key, {features.score(query, key)})[0]
                              : -INFINITY;
      const float factor = softmax.update_max(score);
      const Floats<1> weight = softmax.weigh<1>({score}) * head.kept<1>(draws, key);
      out.add(tasks.d_v, weight[0], features.like_value(op.values, key), left, factor);
    });
    out.write(tasks.d_v, features.like_out(op.out, query), softmax.finish(head, query));
  });
}

/// Also saves `mean_gradient`, for the keys' kernel.
template <class T>
__global__ void __launch_bounds__(block_size, 2)
    plain_query_gradients(const __grid_constant__ AttentionGradient op, const __grid_constant__ Tasks tasks,
                          const Tensor d_tables) {
  for_own<T>(&Span::queries, op.forward, tasks, [&](Features<T> features, int query) {
    const Head& head = features.head;
    const QueryStats stats{
        head.draws_of(query), head.log_sum_exp(query),
        dot(features.like_out(op.d_out, query), features.like_out(op.forward.out, query), tasks.d_v)};
    if (threadIdx.x == 0) head.mean_gradient(query) = stats.mean_gradient;
    auto& d_query = WeightedSum<T>::begin(tasks.d_k);
    for_batches(0, head.keys_seen_by(query), [&](int key, int left) {
      const WeightGradients<1> found = features.gradients(op.d_out, query, stats, key);
      d_query.add(tasks.d_k, found.d_scores[0], features.like_key(op.forward.keys, key), left);
      if (!given(d_tables)) return;
      head.add_bias_gradients(d_query.weights(), head.distance(query, head.keys_seen_by(query) - left),
                              min(left, warp_size), at<float>(d_tables, blockIdx.x));
    });
    d_query.write(tasks.d_k, features.like_query(op.d_queries, query));
  });
}

template <class T>
__global__ void __launch_bounds__(block_size, 2)
    plain_key_gradients(const __grid_constant__ AttentionGradient op, const __grid_constant__ Tasks tasks) {
  for_own<T>(&Span::keys, op.forward, tasks, [&](Features<T> first, int key) {
    auto& d_key = WeightedSum<T>::begin(tasks.d_k, 0, 2);
    auto& d_value = WeightedSum<T>::begin(tasks.d_v, 1, 2);
    const bool summed = first.head.for_group([&](const Head& head) {
      const Features<T> features{head};
      for_batches(head.first_query_to_see(key), head.span.queries, [&](int query, int left) {
        const QueryStats stats{head.draws_of(query), head.log_sum_exp(query), head.mean_gradient(query)};
        const WeightGradients<1> found = features.gradients(op.d_out, query, stats, key);
        d_key.add(tasks.d_k, found.d_scores[0], features.like_query(op.forward.queries, query), left);
        d_value.add(tasks.d_v, found.weights[0], features.like_out(op.d_out, query), left);
      });
    });
    if (!summed) return;
    d_key.write(tasks.d_k, first.like_key(op.d_keys, key));
    d_value.write(tasks.d_v, first.like_value(op.d_values, key));
  });
}

/// A block has no more warps than a typical span has `rows`: in decoding, that is one.
template <class T>
Grid grid_for(const Attention& op, const Tasks& tasks, int64_t rows, int sums_per_warp,
              const Launcher& launcher) {
  const auto warps =
      static_cast<unsigned>(std::clamp<int64_t>(rows / std::ssize(op.mask.spans), 1, block_size / warp_size));
  return {launcher.blocks(tasks.count), dim3(warp_size, warps),
          sizeof(WeightedSum<T>) * warps * sums_per_warp};
}

}  // namespace

void run_plain(const Attention& op, const Launcher& launcher) {
  const Tasks tasks(op, tiles_in(op.mask.most_queries));
  with_element(op.queries.type, [&]<class T>(T) {
    launcher.launch(plain_attention<T>, grid_for<T>(op, tasks, op.queries.rows, 1, launcher), op, tasks);
  });
}

void run_plain(const AttentionGradient& op, const Launcher& launcher) {
  const Attention& forward = op.forward;
  const Tasks queries(forward, tiles_in(forward.mask.most_queries));
  const Tasks keys(forward, tiles_in(forward.mask.most_keys));
  with_element(forward.queries.type, [&]<class T>(T) {
    launch_with_bias_sums(plain_query_gradients<T>,
                          grid_for<T>(forward, queries, forward.queries.rows, 1, launcher), op, queries,
                          launcher);
    launcher.launch(plain_key_gradients<T>, grid_for<T>(forward, keys, forward.keys.rows, 2, launcher), op,
                    keys);
  });
}

}  // namespace heddle::gpu
