/// How a block shares out a matrix. Its threads along x are a team that works on one row, a pack each at a
/// time, and its teams lie along y. Whatever they combine, they combine in a fixed order.
#pragma once

#include "model/kernels/cuda/launcher.hpp"
#include "model/kernels/cuda/packs.cuh"

namespace heddle::gpu {

constexpr int warp_size = 32;
constexpr int block_size = 256;

/// Teams of whole warps, as wide as a row if a block is, and as many as a block holds.
inline dim3 teams_for(int64_t packs) {
  const auto team = static_cast<unsigned>(std::min(round_up(packs, warp_size), int64_t{block_size}));
  return {team, block_size / team};
}

inline Grid team_per_row(const Launcher& launcher, int64_t rows, int64_t packs,
                         int per_multiprocessor = Launcher::plenty) {
  const dim3 threads = teams_for(packs);
  return {launcher.blocks(divide_up(rows, threads.y), per_multiprocessor), threads};
}

/// Calls `body(row)` for this team's rows.
template <class Body>
__device__ __forceinline__ void for_own_rows(int64_t rows, Body body) {
  const int64_t teams = int64_t{gridDim.x} * blockDim.y;
  for (int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y; row < rows; row += teams) body(row);
}

/// Calls `body(col)` for this thread's packs of a row, but for the first few that are `skipped`.
template <int N, class Body>
__device__ __forceinline__ void for_own_packs(int64_t cols, Body body, int skipped = 0) {
#pragma unroll 1
  for (int64_t col = (skipped * blockDim.x + threadIdx.x) * N; col < cols; col += blockDim.x * N) body(col);
}

struct Plus {
  template <class V>
  __device__ V operator()(const V& a, const V& b) const {
    return a + b;
  }
};

struct Larger {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
  __device__ uint64_t operator()(uint64_t a, uint64_t b) const { return a < b ? b : a; }
};

template <class V>
__device__ V swap_lanes(V value, int distance) {
  return __shfl_xor_sync(0xFFFFFFFFU, value, distance);
}

template <int N>
__device__ Floats<N> swap_lanes(Floats<N> v, int distance) {
  return generate<N>([&](int i) { return swap_lanes(v[i], distance); });
}

/// Combines the values of each run of `lanes` lanes, for all of them. The whole warp calls it.
template <int lanes = warp_size, class V, class Combine>
__device__ V across_lanes(V value, Combine combine) {
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, swap_lanes(value, distance));
  }
  return value;
}

/// Combines the values of a team's threads, and gives all of them the result. The whole block calls it.
class AcrossTeam {
 public:
  template <class V, class Combine>
  __device__ V operator()(V value, Combine combine) {
    // Calls take turns with two buffers, so that one barrier is enough for each.
    __shared__ V buffers[2][block_size / warp_size];
    value = across_lanes(value, combine);
    const unsigned warps = blockDim.x / warp_size;
    if (warps == 1) return value;
    turn_ ^= 1;
    V* const shares = buffers[turn_] + threadIdx.y * warps;
    if (threadIdx.x % warp_size == 0) shares[threadIdx.x / warp_size] = value;
    __syncthreads();
    value = shares[0];
#pragma unroll 1
    for (unsigned warp = 1; warp < warps; ++warp) value = combine(value, shares[warp]);
    return value;
  }

 private:
  int turn_ = 0;
};

/// Gives the first team's threads the sums of their columns over all the teams. The whole block calls it.
template <int N>
__device__ Floats<N> sum_over_teams(Floats<N> v) {
  __shared__ Floats<N> shares[block_size];
  __syncthreads();
  shares[threadIdx.y * blockDim.x + threadIdx.x] = v;
  __syncthreads();
  if (threadIdx.y != 0) return v;
#pragma unroll 1
  for (unsigned team = 1; team < blockDim.y; ++team) v += shares[team * blockDim.x + threadIdx.x];
  return v;
}

/// For i from `first` to `end` in steps, calls `use(i, fetch(i))`, with `depth` fetches under way at a time.
template <int depth, class Fetch, class Use>
__device__ __forceinline__ void stream(int64_t first, int64_t end, int64_t step, Fetch fetch, Use use) {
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

/// Calls `body(col, values)` for this thread's part of a long row, which is the full packs whose index is the
/// thread's, modulo `block_size`. Where a pack is cut short or misaligned, it comes an element at a time.
template <class T, class Body>
__device__ __forceinline__ void stream_row(const T* row, int64_t cols, Body body) {
  constexpr int n = full_pack<T>;
  const int64_t packed = aligned(row) ? cols - cols % n : 0;
  stream<4>(
      threadIdx.x * n, packed, block_size * n, [&](int64_t col) { return fetch<n>(row + col); },
      [&](int64_t col, const Pack<T, n>& pack) { body(col, widen(pack)); });
  const int64_t behind = (threadIdx.x - packed / n) & (block_size - 1);
  for (int64_t start = packed + behind * n; start < cols; start += block_size * n) {
#pragma unroll 1
    for (int64_t col = start; col < start + n && col < cols; ++col) body(col, load<1>(row + col));
  }
}

}  // namespace heddle::gpu
