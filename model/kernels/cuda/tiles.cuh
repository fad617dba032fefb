/// Tiles of bf16 in shared memory, and the multiplication of their 16 × 16 fragments on tensor cores.
///
/// Nothing here knows which lane holds which element of a fragment. A result passes through shared memory,
/// after which each lane has a strip of it: half a row.
#pragma once

#include <mma.h>

#include "model/kernels/cuda/attention.cuh"

namespace heddle::gpu {

namespace wmma = nvcuda::wmma;

constexpr int fragment_size = 16;
constexpr int tile_fragments = tile_rows / fragment_size;
constexpr int strip_size = full_vec<BFloat16>;

using Strip = Floats<strip_size>;
using Fragment = wmma::fragment<wmma::accumulator, fragment_size, fragment_size, fragment_size, float>;

__device__ inline int warp_index() { return static_cast<int>(threadIdx.x / warp_size); }
__device__ inline int fragments_in(int rows) { return (rows + fragment_size - 1) / fragment_size; }

/// Where this lane's strip lies, in fragment number `fragment` down or across.
__device__ inline int strip_row(int fragment = 0) {
  return fragment * fragment_size + threadIdx.x % warp_size / 2;
}
__device__ inline int strip_col(int fragment = 0) {
  return fragment * fragment_size + threadIdx.x % 2 * strip_size;
}

/// The rows are padded, so that those of a fragment start in different banks.
template <int width>
struct alignas(32) Tile {
  static constexpr int pitch = width + strip_size;

  BFloat16 rows[tile_rows][pitch];

  /// Starts to copy a head's features from row `row_of(r)` for each r < count, and fills the last fragment up
  /// with zeros. The whole block calls it.
  template <class RowOf>
  __device__ void start_copy(const Tensor& matrix, int head, int count, RowOf row_of) {
    constexpr int strips = width / strip_size;
    const int col = threadIdx.x % strips * strip_size;
#pragma unroll 1
    for (int r = threadIdx.x / strips; r < fragments_in(count) * fragment_size; r += blockDim.x / strips) {
      if (r < count) {
        __pipeline_memcpy_async(&rows[r][col], at<BFloat16>(matrix, row_of(r), head * width + col),
                                access_bytes);
      } else {
        put(Vec<BFloat16, strip_size>{}, &rows[r][col]);
      }
    }
  }

  __device__ void start_queries(const Tensor& matrix, const Head& head, int first, int count) {
    start_copy(matrix, head.index, count, [&](int r) { return head.query_row(first + r); });
  }

  __device__ void start_keys(const Tensor& matrix, const Head& head, int first, int count) {
    start_copy(matrix, head.key_index(), count, [&](int r) { return head.key_row(first + r); });
  }

  __device__ void set(int down, int across, const Strip& strip) {
    store(strip, &rows[strip_row(down)][strip_col(across)]);
  }

  /// A fragment as an operand. `col_major` transposes it.
  template <class Side, class Layout>
  __device__ auto operand(int down, int across) const {
    wmma::fragment<Side, fragment_size, fragment_size, fragment_size, __nv_bfloat16, Layout> fragment;
    const BFloat16* const corner = &rows[down * fragment_size][across * fragment_size];
    wmma::load_matrix_sync(fragment, reinterpret_cast<const __nv_bfloat16*>(corner), pitch);
    return fragment;
  }
};

template <int count>
struct Fragments {
  Fragment at[count];

  __device__ Fragments() {
#pragma unroll
    for (Fragment& fragment : at) wmma::fill_fragment(fragment, 0.0F);
  }
};

/// The dot products of the rows of fragment `i` down `a` with those of fragment `j` down `b`.
template <int width>
__device__ Fragment dots(const Tile<width>& a, int i, const Tile<width>& b, int j) {
  Fragment sum;
  wmma::fill_fragment(sum, 0.0F);
#pragma unroll
  for (int k = 0; k < width / fragment_size; ++k) {
    wmma::mma_sync(sum, a.template operand<wmma::matrix_a, wmma::row_major>(i, k),
                   b.template operand<wmma::matrix_b, wmma::col_major>(j, k), sum);
  }
  return sum;
}

/// A warp's buffer for turning a fragment into strips.
class alignas(32) StripBuffer {
 public:
  __device__ Strip operator()(const Fragment& fragment) {
    __syncwarp();
    wmma::store_matrix_sync(&rows_[0][0], fragment, pitch, wmma::mem_row_major);
    __syncwarp();
    return load<strip_size>(&rows_[strip_row()][strip_col()]);
  }

 private:
  static constexpr int pitch = fragment_size + 8;

  float rows_[fragment_size][pitch];
};

template <int size>
using HeadSize = std::integral_constant<int, size>;

/// Calls `body` with the size of the heads, if they suit tensor cores, and returns whether they do.
template <class Body>
bool with_head_size(const Attention& op, std::initializer_list<Tensor> gradients, Body body) {
  if (op.queries.type != DType::bf16 || op.d_k() != op.d_v()) return false;
  if (!aligned({op.queries, op.keys, op.values, op.out}) || !aligned(gradients)) return false;
  switch (op.d_k()) {
    case 32: body(HeadSize<32>()); return true;
    case 64: body(HeadSize<64>()); return true;
    case 128: body(HeadSize<128>()); return true;
    default: return false;
  }
}

}  // namespace heddle::gpu
