/// Loops and reductions over the rows of a matrix. A block's threads along x are a row group, which works on
/// one row with a Vec for each thread, and its row groups lie along y. Every reduction has a fixed order.
#pragma once

#include "model/kernels/cuda/kernel_launcher.hpp"
#include "model/kernels/cuda/vec.cuh"

namespace heddle::gpu {

constexpr int warp_size = 32;
constexpr int block_size = 256;

/// Row groups of whole warps, as wide as a row if a block is, and as many as a block holds.
inline dim3 row_groups_for(int64_t vecs) {
  const auto group = static_cast<unsigned>(std::min(round_up(vecs, warp_size), int64_t{block_size}));
  return {group, block_size / group};
}

inline Grid group_per_row(const Launcher& launcher, int64_t rows, int64_t vecs,
                          int per_multiprocessor = Launcher::unlimited) {
  const dim3 threads = row_groups_for(vecs);
  return {launcher.blocks(divide_up(rows, threads.y), per_multiprocessor), threads};
}

/// Calls `body(row)` for this row group's rows.
template <class Body>
__device__ __forceinline__ void for_own_rows(int64_t rows, Body body) {
  const int64_t groups = int64_t{gridDim.x} * blockDim.y;
  for (int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y; row < rows; row += groups) body(row);
}

/// Calls `body(col)` for this thread's Vecs of a row, but for the first few that are `skipped`.
template <int N, class Body>
__device__ __forceinline__ void for_own_vecs(int64_t cols, Body body, int skipped = 0) {
#pragma unroll 1
  for (int64_t col = (skipped * blockDim.x + threadIdx.x) * N; col < cols; col += blockDim.x * N) body(col);
}

struct Plus {
  template <class V>
  __device__ V operator()(const V& a, const V& b) const {
    return a + b;
  }
};

struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
  __device__ uint64_t operator()(uint64_t a, uint64_t b) const { return a < b ? b : a; }
};

template <class V>
__device__ V shuffle_xor(V value, int distance) {
  return __shfl_xor_sync(0xFFFFFFFFU, value, distance);
}

template <int N>
__device__ Floats<N> shuffle_xor(Floats<N> v, int distance) {
  return generate<N>([&](int i) { return shuffle_xor(v[i], distance); });
}

/// Combines the values of each `lanes` neighbouring lanes, for all of them. The whole warp calls it.
template <int lanes = warp_size, class V, class Combine>
__device__ V warp_reduce(V value, Combine combine) {
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, shuffle_xor(value, distance));
  }
  return value;
}

/// Combines the values of a row group's threads, and gives all of them the result. The whole block calls it.
class GroupReduce {
 public:
  template <class V, class Combine>
  __device__ V operator()(V value, Combine combine) {
    // Calls alternate between two buffers, so that one barrier is enough for each.
    __shared__ V buffers[2][block_size / warp_size];
    value = warp_reduce(value, combine);
    const unsigned warps = blockDim.x / warp_size;
    if (warps == 1) return value;
    buffer_ ^= 1;
    V* const shares = buffers[buffer_] + threadIdx.y * warps;
    if (threadIdx.x % warp_size == 0) shares[threadIdx.x / warp_size] = value;
    __syncthreads();
    value = shares[0];
#pragma unroll 1
    for (unsigned warp = 1; warp < warps; ++warp) value = combine(value, shares[warp]);
    return value;
  }

 private:
  int buffer_ = 0;
};

/// Gives the first row group's threads the sums of their columns over all the row groups. The whole block
/// calls it.
template <int N>
__device__ Floats<N> sum_over_groups(Floats<N> v) {
  __shared__ Floats<N> shares[block_size];
  __syncthreads();
  shares[threadIdx.y * blockDim.x + threadIdx.x] = v;
  __syncthreads();
  if (threadIdx.y != 0) return v;
#pragma unroll 1
  for (unsigned group = 1; group < blockDim.y; ++group) v += shares[group * blockDim.x + threadIdx.x];
  return v;
}

/// For i from `first` to `end` in steps, calls `use(i, fetch(i))`, with `depth` fetches under way at a time.
template <int depth, class Fetch, class Use>
__device__ __forceinline__ void pipelined_loop(int64_t first, int64_t end, int64_t step, Fetch fetch,
                                               Use use) {
#pragma unroll 1
  for (int64_t i = first; i < end; i += depth * step) {
    decltype(fetch(i)) fetched[depth] = {};
#pragma unroll
    for (int k = 0; k < depth; ++k) {
      if (i + k * step < end) fetched[k] = fetch(i + k * step);
    }
#pragma unroll
    for (int k = 0; k < depth; ++k) {
      if (i + k * step < end) use(i + k * step, fetched[k]);
    }
  }
}

/// Calls `body(col, values)` for this thread's part of a long row, which is the full Vecs whose index is the
/// thread's, modulo `block_size`. Where a Vec is cut short or misaligned, it comes an element at a time.
template <class T, class Body>
__device__ __forceinline__ void scan_row(const T* row, int64_t cols, Body body) {
  constexpr int n = full_vec<T>;
  const int64_t vectorized = aligned(row) ? cols - cols % n : 0;
  pipelined_loop<4>(
      threadIdx.x * n, vectorized, block_size * n, [&](int64_t col) { return fetch<n>(row + col); },
      [&](int64_t col, const Vec<T, n>& vec) { body(col, widen(vec)); });
  const int64_t behind = (threadIdx.x - vectorized / n) & (block_size - 1);
  for (int64_t start = vectorized + behind * n; start < cols; start += block_size * n) {
#pragma unroll 1
    for (int64_t col = start; col < start + n && col < cols; ++col) body(col, load<1>(row + col));
  }
}

}  // namespace heddle::gpu
